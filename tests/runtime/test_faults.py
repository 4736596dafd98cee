"""Mistakes on which plain wgpu aborts, hangs or loses queued work. Each runs in its own process."""

import os
import sys
import textwrap

import pytest

PRELUDE = """
import contextlib, re

@contextlib.contextmanager
def raises(kind, pattern):
    try:
        yield
    except kind as error:
        assert re.search(pattern, str(error)), error
    else:
        raise AssertionError("nothing was raised")

add = ops.Add()
"""


@pytest.fixture
def survive(run_program):
    """Runs code between the queueing of a call and the reading of its result."""

    def run(code):
        before = "x = ops.tensor([1.0, 2.0])\nqueued = add(x, x)\n"
        after = "assert queued.tolist() == [2, 4]\nassert add(queued, queued).tolist() == [4, 8]\n"
        return run_program(PRELUDE + before + textwrap.dedent(code) + after)

    return run


def test_empty_tensors(survive):
    survive("""
        nothing = ops.empty((4, 0))
        assert ops.Reverse()(nothing, out=nothing).tolist() == [[]] * 4
        assert ops.Length()(nothing).shape == (1,)
        assert ops.wrap(nothing.gpu_buffer().buffer, (0,)).tolist() == []
    """)


def test_destroyed_tensors(survive):
    survive("""
        add(x, x)
        x.destroy()
        x.destroy()
        ops.empty_pool()
        with raises(ops.ArgumentError, "other has been destroyed"):
            add(queued, x)
        with raises(ops.ArgumentError, "out for y has been destroyed"):
            add(queued, queued, out=x)
        for use in (x.tolist, x.gpu_buffer, lambda: x.reshape(2, 1), lambda: ops.tensor(x)):
            with raises(ops.ArgumentError, "destroyed"):
                use()
    """)


def test_buffers_that_their_holder_destroys(survive):
    survive("""
        recording = ops.record(lambda y: add(y, x), queued)
        recording(queued)
        buffer = x.gpu_buffer().buffer
        wrapped = ops.wrap(buffer, (2,))
        results = [add(x, x), add(wrapped, wrapped), recording(wrapped)]
        buffer.destroy()
        assert [y.tolist() for y in results] == [[2, 4]] * 3
        for use in (
            x.tolist,
            wrapped.tolist,
            lambda: add(x, x),
            lambda: add(queued, queued, out=wrapped),
            lambda: recording(queued),
            lambda: ops.wrap(buffer, (2,)),
        ):
            with raises(ops.ArgumentError, "buffer of .* has been destroyed"):
                use()
    """)


@pytest.mark.parametrize("with_work_pending", [True, False])
def test_a_device_that_its_holder_destroys(survive, with_work_pending):
    survive(f"""
        device = ops.Device.open()
        y = ops.tensor([1.0], device=device)
        upload = lambda size: ops.tensor(bytes(size), "int32", device=device)
        upload(2**23)
        y = add(y, y)
        if not {with_work_pending}:
            device.synchronize()
        device.gpu.destroy()
        for use in (lambda: upload(2**23), lambda: upload(4), y.tolist, device.synchronize):
            with raises(ops.DeviceError, "device"):
                use()
    """)


def test_a_destroyed_device_leaves_the_others_alone(survive):
    survive("""
        y = ops.tensor([1.0], device=ops.Device.open(without=["timestamp-query"]))
        y = add(y, y)
        y.device.gpu.destroy()
        z = ops.tensor([1.0], device=ops.Device.open())
        with ops.profile() as profile:
            add(x, x)
            add(z, z).tolist()
            z.device.gpu.destroy()
        assert len(profile.passes) == 1
        ops.empty_pool()
        with raises(ops.DeviceError, "device"):
            y.tolist()
    """)


@pytest.mark.parametrize("moment", ["SubmitForIndex", "MapAsync", "Poll"])
def test_a_device_destroyed_during_a_read(survive, moment):
    survive(f"""
        y = ops.tensor([1.0], device=ops.Device.open())
        y = add(y, y)
        calls = y.device._engine.queue.driver._checked
        (name,) = [name for name in vars(calls) if name.endswith("{moment}")]
        call = getattr(calls, name)
        setattr(calls, name, lambda *arguments: (call(*arguments), y.device.gpu.destroy()))
        with raises(ops.DeviceError, "device"):
            y.tolist()
        setattr(calls, name, call)
    """)


def test_a_batch_that_wgpu_refuses_is_not_submitted(survive):
    survive("""
        import wgpu
        driver = x.device._engine.queue.driver
        small, other = (x.device.gpu.create_buffer(size=4, usage="COPY_SRC") for _ in range(2))
        with raises(wgpu.GPUValidationError, ""):
            driver.submit([], [(small, 0, other, 0, 8)])
        with raises(wgpu.GPUValidationError, ""):
            driver.map(small, wgpu.MapMode.READ, 0, 4)
    """)


