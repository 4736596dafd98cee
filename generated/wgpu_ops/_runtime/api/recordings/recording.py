"""Record a function's calls once, then replay them without running its Python."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

from ...gpu.adapters import PACKAGE
from ...gpu.device import Device, as_device
from ...gpu.forms import form_of
from ...language.errors import ArgumentError
from ...planning.spec import TensorSpec
from ..creation import as_tensor, is_tensor, upload
from ..host_data.conversion import check_range, encode_input
from ..host_data.elements import HostArray
from ..host_data.intake import host_array
from ..tensor import Tensor, launch
from ..tracing.active import current_trace, recorders, refuse_while_recording, traces
from ..tracing.captures import Captures
from ..tracing.trace import Guard, Trace, Value, guard_kept
from .results import Template
from .schedule import schedule

Result = TypeVar("Result")


class Recording(Generic[Result]):
    """What `record` returns. Call it with inputs of the recorded shapes and dtypes."""

    def __init__(self, trace: Trace, inputs: Sequence[Value], result: Template) -> None:
        self._guards = _guards(trace, inputs, result)
        self._forms = [value.form for value in inputs]
        self._constants = [
            Tensor(each.form, each.constant) for each in trace.constants if each.constant
        ]
        names = [_input_name(index) for index in range(len(inputs))]
        names += ["a tensor that the recorded function used"] * len(trace.constants)
        returned = [value for value, _ in result.leaves]
        self._routine, positions = schedule(trace, inputs, returned, names)
        self._returned = [(form, positions[value]) for value, form in result.leaves]
        self._build: Callable[[Sequence[Tensor]], Result] = result.build

    def __call__(self, *inputs: object) -> Result:
        """Replays the calls. What they create is new each time, so earlier results stay valid."""
        if len(inputs) != len(self._forms):
            raise ArgumentError(f"the recording takes {len(self._forms)} inputs, got {len(inputs)}")
        if self._guards:
            self._check()
        tensors = [self._input(index, value) for index, value in enumerate(inputs)]
        tensors = launch(self._routine, tensors + self._constants)
        return self._build([Tensor(form, tensors[at]._held()) for form, at in self._returned])

    def _check(self) -> None:
        for guard in self._guards:
            guard()
        if trace := current_trace():
            trace.guards += self._guards

    def _input(self, index: int, value: object) -> Tensor:
        form = self._forms[index]
        if isinstance(value, Tensor) and value._form is form:
            return value
        name = _input_name(index)
        tensor = as_tensor(value)
        if tensor is None:
            array = host_array(name, value)
            if array.shape != form.spec.shape:
                raise ArgumentError(f"{name} must be {form.spec}, got shape {list(array.shape)}")
            data = encode_input(array, form.spec.dtype, self._routine.demands.get(index))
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
    none of its Python, so it may not read a tensor back or keep one that it computes, and a replay
    is refused once host data that it uses has changed.

    Host data as an example becomes a tensor as by `tensor(example)`, before any op sees it. For
    another dtype, pass a tensor of that dtype.
    """
    if not callable(function):
        raise ArgumentError(f"function must be callable, got {function!r}")
    refuse_while_recording("start another recording")
    examples: list[Any] = [
        as_tensor(value) if is_tensor(value) else host_array(_input_name(index), value)
        for index, value in enumerate(example_inputs)
    ]
    recording = Recording[Result](*_trace(function, examples))
    for index, example in enumerate(examples):
        if isinstance(example, HostArray) and index in recording._routine.demands:
            check_range(example, recording._routine.demands[index])
    return recording


def _trace(
    function: Callable[..., object], examples: Sequence[Any]
) -> tuple[Trace, list[Value], Template]:
    """Runs the function. What this returns holds none of its inputs and results."""
    device = next((example.device for example in examples if is_tensor(example)), None)
    tensors = [_own_handle(example, device, index) for index, example in enumerate(examples)]
    trace = Trace(tensors[0].device if tensors else None, Captures(function))
    inputs = [trace.define(tensor._form, tensor._held()) for tensor in tensors]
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
    template = Template(result, lambda leaf: (trace.find(leaf._form, leaf._held()), leaf._form))
    return trace, inputs, template


def _guards(trace: Trace, inputs: Sequence[Value], result: Template) -> list[Guard]:
    """Refuses what no replay could repeat, and gives the checks for what may change later."""
    survivors = trace.survivors()
    if changing := {lease for lease, value in survivors.items() if not value.fixed}:
        result.refuse_hidden(lambda tensor: tensor._lease in changing)
    kept = [guard_kept(lease, value) for lease, value in survivors.items() if value not in inputs]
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
