"""Record a function's calls once, then replay them without running its Python."""

from __future__ import annotations

import copy
import dataclasses
import threading
import weakref
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any, Generic, NamedTuple, TypeVar

from ..errors import ArgumentError
from ..spec import TensorSpec
from .creation import as_tensor, is_tensor, upload
from .device import Device, as_device
from .host import HostArray, host_array
from .launch import Routine, launch
from .memory import Lease, Shelf
from .tensor import Form, Tensor, form_of
from .tracing import refuse_while_recording, traces
from .work import Block, Work

Result = TypeVar("Result")


@dataclasses.dataclass(eq=False)
class _Value:
    """A piece of memory, as the recorded function saw it."""

    form: Form
    constant: Tensor | None = None
    """For a tensor that the function found outside its arguments: a handle that keeps it alive."""


class _Call(NamedTuple):
    routine: Routine
    values: Sequence[_Value]


class Trace:
    """Collects the calls that one thread makes."""

    def __init__(self, device: Device | None) -> None:
        self.device = device
        self.calls: list[_Call] = []
        self.constants: list[_Value] = []
        # Weak, so that intermediates are freed as early as in a plain run.
        self._values = weakref.WeakKeyDictionary[Lease, _Value]()

    def define(self, tensor: Tensor, constant: Tensor | None = None) -> _Value:
        value = self._values[tensor._held()] = _Value(tensor._form, constant)
        return value

    def find(self, tensor: Tensor) -> _Value:
        value = self._values.get(tensor._held())
        if value is None:
            value = self.define(tensor, constant=Tensor(tensor._form, tensor._held()))
            self.constants.append(value)
        return value

    def computes(self, lease: Lease) -> bool:
        """Whether this is an input or a result, which a replay would give other values."""
        value = self._values.get(lease)
        return value is not None and value.constant is None

    def add(self, routine: Routine, tensors: Sequence[Tensor]) -> None:
        self.device = self.device or routine.device
        if routine.device is not self.device:
            raise ArgumentError("a recording must keep to one device, that of its inputs")
        given = len(routine.names)
        values = [*map(self.find, tensors[:given]), *map(self.define, tensors[given:])]
        self.calls.append(_Call(routine, values))


class _Sequence(Routine):
    """Routines in a row. Each takes its blocks by position, from the sequence's and its scratch."""

    def __init__(
        self,
        device: Device,
        parts: Sequence[tuple[Routine, Sequence[int]]],
        names: Sequence[str] = (),
        created: Sequence[Form] = (),
        scratch: Sequence[int] = (),
    ) -> None:
        super().__init__(device, names, created)
        self.level = 1 + max((routine.level for routine, _ in parts), default=0)
        self._parts = parts
        self._scratch = scratch

    def bind(self, blocks: Sequence[Block]) -> Work:
        row = [*blocks, *self.engine.pool.scratch(self._scratch, self.level)]
        parts = [routine.work([row[i] for i in positions]) for routine, positions in self._parts]
        return Work.join([Work((), 0, row), *parts])


class Recording(Generic[Result]):
    """What `record` returns. Call it with inputs of the recorded shapes and dtypes."""

    def __init__(self, trace: Trace, inputs: Sequence[_Value], result: Result) -> None:
        returned: list[_Value] = []

        def placeholder(tensor: Tensor) -> _Placeholder:
            returned.append(trace.find(tensor))
            return _Placeholder(returned[-1], tensor._form)

        self._result = _map(result, Tensor, placeholder)
        self._forms = [value.form for value in inputs]
        self._constants = [value.constant for value in trace.constants if value.constant]
        given = [*inputs, *trace.constants]
        created = [value for value in dict.fromkeys(returned) if value not in given]
        self._positions = {value: position for position, value in enumerate(given + created)}

        positions, scratch = _place_intermediates(trace.calls, self._positions)
        parts = _parts(trace.calls, positions, changing={*inputs, *created})
        names = [_input_name(index) for index in range(len(inputs))]
        names += ["a tensor that the recorded function used"] * len(trace.constants)
        forms = [value.form for value in created]
        self._routine = _Sequence(as_device(trace.device), parts, names, forms, scratch)
        self._routine.ranges = _ranges(trace.calls, inputs)

    def __call__(self, *inputs: object) -> Result:
        """Replays the calls. What they create is new each time, so earlier results stay valid."""
        if len(inputs) != len(self._forms):
            raise ArgumentError(f"the recording takes {len(self._forms)} inputs, got {len(inputs)}")
        tensors = [self._input(index, value) for index, value in enumerate(inputs)]
        tensors = launch(self._routine, tensors + self._constants)

        def tensor(placeholder: _Placeholder) -> Tensor:
            return Tensor(placeholder.form, tensors[self._positions[placeholder.value]]._held())

        result: Result = _map(self._result, _Placeholder, tensor)
        return result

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
            self._check_range(index, array)
            return upload(form, array.encode(form.spec.dtype))
        if tensor.device is not form.device:
            raise ArgumentError(f"{name} is on another device than it was recorded on")
        if tensor.spec != form.spec:
            raise ArgumentError(f"{name} must be {form.spec}, got {tensor.spec}")
        return tensor

    def _check_range(self, index: int, array: HostArray) -> None:
        if index in self._routine.ranges:
            array.check_range(*self._routine.ranges[index])


