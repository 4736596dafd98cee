"""wgpu, and all that the runtime knows of its private names and the wording of its errors.

The distributions cap wgpu at the release that this was tested with. Its classes are imported here
because it exports them through a computed `__all__`, which type checkers cannot follow.
"""

# mypy: disable-error-code="import-untyped"

import threading
from time import perf_counter
from typing import TYPE_CHECKING, Any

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
    "READ_SUBMITTED",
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
    "binding_fault",
    "device_count",
    "is_destroyed",
    "is_out_of_memory",
    "is_wgpu_thread",
    "wait_for",
    "wgpu",
]

READ_SUBMITTED: Any = "READ_NOSYNC"
"""Maps a buffer whose content has been submitted, without wgpu's empty submit before that."""


def wait_for(promise: Any, gpu: Any, spin: float) -> None:
    """Polls for up to `spin` seconds, and then sleeps.

    wgpu waits in a thread of its own while the caller sleeps, and waking the two can take as long
    as a small model's whole run.
    """
    deadline = perf_counter() + spin
    while promise._state == "pending" and perf_counter() < deadline:
        gpu._poll()
    promise.sync_wait()


def is_destroyed(gpu: Any) -> bool:
    return gpu._poller is None


def is_wgpu_thread(thread: threading.Thread) -> bool:
    return type(thread).__module__.startswith("wgpu.")


def device_count() -> int:
    """How many devices exist in this process, whoever made them."""
    diagnostics: Any = wgpu.diagnostics
    return int(diagnostics.object_counts.get_dict()["Device"]["count"])


def is_out_of_memory(error: GPUError) -> bool:
    return "memory" in str(error).lower()


def binding_fault(error: GPUError) -> str:
    """Why wgpu would not bind a buffer, as the end of a sentence about that buffer."""
    if "doesn't match Device" in str(error):
        return "belongs to another device"
    return "has been destroyed" if "destroyed" in str(error) else "cannot be bound"
