"""Has the readers of each weight that one binding cannot hold read it piece by piece."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx_ir as ir

import wgpu_ops as ops

from ...errors import ModelError
from .. import folding
from ..nodes import attributes, constant, label, op_id
from .cutting import Cutter, Piece, Weight, too_large
from .editing import Editor


def split_weights(model: ir.Model, limits: ops.Limits) -> bool:
    """Gives whether it split any."""
    most_bytes = min(limits.max_storage_buffer_binding_size, limits.max_buffer_size) // 4 * 4
    cutter, nodes = Cutter(model.graph, most_bytes), list(model.graph.all_nodes())
    for reader, (position, rewrite) in _READERS.items():
        for node in nodes:
            given = node.inputs[position : position + 1] if op_id(node) == reader else ()
            if given and (weight := too_large(given[0], cutter)):
                editor = Editor(node)
                try:
                    result = rewrite(editor, weight)
                except folding.ERRORS as error:
                    raise ModelError(f"{label(node)}: cannot split its weight: {error}") from error
                if result is not None:
                    editor.replace_with(result)
    return bool(cutter.cuts)


def _gather(editor: Editor, table: Weight) -> ir.Value:
    axis = range(table.data.ndim)[attributes(editor.node).get("axis", 0)]
    return _rows(editor, table, axis, lambda p, at: editor.add("Gather", p.value, at, axis=axis))


def _gather_quantized(editor: Editor, table: Weight) -> ir.Value | None:
    stated, axes = attributes(editor.node), range(table.data.ndim)
    axis = axes[stated.get("gather_axis", 0)]
    companions = _constants(editor.node, 2)
    if companions is None or axis == axes[stated.get("quantize_axis", 1)]:
        return None

    def read(piece: Piece, indices: ir.Value) -> ir.Value:
        own = (None if each is None else piece.of(each, axis) for each in companions)
        return editor.add(op_id(editor.node), piece.value, indices, *own, **stated)

    return _rows(editor, table, axis, read)


def _rows(
    editor: Editor, table: Weight, axis: int, gather: Callable[[Piece, ir.Value], ir.Value]
) -> ir.Value:
    """Each piece is read at the nearest row that it has, and the right piece's row is kept."""
    shape = table.data.shape
    # This Gather counts negative indices from the end, and reports bad ones, as the whole would.
    rows = editor.add("Gather", np.arange(shape[axis], dtype=np.int32), editor.node.inputs[1])
    trailing = np.arange(axis + 1 - len(shape), 0)
    aligned = editor.add("Unsqueeze", rows, trailing) if trailing.size else rows

    def read(piece: Piece) -> ir.Value:
        first, last = np.int32(piece.start), np.int32(piece.end - 1)
        return gather(piece, editor.add("Sub", editor.add("Clip", rows, first, last), first))

    first, *others = table.pieces(editor, axis)
    result = read(first)
    for piece in others:
        is_earlier = editor.add("Less", aligned, np.int32(piece.start))
        result = editor.add("Where", is_earlier, result, read(piece))
    return result


def _matmul(editor: Editor, b: Weight) -> ir.Value:
    a = editor.node.inputs[0]
    if table := b.transposed_table():
        product = "com.microsoft.FusedMatMul"
        parts = [editor.add(product, a, each.value, transB=1) for each in table.pieces(editor, 0)]
    else:
        parts = [editor.add("MatMul", a, each.value) for each in b.pieces(editor, b.data.ndim - 1)]
    return editor.add("Concat", *parts, axis=-1)


def _gemm(editor: Editor, b: Weight) -> ir.Value:
    (a, _, c, *_), stated = [*editor.node.inputs, None], attributes(editor.node)
    if not stated.get("transB") and (table := b.transposed_table()):
        b, stated["transB"] = table, 1
    axis = 0 if stated.get("transB") else 1
    c = c and editor.add("Expand", c, [b.data.shape[axis]])
    parts = [
        editor.add("Gemm", a, piece.value, _columns(editor, c, piece), **stated)
        for piece in b.pieces(editor, axis)
    ]
    return editor.add("Concat", *parts, axis=-1)


def _matmul_integer(editor: Editor, b: Weight) -> ir.Value:
    a, _, a_zero, b_zero, *_ = [*editor.node.inputs, None, None]
    b_zero = b_zero and editor.add("Expand", b_zero, [b.data.shape[-1]])
    parts = [
        editor.add("MatMulInteger", a, piece.value, a_zero, _columns(editor, b_zero, piece))
        for piece in b.pieces(editor, b.data.ndim - 1)
    ]
    return editor.add("Concat", *parts, axis=-1)


def _matmul_quantized(editor: Editor, b: Weight) -> ir.Value | None:
    """Scales, zero points and the bias have a share for each row of `b`, be they flat or not."""
    node, rows = editor.node, len(b.data)
    if (companions := _constants(node, 2)) is None:
        return None

    def share(piece: Piece, position: int, data: Any) -> Any:
        if data is None or position == _GROUP_INDICES:
            return data
        return piece.of(data.reshape(rows, -1), 0).reshape(-1, *data.shape[1:])

    parts = []
    for piece in b.pieces(editor, 0):
        own = (share(piece, *each) for each in enumerate(companions, 2))
        stated = attributes(node) | {"N": piece.end - piece.start}
        parts.append(editor.add(op_id(node), node.inputs[0], piece.value, *own, **stated))
    return editor.add("Concat", *parts, axis=-1)


def _columns(editor: Editor, value: ir.Value | None, piece: Piece) -> ir.Value | None:
    return value and editor.add("Slice", value, [piece.start], [piece.end], [-1])


def _constants(node: ir.Node, start: int) -> list[Any] | None:
    """Its inputs from `start` on, with None for one that is absent, if all are constants."""
    inputs = node.inputs[start:]
    is_known = all(value is None or value.const_value is not None for value in inputs)
    return list(map(constant, inputs)) if is_known else None


_GROUP_INDICES = 4
_READERS: dict[str, tuple[int, Callable[[Editor, Weight], ir.Value | None]]] = {
    "ai.onnx.Gather": (0, _gather),
    "com.microsoft.GatherBlockQuantized": (0, _gather_quantized),
    "ai.onnx.Gemm": (1, _gemm),
    "ai.onnx.MatMul": (1, _matmul),
    "ai.onnx.MatMulInteger": (1, _matmul_integer),
    "com.microsoft.MatMulNBits": (1, _matmul_quantized),
}
"""With the position of the weight. Tables come first, for the products that are tied to them."""
