"""From a graph and its outputs to a schedule, and from there to something to run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ...gpu.cache import Cache
from ...gpu.device import Device, as_device
from ...gpu.forms import form_of
from ...gpu.memory import Lease
from ...gpu.precompiling import precompile
from ...gpu.scheduled import Scheduled
from ...graph.dataflow import Memory, Scalar, Value, as_number
from ...graph.schedule import Schedule
from ...language.errors import ArgumentError
from ...language.wording import unknown
from ..creation import upload
from ..recordings.recording import Recording
from ..recordings.results import Template
from ..tensor import Tensor
from ..tracing.active import refuse_while_recording
from .actions import OpCall
from .building import Builder, HostConstant

_RULE = "outputs must be values, alone or in tuples, lists, dicts or dataclasses"
_KEPT_VARIATIONS = 64


def schedule(builder: Builder, outputs: object) -> tuple[Schedule, Template]:
    def leaf(given: object) -> tuple[Memory, object]:
        if isinstance(given, Scalar):
            raise ArgumentError(f"{_RULE}, got the scalar {given.name}")
        value = builder.value(given, "an output")
        return value._memory, value.spec

    template = Template(outputs, leaf, (Value, Tensor, Scalar), _RULE)
    template.refuse_hidden(lambda value: isinstance(value, Value))
    return Schedule(builder.flow, [memory for memory, _ in template.leaves]), template


def compile_graph(builder: Builder, outputs: object, names: Sequence[str]) -> Recording[Any]:
    refuse_while_recording("compile a graph")
    if builder.described:
        raise ArgumentError("a graph made for a DeviceInfo can be scheduled, but not compiled")
    device = as_device(builder.device)
    planned, template = schedule(builder, outputs)
    for name, memory in zip(names, planned.inputs, strict=True):
        form_of(device, memory.spec, name)  # Refuses one that is too large, by its name.
    actions = [node.action for node in planned.nodes]
    distinct = dict.fromkeys(actions)
    precompile(device._engine, [a.plan for a in distinct if type(a) is OpCall and not a.programs])
    programs = {action: action.compiled(device) for action in distinct}
    constants = [_on_device(device, builder.flow.contents, each) for each in planned.constants]
    varying = {index: action for index, action in enumerate(actions) if action.scalars}
    routine = Scheduled(
        device,
        planned,
        [programs[action] for action in actions],
        [*names, *["a constant of the graph"] * len(planned.constants)],
        varying,
    )
    variations = _Variations(routine, varying, [*builder.flow.scalars])
    return Recording(routine, constants, template, vary=variations)


def _on_device(device: Device, contents: dict[Memory, Any], memory: Memory) -> Lease:
    """Uploads it once, so that all compilations of a graph see the same updates."""
    content: HostConstant | Lease = contents[memory]
    if isinstance(content, HostConstant):
        form = form_of(device, memory.spec, content.array.name)
        content = contents[memory] = upload(form, content.array, memoryview(content.data))._held()
    return content


class _Variations:
    """Gives the routine for some values of the scalars. Only their calls are planned again."""

    def __init__(
        self, routine: Scheduled, calls: Mapping[int, OpCall], names: Sequence[str]
    ) -> None:
        self._routine, self._calls, self._names = routine, calls, names
        self._recent = Cache[str, Scheduled](_KEPT_VARIATIONS)

    def __call__(self, scalars: Mapping[str, object]) -> Scheduled:
        for name in scalars:
            if name not in self._names:
                raise ArgumentError(unknown("scalar", name, self._names))
        values = {name: as_number(name, value) for name, value in scalars.items()}
        # repr tells apart values that are equal but not alike: 0.0 and -0.0, 1 and True.
        routine = self._recent.get(key := repr(values))
        if routine is None:
            programs = {
                call: call.with_scalars(values).compiled(self._routine.device)
                for call in dict.fromkeys(self._calls.values())
                if not values.keys().isdisjoint(call.scalars.values())
            }
            routine = self._routine.varied(
                {index: programs[call] for index, call in self._calls.items() if call in programs}
            )
            with routine.engine.access():
                self._recent.add(key, routine)
        return routine
