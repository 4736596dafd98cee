"""wgpu's public names, in a form that type checkers can follow.

wgpu exports its classes through a computed `__all__`, and ships no py.typed.
"""

# mypy: disable-error-code="import-untyped"

from typing import TYPE_CHECKING

import wgpu
from wgpu import BufferBinding, BufferUsage, MapMode, ShaderStage

if TYPE_CHECKING:
    from wgpu._classes import (
        GPUAdapter,
        GPUBindGroup,
        GPUBindGroupLayout,
        GPUBuffer,
        GPUCommandEncoder,
        GPUComputePipeline,
        GPUDevice,
        GPUError,
        GPUPromise,
        GPUValidationError,
    )
else:
    from wgpu import (
        GPUAdapter,
        GPUBindGroup,
        GPUBindGroupLayout,
        GPUBuffer,
        GPUCommandEncoder,
        GPUComputePipeline,
        GPUDevice,
        GPUError,
        GPUPromise,
        GPUValidationError,
    )

__all__ = [
    "BufferBinding",
    "BufferUsage",
    "GPUAdapter",
    "GPUBindGroup",
    "GPUBindGroupLayout",
    "GPUBuffer",
    "GPUCommandEncoder",
    "GPUComputePipeline",
    "GPUDevice",
    "GPUError",
    "GPUPromise",
    "GPUValidationError",
    "MapMode",
    "ShaderStage",
    "wgpu",
]
