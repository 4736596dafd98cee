"""Shape arithmetic on the host: the ops that exporters spell shapes with, in numpy."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx_ir as ir

from .nodes import Array, attributes, dtype_of

SMALL = 1024
"""The most elements that a run computes on the host. More than that is data, and no shape."""

Folder = Callable[[Sequence[Any], int], Array | None]
"""Takes a node's inputs, and gives None where the result would have more elements than given."""


def folder(node: ir.Node) -> Folder | None:
    function = None if node.domain else _FUNCTIONS.get(node.op_type)
    if function is None:
        return None
    stated, size_of = attributes(node), _SIZES.get(node.op_type)

    def fold(inputs: Sequence[Any], most: int) -> Array | None:
        if size_of and size_of(*inputs) > most:
            return None
        with np.errstate(all="ignore"):
            result = np.asarray(function(*inputs, **stated))
        return result if result.size <= most else None

    return fold


def _divide(a: Array, b: Array) -> Any:
    return a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b


def _reshape(data: Array, shape: Array, allowzero: int = 0) -> Array:
    sizes = shape.tolist()
    return data.reshape(sizes if allowzero else [n or data.shape[i] for i, n in enumerate(sizes)])


def _slice(
    data: Array, starts: Array, ends: Array, axes: Array | None = None, steps: Array | None = None
) -> Array:
    index = [slice(None)] * data.ndim
    for at, (start, end) in enumerate(zip(starts.tolist(), ends.tolist(), strict=True)):
        axis, step = at if axes is None else axes[at], 1 if steps is None else steps[at]
        # Going backwards from before the start, ONNX takes the first element and Python none.
        index[axis] = slice(max(start, -data.shape[axis]), end, step)
    return data[tuple(index)]


def _axes(axes: Array | None) -> tuple[int, ...] | None:
    return None if axes is None else tuple(axes.reshape(-1).tolist())


def _reduction(function: Callable[..., Any]) -> Callable[..., Any]:
    def reduce(
        data: Array, axes: Array | None = None, keepdims: int = 1, noop_with_empty_axes: int = 0
    ) -> Any:
        chosen = _axes(axes) or (() if noop_with_empty_axes else None)
        return np.asarray(function(data, chosen, keepdims=bool(keepdims)), data.dtype)

    return reduce


def _range_size(start: Array, limit: Array, delta: Array) -> int:
    return max(math.ceil((limit.item() - start.item()) / delta.item()), 0)


def _range(start: Array, limit: Array, delta: Array, **_: int) -> Array:
    steps = np.arange(_range_size(start, limit, delta))
    return np.asarray(start.item() + steps * delta.item(), start.dtype)


def _filled(shape: Array, value: Array | None = None) -> Array:
    return np.full(shape.tolist(), np.float32(0) if value is None else value.reshape(()))


def _broadcast_size(*inputs: Array) -> int:
    return math.prod(np.broadcast_shapes(*(each.shape for each in inputs)))


_BROADCASTING: dict[str, Callable[..., Any]] = {
    "Add": np.add,
    "And": np.logical_and,
    "Div": _divide,
    "Equal": np.equal,
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "Max": lambda *inputs: functools.reduce(np.maximum, inputs),
    "Min": lambda *inputs: functools.reduce(np.minimum, inputs),
    "Mod": lambda a, b, fmod=0: np.fmod(a, b) if fmod else np.mod(a, b),
    "Mul": np.multiply,
    "Or": np.logical_or,
    "Sub": np.subtract,
    "Where": np.where,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = _BROADCASTING | {
    "Abs": np.abs,
    "Cast": lambda x, to, **_: x.astype(dtype_of(to)),
    "CastLike": lambda x, like, **_: x.astype(like.dtype),
    "Ceil": np.ceil,
    "Concat": lambda *inputs, axis: np.concatenate(inputs, axis),
    "ConstantOfShape": _filled,
    "Expand": lambda x, shape: np.broadcast_to(x, np.broadcast_shapes(x.shape, shape.tolist())),
    "Floor": np.floor,
    "Gather": lambda data, indices, axis=0: data.take(indices, axis),
    "Neg": np.negative,
    "Not": np.logical_not,
    "Range": _range,
    "Reciprocal": np.reciprocal,
    "ReduceProd": _reduction(np.prod),
    "ReduceSum": _reduction(np.sum),
    "Reshape": _reshape,
    "Slice": _slice,
    "Sqrt": np.sqrt,
    "Squeeze": lambda data, axes=None: data.squeeze(_axes(axes)),
    "Transpose": lambda data, perm=None: data.transpose(perm),
    "Unsqueeze": lambda data, axes: np.expand_dims(data, _axes(axes) or ()),
}
_SIZES: dict[str, Callable[..., int]] = dict.fromkeys(_BROADCASTING, _broadcast_size) | {
    "ConstantOfShape": lambda shape: math.prod(shape.tolist()),
    "Range": _range_size,
}
"""Of the results that may be far larger than their inputs, and cost memory to make."""

ERRORS = (ValueError, IndexError, TypeError, ArithmeticError)
"""What numpy raises for inputs that an op does not take."""
