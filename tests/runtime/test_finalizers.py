"""Finalizers run at odd moments. They get right values or our errors, and never hang."""

import gc

import numpy as np
import pytest
from wgpu.backends.wgpu_native._poller import PollThread


class Cycle:
    """Garbage whose finalizer passes `held` to `action`, and appends the outcome to a list."""

    def __init__(self, held, action, outcomes):
        self.held, self.action, self.outcomes, self.me = held, action, outcomes, self

    def __del__(self):
        try:
            self.outcomes.append(self.action(self.held))
        except Exception as error:
            self.outcomes.append(error)


def finalized(make, action):
    outcomes = []
    cycle = Cycle(make(), action, outcomes)
    del cycle
    gc.collect()
    (outcome,) = outcomes
    return outcome


@pytest.mark.parametrize("rival", ["upload", "call", "empty_pool"])
def test_a_finalizer_in_a_cycle_reads_the_right_values(ops, fresh_device, rival):
    seven = ops.tensor([7.0, 7.0], device=fresh_device)
    rivals = {
        "upload": lambda: ops.tensor([7.0, 8.0], device=fresh_device),
        "call": lambda: ops.Add()(seven, seven),
        "empty_pool": lambda: ops.empty_pool(fresh_device),
    }

    def read(x):
        rivals[rival]()
        return x.tolist(), ops.Add()(x, x).tolist()

    outcome = finalized(lambda: ops.tensor([1.0, 2.0], device=fresh_device), read)
    assert outcome == ([1, 2], [2, 4])


def test_a_tensor_that_a_finalizer_keeps_stays_right(ops, fresh_device):
    kept = finalized(lambda: ops.tensor([1.0, 2.0], device=fresh_device), lambda x: x.reshape(2, 1))
    others = [ops.tensor([7.0, 8.0], device=fresh_device) for _ in range(3)]
    assert kept.tolist() == [[1], [2]]
    assert ops.memory_stats(fresh_device).buffers == len(others)


def test_a_buffer_that_a_finalizer_hands_out_is_not_reused(ops, fresh_device):
    binding = finalized(lambda: ops.tensor([1.0], device=fresh_device), ops.Tensor.gpu_buffer)
    ops.tensor([7.0], device=fresh_device)
    assert ops.wrap(binding.buffer, (1,), device=fresh_device).tolist() == [1]


def test_a_recording_in_a_cycle_keeps_its_weights(ops, fresh_device):
    def make():
        weight = ops.tensor([10.0], device=fresh_device)
        return ops.record(lambda x: ops.Add()(x, weight), weight)

    assert finalized(make, lambda replay: [replay([n]).tolist() for n in (1, 2)]) == [[11], [12]]


def test_a_large_array_in_a_cycle_keeps_its_memory(ops):
    ones, zeros = ops.tensor(np.ones(2**20)), ops.empty((2**20,))
    outcome = finalized(lambda: np.asarray(ones), lambda a: (np.asarray(zeros).sum(), a.min()))
    assert outcome == (0, 1)


def test_a_device_or_shared_buffer_in_the_same_cycle(ops, fresh_device):
    def shared():
        buffer = fresh_device.gpu.create_buffer(size=4, usage="STORAGE")
        return ops.wrap(buffer, (1,), device=fresh_device)

    for make in (shared, lambda: ops.tensor([1.0], device=ops.Device.open())):
        # Kept by the finalizer, so that wgpu's own finalizers have surely run.
        x = finalized(make, lambda x: x)
        for use in (ops.Tensor.tolist, lambda x: ops.Add()(x, x).tolist()):
            with pytest.raises(ops.Error, match="garbage-collected"):
                use(x)


def test_a_finalizer_that_interrupts_a_submit_spoils_nothing(ops, fresh_device, monkeypatch):
    one, total = (ops.tensor([n], device=fresh_device) for n in (1.0, 0.0))
    driver, outcomes = fresh_device._engine.queue.driver, []
    submit = driver.submit

    def interrupted(*work):
        monkeypatch.undo()
        outcomes.append(finalized(lambda: total, ops.Tensor.tolist))
        outcomes.append(finalized(lambda: total, lambda x: ops.Accumulate()(x, one)))
        submit(*work)

    ops.Accumulate()(total, one)
    monkeypatch.setattr(driver, "submit", interrupted)
    assert total.tolist() == [1]
    assert [type(outcome) for outcome in outcomes] == [ops.DeviceError] * 2


def test_a_finalizer_in_the_thread_that_waits_depend_on(ops, fresh_device):
    x, outcomes = ops.tensor([1.0], device=fresh_device), []
    thread = PollThread(None)
    thread.run = lambda: outcomes.append(finalized(lambda: x, ops.Tensor.tolist))
    thread.start()
    thread.join()
    assert [type(outcome) for outcome in outcomes] == [ops.DeviceError]


@pytest.mark.parametrize("lock_is_held", [False, True])
def test_use_while_the_interpreter_shuts_down(run_program, lock_is_held):
    done = run_program(f"""
        import atexit, threading, numpy

        x, add = ops.tensor([1.0]), ops.Add()
        add(x, x)

        def batches():
            try:
                yield
            finally:
                for use in (
                    x.tolist,
                    lambda: numpy.asarray(x),
                    x.device.synchronize,
                    lambda: add(x, x),
                    lambda: add([1], [2]),
                    ops.Device.open,
                    ops.memory_stats,
                    ops.profile().__enter__,
                ):
                    try:
                        use()
                    except ops.DeviceError as error:
                        print("shuts down" in str(error), flush=True)

        def hold_the_lock():
            # Never released, like the lock of a daemon thread that was frozen in a call.
            thread = threading.Thread(target=x.device._engine.lock.acquire)
            thread.start()
            thread.join()

        if {lock_is_held}:
            atexit.register(hold_the_lock)
        atexit.register(lambda: print(x.tolist()))
        suspended = batches()
        next(suspended)
    """)
    assert done.stdout.split() == ["[1.0]"] + ["True"] * 8
