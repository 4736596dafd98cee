"""The yardstick: a kernel that only copies."""

import functools

import wgpu_ops as ops
from wgpu_opgen.cases.case import CaseTensor
from wgpu_opgen.cases.on_gpu import filled_buffer
from wgpu_opgen.cases.timing import seconds_in_rotation
from wgpu_opgen.runtime.gpu.webgpu import GPUBindGroup, GPUBuffer, GPUComputePipeline, GPUDevice

_WORKGROUP_SIZE = 256
_DISPATCHES_PER_SUBMIT = 8
_SHADER = f"""
@group(0) @binding(0) var<storage, read> source: array<vec4<f32>>;
@group(0) @binding(1) var<storage, read_write> destination: array<vec4<f32>>;

@compute @workgroup_size({_WORKGROUP_SIZE})
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(num_workgroups) grid: vec3<u32>) {{
  let i = id.y * grid.x * {_WORKGROUP_SIZE}u + id.x;
  if (i < arrayLength(&source)) {{
    destination[i] = source[i];
  }}
}}
"""


class CopyKernel:
    """Reads half of `moved_bytes` and writes them elsewhere, in `sets` of buffers by turns."""

    def __init__(self, device: ops.Device, moved_bytes: int, sets: int) -> None:
        gpu = device.gpu
        vectors = max(1, min(moved_bytes // 2, gpu.limits["max-storage-buffer-binding-size"]) // 16)
        workgroups = -(-vectors // _WORKGROUP_SIZE)
        rows = -(-workgroups // 65535)
        noise = CaseTensor((vectors, 4), "float32", {"kind": "normal"})
        self._device = device
        self._grid = (-(-workgroups // rows), rows)
        self._scale = moved_bytes / (2 * noise.nbytes)
        self._pending: list[GPUBindGroup] = []
        self._groups = []
        for index in range(sets):
            entries = [
                {"binding": i, "resource": {"buffer": buffer, "offset": 0, "size": noise.nbytes}}
                for i, buffer in enumerate(_buffers(gpu, index, noise))
            ]
            layout = _pipeline(gpu).get_bind_group_layout(0)
            self._groups.append(gpu.create_bind_group(layout=layout, entries=entries))

    def seconds(self, budget: float) -> float:
        return self._scale * seconds_in_rotation(self._copy, self._groups, self._wait, budget)

    def _copy(self, group: GPUBindGroup) -> None:
        self._pending.append(group)
        if len(self._pending) == _DISPATCHES_PER_SUBMIT:
            self._submit()

    def _submit(self) -> None:
        encoder = self._device.gpu.create_command_encoder()
        compute = encoder.begin_compute_pass()
        compute.set_pipeline(_pipeline(self._device.gpu))
        for group in self._pending:
            compute.set_bind_group(0, group)
            compute.dispatch_workgroups(*self._grid)
        compute.end()
        self._device.gpu.queue.submit([encoder.finish()])
        self._pending.clear()

    def _wait(self) -> None:
        self._submit()
        self._device.synchronize()


_kept: dict[tuple[GPUDevice, int], tuple[GPUBuffer, GPUBuffer]] = {}


def _buffers(gpu: GPUDevice, index: int, noise: CaseTensor) -> tuple[GPUBuffer, GPUBuffer]:
    """A source and a destination that are large enough. Making them takes longer than a timing."""
    if (gpu, index) not in _kept or _kept[gpu, index][0].size < noise.nbytes:
        destination = gpu.create_buffer(size=noise.nbytes, usage="STORAGE")
        _kept[gpu, index] = filled_buffer(gpu, noise), destination
    return _kept[gpu, index]


@functools.cache
def _pipeline(gpu: GPUDevice) -> GPUComputePipeline:
    stage = {"module": gpu.create_shader_module(code=_SHADER), "entry_point": "main"}
    return gpu.create_compute_pipeline(layout="auto", compute=stage)
