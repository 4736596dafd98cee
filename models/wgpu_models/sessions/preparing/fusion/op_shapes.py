"""How each op makes its shape of its inputs'."""

from collections.abc import Callable
from typing import Any

import onnx_ir as ir

from ...nodes import attributes, constant
from .moving_shapes import MOVING
from .shapes import SKIP_NORMS, UNARY, axes_of, broadcast
from .sizes import Shape, Size, Unknowns, quotient


def _matmul(unknowns: Unknowns, node: ir.Node, a: Shape, b: Shape, *rest: Shape) -> Shape:
    columns = b[-1:] if len(b) > 1 else ()
    return *broadcast(unknowns, node, a[:-2], b[:-2]), *a[-2:-1], *columns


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


def _reduce(_: Unknowns, node: ir.Node, x: Shape, *rest: Shape) -> Any:
    stated = attributes(node)
    axes = axes_of(node, len(x)) or (() if stated.get("noop_with_empty_axes") else range(len(x)))
    kept = [axis for axis in range(len(x)) if axis not in axes or stated.get("keepdims", 1)]
    return [1 if axis in axes else x[axis] for axis in kept]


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
    return *broadcast(unknowns, node, a[:-2], b[:-2]), rows, columns


def _resize(_: Unknowns, node: ir.Node, x: Shape, *rest: Shape) -> Any:
    scales = constant(node.inputs[2])
    if scales is None or "axes" in node.attributes or node.inputs[1] is not None:
        return [None] * len(x)
    return [size if scale == 1 else None for size, scale in zip(x, scales, strict=True)]


_KEEPS_SHAPE = UNARY | {
    *("BatchNormalization", "Cast", "CastLike", "Celu", "Clip", "CumSum", "Dropout", "Elu"),
    *("GroupNormalization", "HardSigmoid", "Identity", "InstanceNormalization", "IsNaN"),
    *("LayerNormalization", "LeakyRelu", "LogSoftmax", "Not", "PRelu"),
    *("RMSNormalization", "Selu", "SimplifiedLayerNormalization", "Softmax", "Swish", "Trilu"),
    *(f"com.microsoft.{name}" for name in ("QuickGelu", "RotaryEmbedding", *SKIP_NORMS)),
    *("DequantizeLinear", "DynamicQuantizeLinear", "QuantizeLinear", "RotaryEmbedding"),
    *("ScatterElements", "ScatterND"),
}
_BROADCASTS = (
    *("Add", "And", "Div", "Equal", "Greater", "Less", "Max", "Min", "Mul", "Or", "Pow", "Sub"),
    *("GreaterOrEqual", "LessOrEqual", "Mod", "Sum", "Where", "Xor"),
)
BY_OP: dict[str, Callable[..., Any]] = MOVING | {
    **dict.fromkeys(_KEEPS_SHAPE, lambda _, node, x, *rest: x),
    **dict.fromkeys(_BROADCASTS, broadcast),
    **dict.fromkeys(("AveragePool", "Conv", "MaxPool"), _windows),
    **dict.fromkeys(("ReduceL2", "ReduceMax", "ReduceMean", "ReduceSum"), _reduce),
    "ConvTranspose": _conv_transpose,
    "Gemm": _gemm,
    "GlobalAveragePool": lambda _, node, x: (*x[:2], *[1] * (len(x) - 2)),
    "MatMul": _matmul,
    "MatMulInteger": _matmul,
    "Resize": _resize,
    "com.microsoft.FusedMatMul": _fused_matmul,
    "com.microsoft.GroupQueryAttention": _grouped_attention,
    "com.microsoft.MatMulNBits": lambda _, node, a, *rest: (*a[:-1], attributes(node)["N"]),
    "wgpu.ops.Linear": _linear,
    "wgpu.ops.LinearNBits": _linear,
}
"""Each gives the first output's shape, with None for a size that is not known."""
