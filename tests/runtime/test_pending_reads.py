"""Reads that are started now and waited for later."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

BAD_BIN = "x holds 9"


def test_each_gives_the_values_of_its_moment_in_any_order(ops):
    one, total = ops.tensor([1.0]), ops.tensor([0.0])
    reads = []
    for _ in range(8):
        ops.Accumulate()(total, one)
        reads.append(total.start_read())
    total.destroy()
    assert [read.item() for read in reversed(reads)] == [8, 7, 6, 5, 4, 3, 2, 1]
    assert reads[2].tolist() == [3]


@pytest.mark.parametrize("dtype", ["float16", "int16", "uint8", "bool", "int64"])
@pytest.mark.parametrize("shape", [(), (0, 2), (1, 3), (70_001,)])
def test_it_has_a_tensors_forms(ops, dtype, shape):
    values = (np.arange(np.prod(shape, dtype=int)) % 5).astype(dtype).reshape(shape)
    read = ops.tensor(values, dtype).start_read()
    np.testing.assert_array_equal(read.numpy(), values, strict=True)
    assert (read.tolist(), read.tobytes()) == (values.tolist(), values.tobytes())


def test_a_wrapped_buffer_may_be_destroyed_meanwhile(ops):
    gpu = ops.default_device().gpu
    buffer = gpu.create_buffer_with_data(data=np.float32([1, 2]), usage="STORAGE")
    wrapped = ops.wrap(buffer, (2,))
    read = wrapped.start_read()
    buffer.destroy()
    assert read.tolist() == [1, 2]
    with pytest.raises(ops.ArgumentError, match="destroyed"):
        wrapped.start_read()


def test_later_work_is_submitted_but_not_waited_for(ops, fresh_device, monkeypatch):
    queue, awaited = fresh_device._engine.queue, []
    calls, x = queue.driver._checked, ops.tensor([1.0], device=fresh_device)
    poll = calls.wgpuDevicePoll

    def watched(device, sleeps, until):
        if until:  # Not the wait for a page of uploads.
            awaited.append(until[0])
        return poll(device, sleeps, until)

    read, index = x.start_read(), queue._driver_index
    ops.Accumulate()(x, ops.Add()(x, x))
    monkeypatch.setattr(calls, "wgpuDevicePoll", watched)
    assert read.item() == 1
    assert not queue.pending and queue._driver_index > index and set(awaited) <= {index}


def test_a_loop_that_stays_ahead_submits_once_a_step_and_never_drains(
    ops, fresh_device, monkeypatch
):
    one, total = (ops.tensor([n], device=fresh_device) for n in (1.0, 0.0))
    step = ops.record(lambda: [ops.Accumulate()(total, one) for _ in range(150)] and None)
    step()
    read, queue = total.start_read(), fresh_device._engine.queue
    monkeypatch.setattr(queue.driver, "wait", pytest.fail)
    before = queue._submits
    for done in range(2, 72):
        step()
        read, earlier = total.start_read(), read
        assert earlier.item() == 150 * done
    assert queue._submits == before + 70


def test_it_raises_once_what_the_gpu_found_before_it(ops, fresh_device):
    good, bad = (ops.tensor([n], device=fresh_device) for n in (1, 9))
    early = ops.Histogram()(good).start_read()
    late = ops.Histogram()(bad).start_read()
    assert early.tolist() == [0, 1, 0, 0]
    with pytest.raises(ops.ArgumentError, match=BAD_BIN):
        late.tolist()
    assert good.tolist() == [1]


@pytest.mark.parametrize("starts_first", [False, True])
def test_another_threads_read_hides_no_fault(ops, fresh_device, starts_first):
    counts = ops.Histogram()(ops.tensor([9], device=fresh_device))
    read = counts.start_read() if starts_first else None
    with ThreadPoolExecutor(1) as pool, pytest.raises(ops.ArgumentError, match=BAD_BIN):
        pool.submit(counts.tolist).result()
    with pytest.raises(ops.ArgumentError, match=BAD_BIN):
        (read or counts.start_read()).tolist()


def test_it_is_refused_in_a_recording(ops):
    x = ops.tensor([1.0])
    for function in (x.start_read, x.start_read().tolist):
        with pytest.raises(ops.ArgumentError, match="while recording"):
            ops.record(function)


def test_it_works_in_a_profile(ops):
    with ops.profile():
        assert ops.Add()([1.0], [2.0]).start_read().tolist() == [3]


def test_a_destroyed_device_is_an_error(ops, fresh_device):
    read = ops.tensor([1.0], device=fresh_device).start_read()
    fresh_device.gpu.destroy()
    with pytest.raises(ops.DeviceError, match="destroyed"):
        read.tolist()