def test_one_tensor_as_input_and_out(survive):
    survive("""
        assert add(x, x, out=x).tolist() == [2, 4]
    """)


def test_tensors_of_another_device(survive):
    survive("""
        y = ops.tensor([1.0, 2.0], device=ops.Device.open())
        with raises(ops.ArgumentError, "other is on another device than x"):
            add(x, y)
        with raises(ops.ArgumentError, "y is on another device"):
            add(x, x, out=y)
        with raises(ops.ArgumentError, "belongs to another device"):
            ops.wrap(y.gpu_buffer().buffer, (2,))
        assert add(x, ops.tensor(y, device=x.device)).tolist() == [2, 4]
    """)


def test_past_the_binding_limit(survive):
    survive("""
        small = ops.Device.open(limits=ops.Limits(max_storage_buffer_binding_size=4096))
        ids = ops.tensor([0] * 1024, device=small)
        for use in (
            lambda: ops.empty((1025,), device=small),
            lambda: ops.tensor(bytes(4100), "float32", device=small),
            lambda: ops.Histogram(bins=1025)(ids),
        ):
            with raises(ops.Error, "binding limit of 4,?096"):
                use()
    """)


def test_limits_below_the_defaults(survive):
    survive("""
        device = ops.Device.open(limits=ops.Limits(max_compute_workgroups_per_dimension=16))
        y = add(ops.tensor([1.0], device=device), [1])
        data = bytes(range(251)) * 4096
        assert ops.tensor(ops.tensor(data, "int32", device=device)).tobytes() == data
        with raises(ops.DeviceError, "16 workgroups"):
            ops.empty((2**20,), device=device)
        assert y.tolist() == [2]

        sizes = dict.fromkeys(["max_buffer_size", "max_storage_buffer_binding_size"], 5 * 2**20)
        device = ops.Device.open(limits=ops.Limits(**sizes))
        assert ops.tensor(data * 5, "int32", device=device).tobytes() == data * 5
    """)


def test_out_of_memory(survive):
    survive("""
        import wgpu
        device = ops.default_device()
        create = device.gpu.create_buffer

        def used():
            return wgpu.diagnostics.object_counts.get_dict()["Buffer"]["resource_mem"]

        def create_within_budget(*, size, **options):
            if used() + size > 10.5 * 2**20:
                raise wgpu.GPUValidationError("Not enough memory left.")
            return create(size=size, **options)

        device.gpu.create_buffer = create_within_budget
        [ops.empty((2**18,)) for _ in range(10)]
        large = ops.empty((2**21,))  # Fits only if the pool is emptied.
        with raises(ops.DeviceError, "out of GPU memory: cannot allocate 8,388,608 bytes"):
            add(large, large)
    """)


def test_float16_without_the_feature(survive):
    survive("""
        y = ops.tensor([1], "float16", device=ops.Device.open(without=["shader-f16"]))
        for use in (lambda: add(y, y), lambda: ops.Identity()(y)):
            with raises(ops.Error, "shader-f16"):
                use()
        assert y.tolist() == [1]
    """)


def test_shaders_that_the_device_refuses(survive):
    survive("""
        for _ in range(2):
            with raises(ops.DeviceError, "refused the shader"):
                ops.Faulty(variant="misspelt")(x)
            with raises(ops.PlanError, "refused to run"):
                ops.Length()(x)  # Smaller than one vec4.
    """)


