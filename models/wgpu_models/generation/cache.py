"""What attention keeps for each position."""

from __future__ import annotations

import numpy as np

import wgpu_ops as ops

from ..folders.tables import largest_tensor
from .architecture import Architecture
from .matrices import Storage


class Cache:
    """Each layer's keys and values, and the rotary tables. It starts with what `smaller` holds."""

    def __init__(
        self, shape: Architecture, storage: Storage, capacity: int, smaller: Cache | None = None
    ) -> None:
        def tensor(layer: int, kind: int) -> ops.Tensor:
            if smaller is None:
                sizes = 1, shape.kv_heads, capacity, shape.head_size
                return ops.zeros(sizes, storage.dtype, device=storage.device)
            pads = [0, capacity - smaller.capacity]
            return ops.Pad()(smaller.layers[layer][kind], pads, axes=[2])

        self.capacity: int = capacity
        self.layers: list[tuple[ops.Tensor, ops.Tensor]] = [
            (tensor(layer, 0), tensor(layer, 1)) for layer in range(shape.layers)
        ]
        self.cos, self.sin = map(storage.vector, shape.rotary.tables(capacity))


def largest_capacity(shape: Architecture, storage: Storage) -> int:
    """A layer's keys are one tensor."""
    position_bytes = shape.kv_heads * shape.head_size * np.dtype(storage.dtype).itemsize
    return largest_tensor(storage.device.info.limits) // position_bytes
