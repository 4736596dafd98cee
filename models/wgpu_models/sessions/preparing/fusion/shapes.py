"""What is known of a value's shape in every run, and how each op makes its own of its inputs'."""

import functools
import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx_ir as ir

from ...nodes import Array, attributes, constant
from .sizes import Product, Shape, Size, Unknowns, quotient

LONGEST_SHAPE = 16
SKIP_NORMS = "SkipLayerNormalization", "SkipSimplifiedLayerNormalization"
UNARY = {
    *("Abs", "Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Ceil", "Cos", "Cosh", "Erf"),
    *("Exp", "Floor", "Gelu", "HardSwish", "Log", "Mish", "Neg", "Reciprocal", "Relu", "Round"),
    *("Sigmoid", "Sign", "Sin", "Sinh", "Softplus", "Softsign", "Sqrt", "Tan", "Tanh"),
}
"""The functions of one float that have no coefficient."""


def shape_of(value: ir.Value | None) -> Shape | None:
    if value is None:
        return None
    if value.const_value is not None:
        return tuple(value.const_value.shape.numpy())
    shape: Shape | None = value.meta.get("sizes")
    return shape


def rank_of(value: ir.Value | None) -> int:
    """-1 if it is not known."""
    return -1 if (shape := shape_of(value)) is None else len(shape)


def same_shape(a: ir.Value | None, b: ir.Value | None) -> bool:
    """In every run."""
    return shape_of(a) is not None and shape_of(a) == shape_of(b)


def sizes_in(value: ir.Value | None) -> Array | None:
    """What a value of shape arithmetic holds: sizes, with None for each that is not known."""
    return None if value is None else value.meta.get("holds", constant(value))


def entries(value: ir.Value | None) -> Array:
    """Of a vector whose length is known."""
    if (held := sizes_in(value)) is not None:
        return held
    (length,) = shape_of(value) or ()
    if not isinstance(length, int) or length > LONGEST_SHAPE:
        raise ValueError("it is no shape")
    return np.full(length, None)


def _axes(node: ir.Node, rank: int) -> list[int] | None:
    """Those of its second input, counted from the front. None if it has none."""
    if len(node.inputs) < 2 or node.inputs[1] is None:
        return None
    return [range(rank)[axis] for axis in np.ravel(constant(node.inputs[1])).tolist()]  # type: ignore[arg-type]


def _broadcast(unknowns: Unknowns, _: object, *shapes: Shape) -> Shape:
    columns = itertools.zip_longest(*map(reversed, shapes), fillvalue=1)
    return tuple(functools.reduce(unknowns.broadcast, column) for column in columns)[::-1]


def _matmul(unknowns: Unknowns, node: ir.Node, a: Shape, b: Shape, *rest: Shape) -> Shape:
    columns = b[-1:] if len(b) > 1 else ()
    return *_broadcast(unknowns, node, a[:-2], b[:-2]), *a[-2:-1], *columns


def _gemm(_: Unknowns, node: ir.Node, a: Shape, b: Shape, *rest: Shape) -> Shape:
    stated = attributes(node)
    return *a[:-2], a[-1 if stated.get("transA") else -2], b[0 if stated.get("transB") else 1]


