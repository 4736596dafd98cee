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
"""Takes a node's inputs, and gives None where the op must compute the result instead.

That is so if it would have more elements than given.
"""


def folder(node: ir.Node, output: int = 0) -> Folder | None:
    function = None if node.domain else _FUNCTIONS.get(node.op_type)
    if function is None:
        return None
    stated, size_of = attributes(node), _SIZES.get(node.op_type)
    if node.op_type == "Split":
        stated["part"] = output

    def fold(inputs: Sequence[Any], most: int) -> Array | None:
        if size_of and size_of(*inputs) > most:
            return None
        with np.errstate(all="ignore"):
            result = function(*inputs, **stated)
        return None if result is None or np.size(result) > most else np.asarray(result)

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


def _split(
    data: Array, sizes: Array | None = None, *, part: int, axis: int = 0, num_outputs: int = 1
) -> Array:
    length = data.shape[axis]
    if sizes is None:
        ends = np.arange(1, num_outputs) * math.ceil(length / num_outputs)
    elif sizes.sum() == length and sizes.min() >= 0:
        ends = sizes.cumsum()[:-1]
    else:
        raise ValueError(f"parts of {sizes.tolist()} do not make {length}")
    return np.split(data, ends, axis)[part]


def _scatter(data: Array, indices: Array, updates: Array, reduction: str = "none") -> Array | None:
    if reduction != "none":
        return None
    result = data.copy()
    result[tuple(np.moveaxis(indices, -1, 0))] = updates
    return result


def _tile(data: Array, repeats: Array) -> Array:
    if repeats.shape != (data.ndim,):
        raise ValueError(f"repeats must have shape [{data.ndim}], got {list(repeats.shape)}")
    return np.tile(data, repeats)


def _flatten(data: Array, axis: int = 1) -> Array:
    return data.reshape(math.prod(data.shape[:axis]), math.prod(data.shape[axis:]))


def _clip(x: Array, low: Array | None = None, high: Array | None = None) -> Array:
    x = x if low is None else np.maximum(x, low.reshape(()))
    return x if high is None else np.minimum(x, high.reshape(()))


def _power(base: Array, exponent: Array) -> Array | None:
    if "f" in (base.dtype.kind, exponent.dtype.kind):
        return np.asarray(np.power(base, exponent, dtype=np.float64), base.dtype)
    return None if (exponent < 0).any() else np.asarray(base ** exponent.astype(base.dtype))


def _axes(axes: Array | None) -> tuple[int, ...] | None:
    return None if axes is None else tuple(axes.reshape(-1).tolist())


def _reduction(function: Callable[..., Any]) -> Callable[..., Any]:
    def reduce(
        data: Array, axes: Array | None = None, keepdims: int = 1, noop_with_empty_axes: int = 0
    ) -> Any:
        chosen = _axes(axes) or (() if noop_with_empty_axes else None)
        return np.asarray(function(data, chosen, keepdims=bool(keepdims)), data.dtype)

    return reduce


def _extreme(function: Callable[..., Any]) -> Callable[..., Any]:
    """numpy has none for an empty array."""
    reduce = _reduction(function)
    return lambda data, *axes, **stated: reduce(data, *axes, **stated) if data.size else None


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
    "Pow": _power,
    "Sub": np.subtract,
    "Sum": lambda *inputs: functools.reduce(np.add, inputs),
    "Where": np.where,
    "Xor": np.logical_xor,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = _BROADCASTING | {
    "Abs": np.abs,
    "Cast": lambda x, to, **_: x.astype(dtype_of(to)),
    "CastLike": lambda x, like, **_: x.astype(like.dtype),
    "Ceil": np.ceil,
    "Clip": _clip,
    "Concat": lambda *inputs, axis: np.concatenate(inputs, axis),
    "ConstantOfShape": _filled,
    "Expand": lambda x, shape: np.broadcast_to(x, np.broadcast_shapes(x.shape, shape.tolist())),
    "Flatten": _flatten,
    "Floor": np.floor,
    "Gather": lambda data, indices, axis=0: data.take(indices, axis),
    "Log": np.log,
    "Neg": np.negative,
    "Not": np.logical_not,
    "Range": _range,
    "Reciprocal": np.reciprocal,
    "ReduceMax": _extreme(np.max),
    "ReduceMin": _extreme(np.min),
    "ReduceProd": _reduction(np.prod),
    "ReduceSum": _reduction(np.sum),
    "Reshape": _reshape,
    "Round": np.round,
    "ScatterND": _scatter,
    "Slice": _slice,
    "Split": _split,
    "Sqrt": np.sqrt,
    "Squeeze": lambda data, axes=None: data.squeeze(_axes(axes)),
    "Tile": _tile,
    "Transpose": lambda data, perm=None: data.transpose(perm),
    "Unsqueeze": lambda data, axes: np.expand_dims(data, _axes(axes) or ()),
}
_SIZES: dict[str, Callable[..., int]] = dict.fromkeys(_BROADCASTING, _broadcast_size) | {
    "ConstantOfShape": lambda shape: math.prod(shape.tolist()),
    "Range": _range_size,
    "Tile": lambda data, repeats: data.size * math.prod(repeats.ravel().tolist()),
}
"""Of the results that may be far larger than their inputs, and cost memory to make."""

ERRORS = (ValueError, IndexError, TypeError, ArithmeticError)
"""What numpy raises for inputs that an op does not take."""