def record(function: Callable[..., Result], *example_inputs: object) -> Recording[Result]:
    """Runs `function` once on the examples, and returns a recording of the ops that it called.

    The function gets tensors, and returns tensors in any nesting of tuples, lists, dicts and
    dataclasses. Other tensors that it uses, such as weights, are kept by reference. It may not
    read a tensor back, since a replay runs none of its Python.

    Host data as an example becomes a tensor as by `tensor(example)`, before any op sees it. For
    another dtype, pass a tensor of that dtype.
    """
    if not callable(function):
        raise ArgumentError(f"function must be callable, got {function!r}")
    refuse_while_recording("start another recording")
    examples: list[Any] = [
        as_tensor(value) or host_array(_input_name(index), value)
        for index, value in enumerate(example_inputs)
    ]
    device = next((example.device for example in examples if is_tensor(example)), None)
    tensors = [_own_handle(example, device, index) for index, example in enumerate(examples)]

    trace = Trace(tensors[0].device if tensors else None)
    inputs = [trace.define(tensor) for tensor in tensors]
    # Known in advance, so that Ctrl-C cannot come between `finally` and its work.
    thread = threading.get_ident()
    try:
        traces[thread] = trace
        result = function(*tensors)
    except ArgumentError as error:
        _explain_default_dtypes(error, examples)
        raise
    finally:
        traces.pop(thread, None)

    recording = Recording(trace, inputs, result)
    for index, example in enumerate(examples):
        if isinstance(example, HostArray):
            recording._check_range(index, example)
    return recording


def _input_name(index: int) -> str:
    return f"input {index} of the recording"


def _explain_default_dtypes(error: ArgumentError, examples: Sequence[object]) -> None:
    """Adds the remedy to an error about a dtype that an example took for want of its own."""
    remedies = [
        f"{array.name} is host data, which became {array.default_dtype}: "
        "pass a tensor of the wanted dtype as the example"
        for array in examples
        if isinstance(array, HostArray) and not array.dtype and array.default_dtype in str(error)
    ]
    error.args = ("; ".join([str(error), *remedies]),)


def _own_handle(example: Tensor | HostArray, device: Device | None, index: int) -> Tensor:
    """Tells an input apart from the same tensor as another input, or in the function's closure."""
    if isinstance(example, HostArray):
        spec = TensorSpec(example.shape, example.default_dtype)
        return upload(form_of(as_device(device), spec, example.name), example.encode(spec.dtype))
    if example.device is not device:
        raise ArgumentError(f"{_input_name(index)} is on another device than the ones before it")
    return Tensor(example._form, example._held(_input_name(index)).alias())


def _place_intermediates(
    calls: Sequence[_Call], placed: dict[_Value, int]
) -> tuple[dict[_Value, int], list[int]]:
    """Positions for all values, and the sizes of the scratch blocks that intermediates share."""
    last_use = {value: index for index, call in enumerate(calls) for value in call.values}
    positions = dict(placed)
    sizes: list[int] = []
    free: dict[Shelf, list[int]] = {}
    for index, call in enumerate(calls):
        intermediates = [value for value in dict.fromkeys(call.values) if value not in placed]
        for value in intermediates:
            if value in positions:
                continue
            if vacant := free.get(value.form.shelf):
                positions[value] = vacant.pop()
            else:
                positions[value] = len(placed) + len(sizes)
                sizes.append(value.form.shelf.size)
        for value in intermediates:
            if last_use[value] == index:
                free.setdefault(value.form.shelf, []).append(positions[value])
    return positions, sizes


def _parts(
    recorded: Sequence[_Call], positions: dict[_Value, int], changing: set[_Value]
) -> list[tuple[Routine, Sequence[int]]]:
    """Joins each run of calls that no replay changes, so new inputs cost it one look-up."""
    parts: list[tuple[Routine, Sequence[int]]] = []
    for steady, run in groupby(recorded, lambda call: changing.isdisjoint(call.values)):
        calls = [(call.routine, [positions[value] for value in call.values]) for call in run]
        if not steady:
            parts += calls
            continue
        used = list(dict.fromkeys(position for _, row in calls for position in row))
        local = {position: index for index, position in enumerate(used)}
        inner = [(routine, [local[position] for position in row]) for routine, row in calls]
        parts.append((_Sequence(calls[0][0].device, inner), used))
    return parts


def _ranges(calls: Sequence[_Call], inputs: Sequence[_Value]) -> dict[int, tuple[float, float]]:
    ranges: dict[int, tuple[float, float]] = {}
    for routine, values in calls:
        for position, (low, high) in routine.ranges.items():
            if values[position] in inputs:
                index = inputs.index(values[position])
                other_low, other_high = ranges.get(index, (low, high))
                ranges[index] = max(low, other_low), min(high, other_high)
    return ranges


class _Placeholder(NamedTuple):
    value: _Value
    form: Form


def _map(tree: Any, leaf: type, function: Callable[[Any], object]) -> Any:
    """A copy of a function's result, with `function` applied to each instance of `leaf`."""
    if isinstance(tree, leaf):
        return function(tree)
    if isinstance(tree, int | float | str | None):
        return tree
    if isinstance(tree, tuple | list):
        items = [_map(item, leaf, function) for item in tree]
        return getattr(tree, "_make", type(tree))(items)
    if isinstance(tree, dict):
        return {key: _map(item, leaf, function) for key, item in tree.items()}
    if dataclasses.is_dataclass(tree) and not isinstance(tree, type):
        result = copy.copy(tree)
        for field in dataclasses.fields(tree):
            object.__setattr__(result, field.name, _map(getattr(tree, field.name), leaf, function))
        return result
    raise ArgumentError(
        "a recorded function must return tensors, alone or in tuples, lists, dicts or "
        f"dataclasses, got {type(tree).__name__}"
    )
