"""The shapes of the ops that move elements, or make them of shapes."""

import math
from collections.abc import Callable
from typing import Any

import onnx_ir as ir

from ...nodes import attributes
from .shapes import axes_of, broadcast, entries, permutation, sizes_in
from .sizes import Product, Shape, Size, Unknowns, quotient

_TO_THE_END = 2**63 - 1


def _reshape(_: Unknowns, node: ir.Node, x: Shape | None, target: Shape) -> Any:
    sizes = entries(node.inputs[1]).tolist()
    if not attributes(node).get("allowzero"):
        sizes = [(x[axis] if x else None) if size == 0 else size for axis, size in enumerate(sizes)]
    if -1 in sizes:
        others = [size for size in sizes if size != -1]
        known = x is not None and None not in others
        sizes[sizes.index(-1)] = quotient(math.prod(x), math.prod(others)) if known else None  # type: ignore[arg-type]
    return sizes


def _flatten(_: Unknowns, node: ir.Node, x: Any) -> Shape:
    axis = attributes(node).get("axis", 1)
    return math.prod(x[:axis]), math.prod(x[axis:])


def _squeeze(_: Unknowns, node: ir.Node, x: Shape, *rest: Shape) -> Any:
    axes = axes_of(node, len(x))
    return [size for axis, size in enumerate(x) if axis not in axes] if axes else None


def _unsqueeze(_: Unknowns, node: ir.Node, x: Shape, added: Any) -> Any:
    rank, sizes = len(x) + math.prod(added), list(x)
    for axis in sorted(axes_of(node, rank) or ()):
        sizes.insert(axis, 1)
    return sizes


def _concat(_: Unknowns, node: ir.Node, *shapes: Shape | None) -> Any:
    columns = list(zip(*(shape for shape in shapes if shape is not None), strict=True))
    sizes: list[Size | None] = [min(c, key=lambda s: isinstance(s, Product)) for c in columns]
    axis = attributes(node)["axis"]
    numbers = [size for size in columns[axis] if isinstance(size, int)]
    sizes[axis] = sum(numbers) if len(numbers) == len(shapes) else None
    return sizes


def _gather(_: Unknowns, node: ir.Node, data: Shape, indices: Shape) -> Shape:
    axis = range(len(data))[attributes(node).get("axis", 0)]
    return data[:axis] + indices + data[axis + 1 :]


def _gather_quantized(_: Unknowns, node: ir.Node, data: Shape, indices: Shape, *rest: Shape) -> Any:
    stated, table = attributes(node), node.inputs[0]
    if table is not None and table.dtype == ir.DataType.UINT8:
        data = (*data[:-1], data[-1] * (8 // stated.get("bits", 4)))
    axis = range(len(data))[stated.get("gather_axis", 0)]
    return data[:axis] + indices + data[axis + 1 :]


def _slice(unknowns: Unknowns, node: ir.Node, x: Shape, *rest: Shape) -> Any:
    given: list[Any] = [
        None if value is None else entries(value).tolist() for value in node.inputs[1:]
    ]
    starts, ends, axes, steps = given + [[]] * (4 - len(given))
    sizes: list[Size | None] = list(x)
    every = zip(axes or range(len(starts)), starts, ends, steps or [1] * len(starts), strict=True)
    for axis, start, end, step in every:
        size, sizes[axis] = x[axis], None
        if (
            isinstance(size, int)
            and all(isinstance(n, int) for n in (start, end, step))
            and step > 0
        ):
            sizes[axis] = len(range(size)[start:end:step])
        elif (start, step) == (0, 1) and end in (size, _TO_THE_END):
            sizes[axis] = size
        elif (start, step) == (0, 1) and isinstance(size, int) and isinstance(end, Product):
            sizes[axis] = unknowns.clamped(end, size)
    return sizes


def _expand(unknowns: Unknowns, node: ir.Node, x: Shape, target: Shape) -> Shape:
    sizes = (unknowns.new() if s is None else s for s in entries(node.inputs[1]).tolist())
    return broadcast(unknowns, node, x, tuple(sizes))


def _shape(_: Unknowns, node: ir.Node, x: Shape) -> Shape:
    stated = attributes(node)
    return (len(x[stated.get("start") : stated.get("end")]),)


def _gather_nd(_: Unknowns, node: ir.Node, data: Shape, indices: Any) -> Shape:
    indexed = attributes(node).get("batch_dims", 0) + indices[-1]
    return *indices[:-1], *data[indexed:]


def _tile(_: Unknowns, node: ir.Node, x: Shape, repeats: Shape) -> Any:
    pairs = zip(x, entries(node.inputs[1]).tolist(), strict=True)
    return [None if times is None else size * times for size, times in pairs]


def _range(_: Unknowns, node: ir.Node, *shapes: Shape) -> Any:
    start, limit, delta = (
        None if (held := sizes_in(v)) is None else held.item() for v in node.inputs
    )
    return [limit if (start, delta) == (0, 1) and isinstance(limit, Product) else None]


def parts(node: ir.Node, x: Shape) -> list[Any]:
    """The shape of each output of a Split."""
    axis, count = range(len(x))[attributes(node).get("axis", 0)], len(node.outputs)
    given = node.inputs[1] if len(node.inputs) > 1 else None
    sizes = [quotient(x[axis], count)] * count if given is None else entries(given).tolist()
    return [(*x[:axis], size, *x[axis + 1 :]) for size in sizes]


MOVING: dict[str, Callable[..., Any]] = {
    "Concat": _concat,
    "ConstantOfShape": lambda _, node, shape: entries(node.inputs[0]).tolist(),
    "Expand": _expand,
    "Flatten": _flatten,
    "Gather": _gather,
    "GatherElements": lambda _, node, data, indices: indices,
    "GatherND": _gather_nd,
    "Range": _range,
    "Reshape": _reshape,
    "Shape": _shape,
    "Slice": _slice,
    "Squeeze": _squeeze,
    "Tile": _tile,
    "Transpose": lambda _, node, x: x and [x[axis] for axis in permutation(node)],
    "Unsqueeze": _unsqueeze,
    "com.microsoft.GatherBlockQuantized": _gather_quantized,
}