@pytest.mark.skipif(sys.platform != "linux", reason="hides the drivers as only Linux allows")
def test_no_adapter(run_program, tmp_path):
    code = """
        for use in (lambda: add([1], [2]), ops.Device.open, lambda: ops.Device.open("any")):
            with raises(ops.DeviceError, "no GPU adapter.*mesa-vulkan-drivers"):
                use()
        spec = ops.TensorSpec((2,), "float16")
        assert add.plan(spec, [1, 2]).variant == "only"
        assert "only" in str(add.explain(spec, spec))
        assert ops.memory_stats().buffers == 0
    """
    names = ("VK_DRIVER_FILES", "VK_ICD_FILENAMES", "__EGL_VENDOR_LIBRARY_FILENAMES")
    nowhere = dict.fromkeys(names, str(tmp_path / "absent.json"))
    done = run_program(PRELUDE + textwrap.dedent(code), **nowhere)
    assert done.stderr.count("assume a device with WebGPU's default limits, shader-f16") == 1


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_use_after_fork(survive):
    survive("""
        import gc, os, signal
        spare = ops.tensor([1.0], device=ops.Device.open())
        if (child := os.fork()) == 0:
            signal.alarm(20)  # A child that hangs must not outlive the test.
            for use in (
                lambda: add(x, x),
                lambda: add([1], [2]),
                queued.tolist,
                ops.Device.open,
                ops.empty_pool,
                x.device.synchronize,
            ):
                with raises(ops.DeviceError, "spawn"):
                    use()
            del spare
            gc.collect()
            os._exit(0)
        assert os.waitpid(child, 0)[1] == 0
    """)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_fork_before_any_device(run_program):
    run_program("""
        import os
        if (child := os.fork()) == 0:
            os._exit(ops.Add()([1], [2]).tolist() != [3])
        assert os.waitpid(child, 0)[1] == 0
    """)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_fork_after_the_only_device_is_gone(run_program):
    code = """
        import gc, os, signal
        ops.Device.open()
        gc.collect()
        if (child := os.fork()) == 0:
            signal.alarm(20)
            with raises(ops.DeviceError, "spawn"):
                add([1], [2]).tolist()
            os._exit(0)
        assert os.waitpid(child, 0)[1] == 0
    """
    run_program(PRELUDE + textwrap.dedent(code))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_tensor_sent_to_a_forked_pool(survive):
    survive("""
        import multiprocessing, numpy

        def double(y):
            return add(y, y)

        def echo(y):
            return repr(y), y

        with multiprocessing.get_context("fork").Pool(1) as pool:
            for use in (double, ops.Tensor.tolist, numpy.asarray, ops.tensor):
                with raises(ops.DeviceError, "spawn"):
                    pool.apply_async(use, [x]).get(20)
            text, y = pool.apply_async(echo, [x]).get(20)
        assert "spawn" in text and y.tolist() == [1, 2]
    """)


@pytest.mark.skipif(sys.platform == "win32", reason="needs interval timers")
@pytest.mark.parametrize(
    "handler",
    ["lambda *_: signal.raise_signal(signal.SIGINT)", "signal.default_int_handler"],
    ids=["ctrl_c", "timeout"],
)
def test_an_interrupt_at_any_moment(survive, handler):
    survive(f"""
        import random, signal

        signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
        signal.signal(signal.SIGALRM, {handler})
        random.seed(0)
        accumulate, one = ops.Accumulate(), ops.tensor([1.0])
        total = ops.tensor([0.0])
        for round in range(300):
            start, done = total.tolist()[0], 0
            try:
                signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-5, 4e-3))
                while True:
                    accumulate(total, add(one, one, shift=-1) if round % 2 else [1])
                    done += 1
                    assert done < 100_000, "Ctrl-C was swallowed"
                    if round % 3 == 0:
                        assert total.tolist() == [start + done]
            except KeyboardInterrupt:
                # The interrupted call has run wholly or not at all, and each earlier one once.
                assert total.tolist()[0] - start in (done, done + 1)
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    """)


@pytest.mark.skipif(sys.platform == "win32", reason="needs interval timers")
def test_ctrl_c_leaves_no_recording_or_profile_running(survive):
    survive("""
        import random, signal, sys
        profiling = sys.modules[ops.profile.__module__]

        def profile_nothing():
            with ops.profile():
                pass

        uses = [lambda: ops.record(lambda: None), profile_nothing]
        for use in uses:
            use()  # Python itself swallows an interrupt in some parts of an import.
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        random.seed(0)
        for use in uses * 2000:
            with contextlib.suppress(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-5, 2e-4))
                for _ in range(10_000):
                    use()
            assert not profiling.listeners
    """)


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGALRM")
def test_signals_wait_for_a_submit_and_none_is_lost(survive):
    survive("""
        import signal

        events, driver = [], x.device._engine.queue.driver

        def handler(number, frame):
            events.append(number)
            raise TimeoutError

        def submit(*work):
            del driver.submit
            signal.raise_signal(signal.SIGALRM)
            signal.raise_signal(signal.SIGINT)
            driver.submit(*work)
            events.append(0)

        signal.signal(signal.SIGALRM, handler)
        signal.signal(signal.SIGINT, handler)
        driver.submit = submit
        with raises(TimeoutError, ""):
            queued.tolist()
        assert events[0] == 0 and set(events[1:]) == {signal.SIGALRM, signal.SIGINT}
        assert signal.getsignal(signal.SIGALRM) is signal.getsignal(signal.SIGINT) is handler
    """)


def test_exit_with_work_pending_and_running(run_program):
    run_program("""
        import threading

        x = ops.empty((2**20,))
        started = threading.Event()

        def work(y):
            while True:
                y = ops.Add()(y, y)
                started.set()

        for _ in range(200):
            x = ops.Reverse()(x)
        threading.Thread(target=work, args=(ops.empty((8,)),), daemon=True).start()
        started.wait()
    """)
