"""Runs a function under a trace, and works out what its replays need."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import Any

from ...gpu.adapters import PACKAGE
from ...gpu.device import Device, as_device
from ...gpu.forms import form_of
from ...gpu.memory import Lease
from ...gpu.scheduled import Scheduled
from ...graph.schedule import Schedule
from ...language.errors import ArgumentError
from ...planning.spec import TensorSpec
from ..creation import as_tensor, is_tensor, upload
from ..host_data.conversion import check_range
from ..host_data.elements import HostArray
from ..host_data.intake import host_array
from ..tensor import Tensor
from ..tracing.active import recorders, traces
from ..tracing.captures import Captures
from ..tracing.trace import Guard, Trace
from .results import Template


def trace_and_schedule(
    function: Callable[..., object], example_inputs: Sequence[object]
) -> tuple[Scheduled, list[Lease], Template, list[Guard]]:
    examples: list[Any] = [
        as_tensor(value) if is_tensor(value) else host_array(_input_name(index), value)
        for index, value in enumerate(example_inputs)
    ]
    trace, result = _trace(function, examples)
    guards = _guards(trace, result)
    # Every call stays, as a replay must also find the errors that the function would.
    schedule = Schedule(trace.flow, [memory for memory, _ in result.leaves], prune=False)
    names = [_input_name(index) for index in range(len(examples))]
    names += ["a tensor that the recorded function used"] * len(schedule.constants)
    routines = [node.action for node in schedule.nodes]
    routine = Scheduled(as_device(trace.device), schedule, routines, names)
    _check_examples(routine, examples)
    return routine, [trace.flow.contents[each] for each in schedule.constants], result, guards


def _check_examples(routine: Scheduled, examples: Sequence[object]) -> None:
    try:
        for index, demand in routine.demands.items():
            if isinstance(example := examples[index], HostArray):
                check_range(example, demand)
    except ArgumentError as error:
        # The GPU has met the same value, and would blame it on some later read.
        try:
            routine.device.synchronize()
        except ArgumentError as found:
            raise error from found
        raise


def _trace(function: Callable[..., object], examples: Sequence[Any]) -> tuple[Trace, Template]:
    """Runs the function. What this returns holds none of its inputs and results."""
    device = next((example.device for example in examples if is_tensor(example)), None)
    tensors = [_own_handle(example, device, index) for index, example in enumerate(examples)]
    trace = Trace(tensors[0].device if tensors else None, Captures(function))
    for tensor in tensors:
        trace.add_input(tensor._form, tensor._held())
    # Known in advance, so that Ctrl-C cannot come between `finally` and its work.
    thread = threading.get_ident()
    try:
        try:
            traces[thread], recorders[thread] = trace, PACKAGE
            result = function(*tensors)
        finally:
            recorders.pop(thread, None)
    except ArgumentError as error:
        _explain_default_dtypes(error, examples)
        raise
    finally:
        traces.pop(thread, None)
    template = Template(result, lambda leaf: (trace.find(leaf._form, leaf._held()), leaf.spec))
    return trace, template


def _guards(trace: Trace, result: Template) -> list[Guard]:
    """Refuses what no replay could repeat, and gives the checks for what may change later."""
    survivors = trace.survivors()
    if changing := {lease for lease, memory in survivors.items() if memory not in trace.fixed}:
        result.refuse_hidden(lambda tensor: tensor._lease in changing)
    kept = [trace.guard_kept(lease, memory) for lease, memory in survivors.items()]
    return [*dict.fromkeys(trace.guards), *kept, *trace.captures.guards()]


def _input_name(index: int) -> str:
    return f"input {index} of the recording"


def _explain_default_dtypes(error: ArgumentError, examples: Sequence[object]) -> None:
    """Adds the remedy to an error about a dtype that an example took before any op saw it."""
    remedies = [
        f"{array.name} is host data, which became {array.default_dtype}: "
        "pass a tensor of the wanted dtype as the example"
        for array in examples
        if isinstance(array, HostArray) and array.default_dtype in str(error)
    ]
    error.args = ("; ".join([str(error), *remedies]),)


def _own_handle(example: Tensor | HostArray, device: Device | None, index: int) -> Tensor:
    """Tells an input apart from the same tensor as another input, or in the function's closure."""
    if isinstance(example, HostArray):
        spec = TensorSpec(example.shape, example.default_dtype)
        form = form_of(as_device(device), spec, example.name)
        return upload(form, example, example.encode(spec.dtype))
    if example.device is not device:
        raise ArgumentError(f"{_input_name(index)} is on another device than the ones before it")
    return Tensor(example._form, example._held(_input_name(index)).alias())
