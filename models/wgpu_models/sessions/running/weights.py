"""A model's constants, each uploaded when a node first needs it on the GPU."""

import onnx_ir as ir

import wgpu_ops as ops

from ..nodes import Array
from .items import upload


class Weights:
    def __init__(self, device: ops.Device) -> None:
        self.device = device
        self._tensors: dict[ir.Value, ops.Tensor] = {}

    def tensor(self, value: ir.Value, array: Array) -> ops.Tensor:
        """`array` is what `value` holds in this run."""
        if value.const_value is None:
            return upload(array, self.device)
        if value not in self._tensors:
            # Of two threads that get here at once, both keep the first one's tensor.
            self._tensors.setdefault(value, upload(array, self.device))
        return self._tensors[value]
