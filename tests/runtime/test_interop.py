"""The user's own devices and buffers, other packages, and other processes."""

import importlib.util
import struct

import pytest
import wgpu

USAGE = "STORAGE|COPY_SRC|COPY_DST"


def floats(*values):
    return struct.pack(f"{len(values)}f", *values)


def test_a_given_device(ops):
    gpu = wgpu.gpu.request_adapter_sync().request_device_sync()
    x = ops.tensor([1.0], device=gpu)
    assert x.device is ops.Device(gpu)
    assert (x.device.gpu, x.device.info.features) == (gpu, frozenset())
    assert ops.Add()(x, [2]).tolist() == [3]


def test_a_device_may_be_opened_with_less(ops):
    info = ops.Device.open(without=["subgroups"], limits=ops.Limits()).info
    assert (info.limits, "subgroups" in info.features) == (ops.Limits(), False)
    with pytest.raises(ops.ArgumentError, match="without must list"):
        ops.Device.open(without=["subgroup"])
    with pytest.raises(ops.DeviceError, match="gave no device"):
        ops.Device.open(limits=ops.Limits(max_compute_workgroup_size_x=2**20))


def test_adapters_by_name(ops):
    name = ops.default_device().name
    assert ops.Device.open(name.upper()).name == name
    with pytest.raises(ops.DeviceError, match="no adapter's name contains 'Voodoo'; there are: "):
        ops.Device.open("Voodoo")


def test_wrapped_buffers_stay_in_order_with_the_users_work(ops, fresh_device):
    queue = fresh_device.gpu.queue
    buffer = fresh_device.gpu.create_buffer(size=1024, usage=USAGE)
    x, y = (ops.wrap(buffer, (2,), offset=offset, device=fresh_device) for offset in (256, 512))
    queue.write_buffer(buffer, 256, floats(1, 2, 7))
    ops.Add()(x, x, out=y)
    queue.write_buffer(buffer, 256, floats(5, 6))
    x.destroy()
    ops.empty_pool(fresh_device)
    assert queue.read_buffer(buffer, 512, 12).cast("f").tolist() == [2, 4, 0]
    assert queue.read_buffer(buffer, 256, 12).cast("f").tolist() == [5, 6, 7]


def test_a_wrapped_buffer_needs_only_the_storage_usage(ops):
    buffer = ops.default_device().gpu.create_buffer_with_data(data=floats(1, 2), usage="STORAGE")
    assert ops.wrap(buffer, (2,)).tolist() == [1, 2]


def test_a_buffer_that_is_handed_out_is_current_and_never_reused(ops, fresh_device):
    y = ops.Add()(ops.tensor([1.0, 2.0], device=fresh_device), [1, 1])
    binding = y.gpu_buffer()
    assert (binding.offset, binding.size) == (0, 8)
    del y
    for _ in range(4):
        ops.empty((2,), device=fresh_device).gpu_buffer()
    assert fresh_device.gpu.queue.read_buffer(binding.buffer, 0, 8).cast("f").tolist() == [2, 3]


def test_wrap_checks_its_arguments(ops):
    create = ops.default_device().gpu.create_buffer
    buffer = create(size=512, usage=USAGE)
    for arguments, options, message in [
        ((buffer, (129,)), {}, "516 bytes"),
        ((buffer, (65,)), {"offset": 256}, "does not have at offset 256"),
        ((buffer, (1,)), {"offset": -256}, "does not have"),
        ((buffer, (1,)), {"offset": 2}, "offset must be a multiple of"),
        ((create(size=4, usage="UNIFORM"), (1,)), {}, "STORAGE"),
        ((create(size=4, usage=USAGE, mapped_at_creation=True), (1,)), {}, "mapped"),
        ((b"1234", (1,)), {}, "GPUBuffer"),
    ]:
        with pytest.raises(ops.ArgumentError, match=message):
            ops.wrap(*arguments, **options)


def test_two_packages_share_tensors(ops, device):
    import wgpu_ops

    theirs = wgpu_ops.tensor([[3.0, 4.0]], device=device)
    ours = ops.Add()(theirs, [[3, 4]])
    assert isinstance(ours, ops.Tensor)
    wgpu_ops.LpNormalization(p=1)(ours, out=theirs)
    assert ops.Add(scale=6)(theirs, theirs).tolist() == [pytest.approx([3, 4])]
    assert ops.Add().plan(theirs.spec, theirs.spec, device=wgpu_ops.DeviceInfo()).variant == "only"
    theirs.destroy()
    with pytest.raises(ops.ArgumentError, match="destroyed"):
        ops.Reverse()(theirs)


def test_ops_and_tensors_work_in_spawned_workers(run_program):
    run_program("""
        import multiprocessing
        if __name__ == "__main__":
            x = ops.tensor([1, 2], "float16")
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                y = pool.apply(ops.Add(scale=2), (x, x))
            assert (y.dtype, y.tolist()) == ("float16", [3, 6])
    """)


def test_numpy_is_never_imported_and_import_makes_no_device(run_program):
    run_program("""
        import sys, wgpu
        assert wgpu.diagnostics.object_counts.get_dict()["Device"]["count"] == 0
        assert ops.Add()(ops.tensor([1], "float16"), [2]).tolist() == [3]
        assert ops.default_device().gpu is wgpu.get_default_device()
        class Pixels:
            __array_interface__ = {"shape": (2,), "typestr": "|u1", "data": b"12"}
        assert ops.record(lambda: ops.ToFloat()(Pixels()))().tolist() == [49, 50]
        assert "numpy" not in sys.modules
    """)


def test_a_default_device_that_exists_already_serves(run_program):
    run_program("""
        import wgpu
        gpu = wgpu.get_default_device()
        import PACKAGE as ops
        assert ops.Add()([1], [2]).device.gpu is gpu
    """)


@pytest.mark.skipif(not importlib.util.find_spec("pygfx"), reason="pygfx is not installed")
@pytest.mark.parametrize("imports", ["pygfx, PACKAGE as ops", "PACKAGE as ops, pygfx"])
def test_pygfx_in_either_import_order(run_program, imports):
    run_program(f"""
        import {imports}
        from rendercanvas.offscreen import RenderCanvas
        renderer = pygfx.WgpuRenderer(RenderCanvas(size=(8, 8)))
        y = ops.Add()(ops.tensor([1], "float16"), [2])
        renderer.render(pygfx.Scene(), pygfx.NDCCamera())
        assert y.device.gpu is renderer.device
        assert y.tolist() == [3]
    """)


def test_the_environment_chooses_the_adapter_and_software_is_logged(ops, run_program):
    code = """
        try:
            print(ops.default_device())
        except ops.DeviceError as error:
            print(error)
    """
    adapter = ops.default_device().gpu.adapter
    done = run_program(code, WGPUPY_WGPU_ADAPTER_NAME=adapter.summary)
    assert adapter.summary in done.stdout
    assert ("software adapter" in done.stderr) == (adapter.info["adapter_type"] == "CPU")
    assert "'Voodoo' not found" in run_program(code, WGPUPY_WGPU_ADAPTER_NAME="Voodoo").stdout
