"""Weights that are too large for one binding, and their pieces."""

import itertools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import onnx_ir as ir

from ..nodes import Array, attributes, constant, dtype_of, op_id
from .editing import Editor, add_constant


class Piece(NamedTuple):
    value: ir.Value
    start: int
    end: int

    def of(self, companion: Array, axis: int, block: int = 1) -> Array:
        """Its part of an array that has an entry for each `block` of the weight's."""
        return np.split(companion, [self.start // block, -(-self.end // block)], axis)[1]


class Cut(NamedTuple):
    data: Array
    axis: int
    pieces: list[Piece]


class Cutter:
    """Gives equal arrays the same pieces, so that tied weights are on the GPU once."""

    def __init__(self, graph: ir.Graph, most_bytes: int) -> None:
        self._graph, self.most_bytes = graph, most_bytes
        self.cuts: list[Cut] = []

    def has_cut(self, data: Array, axis: int) -> bool:
        return any(self._alike(data, axis))

    def pieces(self, data: Array, axis: int, nbytes: int, multiple: int = 1) -> list[Piece]:
        """Of nearly equal sizes. The whole takes `nbytes` where it is largest."""
        size = data.shape[axis]
        most = max(self.most_bytes * size // nbytes // multiple, 1) * multiple
        step = math.ceil(size / math.ceil(size / most) / multiple) * multiple
        for cut in self._alike(data, axis):
            if cut.pieces[0].end == step:
                return cut.pieces
        ends = [*range(0, size, step), size]
        parts = np.split(data, ends[1:-1], axis)
        pieces = [
            Piece(add_constant(self._graph, part), *span)
            for part, span in zip(parts, itertools.pairwise(ends), strict=True)
        ]
        self.cuts.append(Cut(data, axis, pieces))
        return pieces

    def _alike(self, data: Array, axis: int) -> list[Cut]:
        cuts = (cut for cut in self.cuts if (cut.axis, cut.data.dtype) == (axis, data.dtype))
        return [cut for cut in cuts if np.array_equal(cut.data, data)]


@dataclass(frozen=True)
class Weight:
    """A constant."""

    data: Array
    cutter: Cutter

    @property
    def nbytes(self) -> int:
        return self.data.nbytes

    def transposed_table(self) -> "Weight | None":
        """Its transpose, if that has been cut into rows."""
        is_tied = self.data.ndim == 2 and self.data.dtype.kind == "f"
        is_tied = is_tied and self.cutter.has_cut(self.data.T, 0)
        return Weight(self.data.T, self.cutter) if is_tied else None

    def pieces(self, editor: Editor, axis: int) -> list[Piece]:
        return self.cutter.pieces(self.data, axis, self.nbytes)


@dataclass(frozen=True)
class Dequantized(Weight):
    """What DequantizeLinear makes of constants. Each piece is dequantized by itself."""

    node: ir.Node
    companions: list[Array]
    """The scales, and any zero points."""

    @property
    def nbytes(self) -> int:
        code = attributes(self.node).get("output_dtype")
        return self.data.size * (dtype_of(code) if code else self.companions[0].dtype).itemsize

    def pieces(self, editor: Editor, axis: int) -> list[Piece]:
        stated = attributes(self.node)
        is_along = stated.get("axis", 1) % self.data.ndim == axis
        block = stated.get("block_size", 0)
        multiple = block if block and is_along else 1

        def own(piece: Piece, companion: Array) -> Array:
            if block:
                return piece.of(companion, axis, multiple)
            return piece.of(companion, 0) if is_along and companion.size > 1 else companion

        def dequantized(piece: Piece) -> Piece:
            inputs = piece.value, *(own(piece, each) for each in self.companions)
            return piece._replace(value=editor.add("DequantizeLinear", *inputs, **stated))

        return list(map(dequantized, self.cutter.pieces(self.data, axis, self.nbytes, multiple)))


def too_large(value: ir.Value | None, cutter: Cutter) -> Weight | None:
    node, weight = None if value is None else value.producer(), None
    if (data := constant(value)) is not None:
        weight = Weight(data, cutter)
    elif node is not None and op_id(node) == "ai.onnx.DequantizeLinear":
        given = [each for each in node.inputs if each is not None]
        arrays = [array for array in map(constant, given) if array is not None]
        if len(arrays) == len(given):
            weight = Dequantized(arrays[0], cutter, node, arrays[1:])
    return weight if weight and weight.nbytes > cutter.most_bytes and weight.data.ndim > 1 else None
