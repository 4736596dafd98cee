"""Weight matrices on the GPU: quantized if asked, and in pieces if one binding cannot hold them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import wgpu_ops as ops

from ..folders import tables

Floats = NDArray[np.floating]

_BLOCK_SIZE = 32
_INT8_ACTIVATIONS = 4
"""MatMulNBits' accuracy_level for them."""
_ONNX_CODES = {"float32": 1, "float16": 10}
_UPLOAD_BYTES = 2**26
"""Of floats that are on the GPU at once, on their way to being quantized."""


@dataclass(frozen=True)
class Storage:
    """How and where weights are kept."""

    device: ops.Device
    dtype: str
    bits: int | None

    def vector(self, values: Floats) -> ops.Tensor:
        """A bias or a norm's scale, which is in the dtype of activations."""
        return ops.tensor(values, "float32", device=self.device)

    def row_bytes(self, width: int) -> int:
        if self.bits is None:
            return width * np.dtype(self.dtype).itemsize
        return math.ceil(width / _BLOCK_SIZE) * _BLOCK_SIZE * self.bits // 8

    def stacked(self, parts: Sequence[Floats]) -> list[ops.Tensor]:
        """The rows of all parts as one weight, followed by its scales if it is quantized."""
        if self.bits is None:
            return [_joined([ops.tensor(part, self.dtype, device=self.device) for part in parts])]
        quantize = ops.QuantizeBlocks(
            bits=self.bits, block_size=_BLOCK_SIZE, scale_dtype=_ONNX_CODES[self.dtype]
        )
        most = min(_UPLOAD_BYTES, self.device.info.limits.max_storage_buffer_binding_size)
        limits = ops.Limits(max_storage_buffer_binding_size=most)
        runs = [
            quantize(ops.tensor(part[span], device=self.device))
            for part in parts
            for span in tables.row_spans(len(part), part.shape[1] * 4, limits)
        ]
        return [_joined(each) for each in zip(*runs, strict=True)]


class _Piece(NamedTuple):
    weight: Sequence[ops.Tensor]
    bias: ops.Tensor | None


class Matrix:
    """The rows of `parts`, one after another. If `gated`, they are a gate and its values."""

    def __init__(
        self,
        storage: Storage,
        parts: Sequence[Floats],
        biases: Sequence[Floats] = (),
        gated: bool = False,
    ) -> None:
        self._storage, self._gated = storage, gated
        self._width = parts[0].shape[1]
        outputs = len(parts[0]) if gated else sum(map(len, parts))
        row_bytes = storage.row_bytes(self._width) * (2 if gated else 1)
        self._spans = tables.row_spans(outputs, row_bytes, storage.device.info.limits)
        self._pieces = [
            _Piece(
                storage.stacked(self._rows(parts, span)),
                storage.vector(np.concatenate(self._rows(biases, span))) if biases else None,
            )
            for span in self._spans
        ]

    def project(
        self,
        graph: ops.Graph,
        x: ops.Value,
        *,
        norm_scale: ops.Tensor | None = None,
        epsilon: float = 0.0,
        residual: ops.Value | None = None,
    ) -> ops.Value:
        """`residual + rms_norm(x) @ matrix.T + bias`, each term where it is given."""
        linear: ops.Op = ops.Linear(epsilon=epsilon, gated=self._gated)
        if bits := self._storage.bits:
            linear = ops.LinearNBits(
                bits=bits,
                block_size=_BLOCK_SIZE,
                accuracy_level=_INT8_ACTIVATIONS,
                epsilon=epsilon,
                gated=self._gated,
            )

        def apply(piece: _Piece, residual: ops.Value | None = None) -> ops.Value:
            y: ops.Value = graph.call(
                linear, x, *piece.weight, bias=piece.bias, norm_scale=norm_scale, residual=residual
            )
            return y

        if len(self._pieces) == 1:
            return apply(self._pieces[0], residual)
        y: ops.Value = graph.call(ops.Concat(axis=-1), [apply(piece) for piece in self._pieces])
        return y if residual is None else graph.call(ops.Add(), residual, y)

    def look_up(self, graph: ops.Graph, ids: ops.Value) -> ops.Value:
        """The rows at `ids`, in float32."""

        def read(index: int, rows: ops.Value) -> Any:
            weight, *scales = self._pieces[index].weight
            if bits := self._storage.bits:
                gather = ops.GatherBlockQuantized(
                    bits=bits, block_size=_BLOCK_SIZE, output_dtype=_ONNX_CODES["float32"]
                )
                return graph.call(gather, weight.reshape(len(weight), -1), rows, *scales)
            return graph.call(ops.Gather(), weight, rows)

        x = tables.look_up(graph, ids, self._spans, read)
        if x.shape[-1] != self._width:  # The last block is padded.
            x = graph.call(ops.Slice(), x, [0], [self._width], [-1])
        if x.dtype != "float32":
            x = graph.call(ops.Cast(to=_ONNX_CODES["float32"]), x)
        return x

    def _rows(self, parts: Sequence[Floats], span: slice) -> list[Floats]:
        """Those that give this span of the outputs."""
        rows, start = [], 0
        for part in parts:
            if span.start < start + len(part) and start < span.stop:
                rows.append(part[max(span.start - start, 0) : span.stop - start])
            start += 0 if self._gated else len(part)
        return rows


def _joined(tensors: Sequence[ops.Tensor]) -> ops.Tensor:
    return tensors[0] if len(tensors) == 1 else ops.Concat(axis=0)(list(tensors))
