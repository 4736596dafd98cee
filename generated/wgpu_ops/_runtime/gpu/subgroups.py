"""How wide an adapter's subgroups can be, which wgpu does not report."""

from typing import Any

from ..language.device_info import ANY_SUBGROUP_SIZE
from .interrupts import Uninterrupted
from .webgpu import BufferUsage, GPUDevice, GPUError

# No card is measured: a driver may pick a width for each pipeline, as AMD's and Intel's do.
_BY_VENDOR = {"amd": (32, 64), "apple": (32, 32), "intel": (8, 32), "nvidia": (32, 32)}

_PROBE = """
@group(0) @binding(0) var<storage, read_write> width: u32;
@compute @workgroup_size(128)
fn main(@builtin(subgroup_size) size: u32, @builtin(local_invocation_index) index: u32) {
  if (index == 0u) { width = size; }
}
"""

_measured: dict[str, int] = {}


def size_range(gpu: GPUDevice, vendor: str, is_software: bool) -> tuple[int, int]:
    """The least and the greatest width that any pipeline may get."""
    if not is_software:
        return _BY_VENDOR.get(vendor, ANY_SUBGROUP_SIZE)
    # A software adapter has one width, which follows the processor's vectors.
    adapter = gpu.adapter.summary
    if adapter not in _measured:
        try:
            with Uninterrupted():
                _measured[adapter] = _measure(gpu)
        except (GPUError, RuntimeError):  # A lost device, which its first use reports.
            return ANY_SUBGROUP_SIZE
    return _measured[adapter], _measured[adapter]


def _measure(gpu: GPUDevice) -> int:
    module = gpu.create_shader_module(code=_PROBE)
    pipeline = gpu.create_compute_pipeline(layout="auto", compute={"module": module})
    buffer = gpu.create_buffer(size=4, usage=BufferUsage.STORAGE | BufferUsage.COPY_SRC)
    entries: list[Any] = [{"binding": 0, "resource": {"buffer": buffer}}]
    group = gpu.create_bind_group(layout=pipeline.get_bind_group_layout(0), entries=entries)
    encoder = gpu.create_command_encoder()
    compute = encoder.begin_compute_pass()
    compute.set_pipeline(pipeline)
    compute.set_bind_group(0, group)
    compute.dispatch_workgroups(1)
    compute.end()
    gpu.queue.submit([encoder.finish()])
    return int.from_bytes(gpu.queue.read_buffer(buffer), "little")
