"""Lookup tables that may be larger than one binding."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

import wgpu_ops as ops

T = TypeVar("T", ops.Value, ops.Tensor)


class Table:
    """A matrix on the GPU, in as few pieces of whole rows as the device allows."""

    def __init__(self, rows: NDArray[np.floating], dtype: str, device: ops.Device) -> None:
        row_bytes = rows.shape[1] * np.dtype(dtype).itemsize
        self.spans = row_spans(len(rows), row_bytes, device.info.limits)
        self.pieces = [ops.tensor(rows[span], dtype, device=device) for span in self.spans]

    def look_up(self, graph: ops.Graph | None, ids: T) -> T:
        call, gather = _caller(graph), ops.Gather()
        return look_up(graph, ids, self.spans, lambda i, rows: call(gather, self.pieces[i], rows))


def largest_tensor(limits: ops.Limits) -> int:
    """In bytes."""
    return min(limits.max_storage_buffer_binding_size, limits.max_buffer_size) // 4 * 4


def row_spans(rows: int, row_bytes: int, limits: ops.Limits) -> list[slice]:
    """Nearly equal runs of rows, each of which fits one binding."""
    step = math.ceil(rows / math.ceil(rows / max(largest_tensor(limits) // row_bytes, 1)))
    return [slice(start, min(start + step, rows)) for start in range(0, rows, step)]


def look_up(
    graph: ops.Graph | None, ids: T, spans: Sequence[slice], read: Callable[[int, T], T]
) -> T:
    """The rows at `ids`, which must be in range. `read(index, rows)` gathers from one piece.

    Each piece is read at the nearest row that it has, and the right piece's row is kept. Without a
    graph, the calls run at once.
    """
    if len(spans) == 1:
        return read(0, ids)

    call = _caller(graph)

    def nearest(index: int) -> T:
        span = spans[index]
        rows = call(ops.Clip(), ids, span.start, span.stop - 1)
        return read(index, call(ops.Sub(), rows, span.start) if span.start else rows)

    result = nearest(0)
    for index, span in enumerate(spans[1:], 1):
        is_earlier = call(ops.Less(), ids.reshape((*ids.shape, 1)), span.start)
        result = call(ops.Where(), is_earlier, result, nearest(index))
    return result


def _caller(graph: ops.Graph | None) -> Callable[..., Any]:
    return operator.call if graph is None else graph.call
