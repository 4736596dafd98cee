"""An op between two dispatches of your own, on your own device and buffer, with no copy."""

import wgpu

import wgpu_ops as ops

SHADER = """
@group(0) @binding(0) var<storage, read_write> points: array<vec2<f32>>;

@compute @workgroup_size(4)
fn place(@builtin(local_invocation_index) i: u32) {
  points[i] = vec2(3.0, 4.0 * f32(i));
}

@compute @workgroup_size(4)
fn enlarge(@builtin(local_invocation_index) i: u32) {
  points[i] *= 10.0;
}
"""

gpu = wgpu.gpu.request_adapter_sync().request_device_sync()
module = gpu.create_shader_module(code=SHADER)


def dispatch(entry_point: str, resource: object) -> None:
    stage = {"module": module, "entry_point": entry_point}
    pipeline = gpu.create_compute_pipeline(layout="auto", compute=stage)
    entries = [{"binding": 0, "resource": resource}]
    group = gpu.create_bind_group(layout=pipeline.get_bind_group_layout(0), entries=entries)
    encoder = gpu.create_command_encoder()
    compute = encoder.begin_compute_pass()
    compute.set_pipeline(pipeline)
    compute.set_bind_group(0, group)
    compute.dispatch_workgroups(1)
    compute.end()
    gpu.queue.submit([encoder.finish()])


buffer = gpu.create_buffer(size=4 * 2 * 4, usage=wgpu.BufferUsage.STORAGE)
dispatch("place", buffer)

points = ops.wrap(buffer, (4, 2), "float32", device=gpu)
directions = ops.LpNormalization(p=2)(points)

dispatch("enlarge", directions.gpu_buffer())
for x, y in directions.tolist():
    print(f"{x:.2f} {y:.2f}")