def _windows(unknowns: Unknowns, node: ir.Node, x: Shape, *rest: Any) -> Any:
    stated, rank = attributes(node), len(x) - 2
    channels, kernel = (rest[0][0], rest[0][2:]) if rest else (x[1], stated["kernel_shape"])
    mode, pads = stated.get("auto_pad", "NOTSET"), stated.get("pads", [0] * 2 * rank)
    counts: list[Size | None] = []
    for axis, size in enumerate(x[2:]):
        stride, dilation = (stated.get(n, [1] * rank)[axis] for n in ("strides", "dilations"))
        padding = pads[axis] + pads[axis + rank] if mode == "NOTSET" else 0
        lost = 0 if "SAME" in mode else (kernel[axis] - 1) * dilation - padding
        if stated.get("ceil_mode"):
            counts.append(None)
        elif isinstance(size, int):
            counts.append((size - lost - 1) // stride + 1 if size > lost else None)
        else:
            counts.append(
                unknowns.named("windows", size, lost, stride) if lost or stride > 1 else size
            )
    return x[0], channels, *counts


def _conv_transpose(_: Unknowns, node: ir.Node, x: Shape, w: Shape, *rest: Shape) -> Any:
    return x[0], w[1] * attributes(node).get("group", 1), *[None] * (len(x) - 2)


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


def permutation(node: ir.Node) -> list[int]:
    """Of a Transpose. Empty if it is not known."""
    return list(attributes(node).get("perm") or reversed(range(rank_of(node.inputs[0]))))


def _squeeze(_: Unknowns, node: ir.Node, x: Shape, *rest: Shape) -> Any:
    axes = _axes(node, len(x))
    return [size for axis, size in enumerate(x) if axis not in axes] if axes else None


def _unsqueeze(_: Unknowns, node: ir.Node, x: Shape, added: Any) -> Any:
    rank, sizes = len(x) + math.prod(added), list(x)
    for axis in sorted(_axes(node, rank) or ()):
        sizes.insert(axis, 1)
    return sizes


def _reduce(_: Unknowns, node: ir.Node, x: Shape, *rest: Shape) -> Any:
    stated = attributes(node)
    axes = _axes(node, len(x)) or (() if stated.get("noop_with_empty_axes") else range(len(x)))
    kept = [axis for axis in range(len(x)) if axis not in axes or stated.get("keepdims", 1)]
    return [1 if axis in axes else x[axis] for axis in kept]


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


def _linear(_: Unknowns, node: ir.Node, x: Shape, weight: Any, *rest: Shape) -> Shape:
    return *x[:-1], weight[0] // (2 if attributes(node).get("gated") else 1)


def _grouped_attention(_: Unknowns, node: ir.Node, query: Shape, key: Any, *rest: Shape) -> Any:
    if node.inputs[1] is not None:
        return query
    stated = attributes(node)
    heads = stated["num_heads"]
    return *query[:2], quotient(query[2] * heads, heads + 2 * stated["kv_num_heads"])


def _fused_matmul(unknowns: Unknowns, node: ir.Node, a: Shape, b: Shape) -> Shape | None:
    stated = attributes(node)
    if min(len(a), len(b)) < 2 or stated.get("transBatchA") or stated.get("transBatchB"):
        return None
    rows, columns = a[-1 if stated.get("transA") else -2], b[-2 if stated.get("transB") else -1]
    return *_broadcast(unknowns, node, a[:-2], b[:-2]), rows, columns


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
        elif isinstance(size, int) and isinstance(end, Product) and (start, step) == (0, 1):
            sizes[axis] = unknowns.clamped(end, size)
    return sizes


def _expand(unknowns: Unknowns, node: ir.Node, x: Shape, target: Shape) -> Shape:
    sizes = (unknowns.new() if s is None else s for s in entries(node.inputs[1]).tolist())
    return _broadcast(unknowns, node, x, tuple(sizes))


def _resize(_: Unknowns, node: ir.Node, x: Shape, *rest: Shape) -> Any:
    scales = constant(node.inputs[2])
    if scales is None or "axes" in node.attributes or node.inputs[1] is not None:
        return [None] * len(x)
    return [size if scale == 1 else None for size, scale in zip(x, scales, strict=True)]


def _shape(_: Unknowns, node: ir.Node, x: Shape) -> Shape:
    stated = attributes(node)
    return (len(x[stated.get("start") : stated.get("end")]),)


_KEEPS_SHAPE = UNARY | {
    *("BatchNormalization", "Cast", "CastLike", "Celu", "Clip", "CumSum", "Dropout", "Elu"),
    *("GroupNormalization", "HardSigmoid", "Identity", "InstanceNormalization", "IsNaN"),
    *("LayerNormalization", "LeakyRelu", "LogSoftmax", "Not", "PRelu"),
    *("RMSNormalization", "Selu", "SimplifiedLayerNormalization", "Softmax", "Swish", "Trilu"),
    *(f"com.microsoft.{name}" for name in ("QuickGelu", "RotaryEmbedding", *SKIP_NORMS)),
    *("DequantizeLinear", "DynamicQuantizeLinear", "QuantizeLinear"),
}
_BROADCASTS = (
    *("Add", "And", "Div", "Equal", "Greater", "Less", "Max", "Min", "Mul", "Or", "Pow", "Sub"),
    *("Sum", "Where"),
)
BY_OP: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(_KEEPS_SHAPE, lambda _, node, x, *rest: x),
    **dict.fromkeys(_BROADCASTS, _broadcast),
    **dict.fromkeys(("AveragePool", "Conv", "MaxPool"), _windows),
    **dict.fromkeys(("ReduceL2", "ReduceMax", "ReduceMean", "ReduceSum"), _reduce),
    "Concat": _concat,
    "ConvTranspose": _conv_transpose,
    "Expand": _expand,
    "Flatten": _flatten,
    "Gather": _gather,
    "Gemm": _gemm,
    "GlobalAveragePool": lambda _, node, x: (*x[:2], *[1] * (len(x) - 2)),
    "MatMul": _matmul,
    "MatMulInteger": _matmul,
    "Reshape": _reshape,
    "Resize": _resize,
    "Shape": _shape,
    "Slice": _slice,
    "Squeeze": _squeeze,
    "Transpose": lambda _, node, x: x and [x[axis] for axis in permutation(node)],
    "Unsqueeze": _unsqueeze,
    "com.microsoft.FusedMatMul": _fused_matmul,
    "com.microsoft.GatherBlockQuantized": _gather_quantized,
    "com.microsoft.GroupQueryAttention": _grouped_attention,
    "com.microsoft.MatMulNBits": lambda _, node, a, *rest: (*a[:-1], attributes(node)["N"]),
    "wgpu.ops.Linear": _linear,
    "wgpu.ops.LinearNBits": _linear,
}
"""Each gives the first output's shape, with None for a size that is not known."""
