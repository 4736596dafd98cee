"""Record a function's calls once, then replay them without running its Python."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Generic, TypeVar

from ...gpu.forms import form_of
from ...language.errors import ArgumentError
from ..creation import as_tensor, upload
from ..host_data.conversion import encode_input
from ..host_data.intake import host_array
from ..tensor import Tensor, launch
from ..tracing.active import current_trace, refuse_while_recording

if TYPE_CHECKING:
    from ...gpu.memory import Lease
    from ...gpu.scheduled import Scheduled
    from ...graph.schedule import Schedule
    from ..tracing.trace import Guard
    from .results import Template

Result = TypeVar("Result")


class Recording(Generic[Result]):
    """What `record` and `Graph.compile` return. Call it with inputs of the same specs."""

    def __init__(
        self,
        routine: Scheduled,
        constants: Sequence[Lease],
        template: Template,
        guards: Sequence[Guard] = (),
        vary: Callable[[Mapping[str, object]], Scheduled] | None = None,
    ) -> None:
        """Each of the template's leaves is a memory of the routine's schedule, with a spec."""
        self._routine, self._guards, self._vary = routine, guards, vary
        device, schedule = routine.device, routine.schedule
        self._forms = [form_of(device, memory.spec) for memory in schedule.inputs]
        self._constants = [
            Tensor(form_of(device, memory.spec), lease)
            for memory, lease in zip(schedule.constants, constants, strict=True)
        ]
        self._returned = [
            (form_of(device, spec), schedule.positions[memory]) for memory, spec in template.leaves
        ]
        self._build: Callable[[Sequence[Tensor]], Result] = template.build

    @property
    def schedule(self) -> Schedule:
        """The calls that a replay makes, and the memory that it needs."""
        return self._routine.schedule

    def __call__(self, /, *inputs: object, **scalars: float) -> Result:
        """Replays the calls. What they create is new each time, so earlier results stay valid."""
        if len(inputs) != len(self._forms):
            raise ArgumentError(f"the recording takes {len(self._forms)} inputs, got {len(inputs)}")
        routine = self._routine
        if scalars:
            if self._vary is None:
                raise ArgumentError(f"the recording takes no scalars, got {next(iter(scalars))}")
            routine = self._vary(scalars)
        if self._guards:
            self._check()
        tensors = [self._input(routine, index, value) for index, value in enumerate(inputs)]
        tensors = launch(routine, tensors + self._constants)
        return self._build([Tensor(form, tensors[at]._held()) for form, at in self._returned])

    def _check(self) -> None:
        for guard in self._guards:
            guard()
        if trace := current_trace():
            trace.guards += self._guards

    def _input(self, routine: Scheduled, index: int, value: object) -> Tensor:
        form = self._forms[index]
        if isinstance(value, Tensor) and value._form is form:
            return value
        name = routine.names[index]
        tensor = as_tensor(value)
        if tensor is None:
            array = host_array(name, value)
            if array.shape != form.spec.shape:
                raise ArgumentError(f"{name} must be {form.spec}, got shape {list(array.shape)}")
            data = encode_input(array, form.spec.dtype, routine.demands.get(index))
            return upload(form, array, data)
        if tensor.device is not form.device:
            raise ArgumentError(f"{name} is on another device than it was recorded on")
        if tensor.spec != form.spec:
            raise ArgumentError(f"{name} must be {form.spec}, got {tensor.spec}")
        return tensor


def record(function: Callable[..., Result], *example_inputs: object) -> Recording[Result]:
    """Runs `function` once on the examples, and returns a recording of the ops that it called.

    The function gets tensors, and returns tensors in any nesting of tuples, lists, dicts and
    dataclasses. Other tensors that it uses, such as weights, are kept by reference. A replay runs
    none of its Python, so it may not read a tensor back or keep an input or a result, and a replay
    is refused once host data that it uses has changed.

    Host data as an example becomes a tensor as by `tensor(example)`, before any op sees it. For
    another dtype, pass a tensor of that dtype.
    """
    if not callable(function):
        raise ArgumentError(f"function must be callable, got {function!r}")
    refuse_while_recording("start another recording")
    from .making import trace_and_schedule  # Late, to keep importing the package quick.

    return Recording(*trace_and_schedule(function, example_inputs))
