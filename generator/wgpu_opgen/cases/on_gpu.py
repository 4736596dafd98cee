"""Puts a benchmark's large inputs on the GPU without sending all their bytes there."""

import copy
from types import ModuleType
from typing import Any

from ..runtime.gpu.webgpu import GPUBuffer, GPUDevice
from ..runtime.planning.buffers import padded
from . import data
from .case import TOLERANCES, Case, CaseTensor


def gpu_inputs(package: ModuleType, device: Any, case: Case) -> dict[str, Any]:
    """A fresh set of the case's inputs, with the values of `data.repeated`."""

    def made(tensor: CaseTensor) -> object:
        if tensor.size <= data.PERIOD or tensor.dtype not in TOLERANCES:
            return package.tensor(data.repeated(tensor), tensor.dtype, device=device)
        buffer = filled_buffer(device.gpu, tensor)
        # Calls on a wrapped buffer are not batched, so they would not be typical.
        return copy.copy(package.wrap(buffer, tensor.shape, tensor.dtype, device=device))

    return {name: made(tensor) for name, tensor in case.inputs.items()}


def filled_buffer(gpu: GPUDevice, tensor: CaseTensor) -> GPUBuffer:
    size = padded(tensor.nbytes)
    buffer: GPUBuffer = gpu.create_buffer(size=size, usage="STORAGE|COPY_SRC|COPY_DST")
    block = gpu.create_buffer_with_data(data=data.block(tensor), usage="COPY_SRC")
    encoder = gpu.create_command_encoder()
    for offset in range(0, size, block.size):
        encoder.copy_buffer_to_buffer(block, 0, buffer, offset, min(block.size, size - offset))
    gpu.queue.submit([encoder.finish()])
    return buffer
