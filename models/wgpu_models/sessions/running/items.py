"""What a graph's value holds during a run, and how that moves between the host and the GPU."""

from collections.abc import Container, Hashable
from typing import Any, TypeAlias

import numpy as np
import onnx_ir as ir

import wgpu_ops as ops

from ..nodes import Array

Item: TypeAlias = Any
"""An array on the host, a tensor, a tuple of tensors for a sequence, or None for an empty optional.

While a segment is traced, a `Value` stands for each tensor.
"""
Items: TypeAlias = dict[ir.Value, Item]


def signature(item: Item) -> Hashable:
    """Equal for items with which a segment is traced alike."""
    if isinstance(item, np.ndarray):
        return item.dtype, item.shape, item.tobytes()
    if isinstance(item, tuple):
        return tuple(map(signature, item))
    return None if item is None else ((spec := item.spec).shape, spec.dtype)


def upload(array: Array, device: ops.Device) -> ops.Tensor:
    """In its own dtype, where `ops.tensor` would narrow int64."""
    dtype = array.dtype.name
    return ops.tensor(array.astype(np.int8) if "int4" in dtype else array, dtype, device=device)


def on_gpu(item: Item, device: ops.Device) -> Item:
    if isinstance(item, tuple):
        return tuple(on_gpu(each, device) for each in item)
    return upload(item, device) if isinstance(item, np.ndarray) else item


def memories(given: object) -> list[object]:
    """Those of the tensors that an input of a feed is or lists."""
    if isinstance(given, ops.Tensor):
        return [given.memory]
    listed = given if isinstance(given, list | tuple) else ()
    return [each.memory for each in listed if isinstance(each, ops.Tensor)]


def unshared(item: Item, kept: Container[object], taken: set[object]) -> Item:
    """One on the GPU, copied if its memory is among those given. That then counts as `taken`."""
    if isinstance(item, tuple):
        return tuple(unshared(each, kept, taken) for each in item)
    if item is None:
        return None
    if item.memory in kept or item.memory in taken:
        return ops.tensor(item)
    taken.add(item.memory)
    return item


def on_host(item: Item) -> Any:
    """A new array, or a list of them for a sequence."""
    if isinstance(item, tuple):
        return list(map(on_host, item))
    if isinstance(item, ops.Tensor):
        return item.numpy().astype(item.dtype, copy=False)
    return None if item is None else np.array(item)
