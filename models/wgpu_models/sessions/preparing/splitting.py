"""Cuts each weight that one binding cannot hold into pieces, which ordinary ops then read."""

import itertools
import math
from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

import wgpu_ops as ops

from ..nodes import Array, attributes, op_id
from .editing import Editor, add_constant


@dataclass(frozen=True)
class Piece:
    value: ir.Value
    start: int
    end: int


@dataclass(frozen=True)
class Cut:
    weight: Array
    axis: int
    pieces: list[Piece]


class Cutter:
    """Gives equal weights the same pieces, so that tied ones are on the GPU once."""

    def __init__(self, graph: ir.Graph, most_bytes: int) -> None:
        self._graph, self._most_bytes = graph, most_bytes
        self.cuts: list[Cut] = []

    def found(self, weight: Array, axis: int) -> list[Piece] | None:
        for cut in self.cuts:
            is_alike = (cut.axis, cut.weight.dtype) == (axis, weight.dtype)
            if is_alike and np.array_equal(cut.weight, weight):
                return cut.pieces
        return None

    def pieces(self, weight: Array, axis: int) -> list[Piece]:
        """Of nearly equal sizes."""
        if pieces := self.found(weight, axis):
            return pieces
        size = weight.shape[axis]
        most = max(self._most_bytes // (weight.nbytes // size), 1)
        step = math.ceil(size / math.ceil(size / most))
        ends = [*range(0, size, step), size]
        parts = np.split(weight, ends[1:-1], axis)
        pieces = [
            Piece(add_constant(self._graph, part), *span)
            for part, span in zip(parts, itertools.pairwise(ends), strict=True)
        ]
        self.cuts.append(Cut(weight, axis, pieces))
        return pieces


def split_weights(model: ir.Model, limits: ops.Limits) -> bool:
    """Gives whether it split any."""
    most_bytes = min(limits.max_storage_buffer_binding_size, limits.max_buffer_size) // 4 * 4
    cutter, nodes = Cutter(model.graph, most_bytes), list(model.graph.all_nodes())
    for reader, (position, rewrite) in _READERS.items():
        for node in nodes:
            weight = node.inputs[position] if op_id(node) == reader else None
            data = weight.const_value if weight else None
            if data is not None and data.nbytes > most_bytes and data.shape.rank() > 1:
                editor = Editor(node)
                editor.replace_with(rewrite(editor, data.numpy(), cutter))
    return bool(cutter.cuts)


def _gather(editor: Editor, table: Array, cutter: Cutter) -> ir.Value:
    """Each piece is read at the nearest row that it has, and the right piece's row is kept."""
    axis = range(table.ndim)[attributes(editor.node).get("axis", 0)]
    # This Gather counts negative indices from the end, and reports bad ones, as the whole would.
    rows = editor.add("Gather", np.arange(table.shape[axis], dtype=np.int32), editor.node.inputs[1])
    trailing = np.arange(axis + 1 - table.ndim, 0)
    aligned = editor.add("Unsqueeze", rows, trailing) if trailing.size else rows

    def read(piece: Piece) -> ir.Value:
        first, last = np.int32(piece.start), np.int32(piece.end - 1)
        nearest = editor.add("Sub", editor.add("Clip", rows, first, last), first)
        return editor.add("Gather", piece.value, nearest, axis=axis)

    first, *others = cutter.pieces(table, axis)
    result = read(first)
    for piece in others:
        is_earlier = editor.add("Less", aligned, np.int32(piece.start))
        result = editor.add("Where", is_earlier, result, read(piece))
    return result


def _matmul(editor: Editor, b: Array, cutter: Cutter) -> ir.Value:
    a = editor.node.inputs[0]
    if b.ndim == 2 and b.dtype.kind == "f" and (tied := cutter.found(b.T, 0)):
        parts = [editor.add("com.microsoft.FusedMatMul", a, each.value, transB=1) for each in tied]
    else:
        parts = [editor.add("MatMul", a, each.value) for each in cutter.pieces(b, b.ndim - 1)]
    return editor.add("Concat", *parts, axis=-1)


def _gemm(editor: Editor, b: Array, cutter: Cutter) -> ir.Value:
    (a, _, c, *_), stated = [*editor.node.inputs, None], attributes(editor.node)
    if not stated.get("transB") and cutter.found(b.T, 0):
        b, stated["transB"] = b.T, 1
    axis = 0 if stated.get("transB") else 1
    c = c and editor.add("Expand", c, [b.shape[axis]])
    parts = []
    for piece in cutter.pieces(b, axis):
        own = c and editor.add("Slice", c, [piece.start], [piece.end], [-1])
        parts.append(editor.add("Gemm", a, piece.value, own, **stated))
    return editor.add("Concat", *parts, axis=-1)


_READERS = {
    "ai.onnx.Gather": (0, _gather),
    "ai.onnx.Gemm": (1, _gemm),
    "ai.onnx.MatMul": (1, _matmul),
}
"""With the position of the weight. Tables come first, for the products that are tied to them."""
