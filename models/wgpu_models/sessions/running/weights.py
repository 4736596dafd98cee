"""A model's constants, each uploaded when a node first needs it on the GPU."""

from collections.abc import Hashable
from typing import Any
from weakref import WeakSet

import onnx_ir as ir

import wgpu_ops as ops

from ..nodes import Array, memory_of
from .items import upload


class Weights:
    def __init__(self, device: ops.Device) -> None:
        self.device = device
        self.by_value: dict[ir.Value | None, Any] = {}
        self.by_memory: dict[Hashable, Any] = {}
        """A constant and its reshapes are on the GPU once."""
        self.memories = WeakSet[object]()
        """Of the tensors that it has made, which later runs read again."""

    def tensor(self, value: ir.Value, array: Array) -> Any:
        """`array` is what `value` holds in this run."""
        if value.const_value is None:
            return self._upload(array)
        if value not in self.by_value:
            if (memory := memory_of(array)) not in self.by_memory:
                # Of two threads that get here at once, both keep the first one's tensor.
                self.by_memory.setdefault(memory, self._upload(array))
            self.by_value[value] = self.by_memory[memory].reshape(array.shape)
        return self.by_value[value]

    def _upload(self, array: Array) -> Any:
        tensor = upload(array, self.device)
        self.memories.add(tensor.memory)
        return tensor
