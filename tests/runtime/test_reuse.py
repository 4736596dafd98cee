"""What makes a call cheap: batching, the pool and the caches, and that each stays bounded."""

import gc
import weakref

import numpy as np
import pytest
import wgpu


def test_calls_share_a_submit_until_enough_has_gathered(ops, fresh_device, submits):
    add, one = ops.Add(), ops.tensor([1.0], device=fresh_device)
    x = add(one, one)
    fresh_device.synchronize()
    submits.clear()
    counts = []
    for _ in range(999):
        x = add(x, one)
        counts.append(len(submits))
    batches = [counts.count(number) for number in range(5)]
    assert batches == [15, 32, 64, 128, 128]
    assert x.tolist() == [1001]


def test_a_warm_call_creates_nothing(ops, fresh_device, monkeypatch):
    def chain(x):
        for _ in range(10):
            x = ops.Reverse()(ops.Add(scale=0)(x, x))
        return x.tolist()

    x = ops.tensor([1.0, 2.0], device=fresh_device)
    for _ in range(3):
        chain(x)
    monkeypatch.setattr(fresh_device.gpu, "create_buffer", None)
    for name in ("bind_group", "compute_pipeline"):
        monkeypatch.setattr(ops._runtime.gpu.steps, name, None)
    assert chain(x) == [1, 2]


def test_a_new_size_compiles_no_shader(ops, fresh_device):
    for count in range(1, 20):
        ops.Reverse()(ops.tensor([0.0] * count, device=fresh_device))
    assert ops.memory_stats(fresh_device).pipelines == 2


def test_an_upload_does_not_overtake_the_last_reader_of_its_buffer(ops, fresh_device):
    for count in (4, 2**20):
        x = ops.tensor(np.ones(count, "float32"), device=fresh_device)
        y = ops.Add()(x, x)
        x.destroy()
        ops.tensor(np.zeros(count, "float32"), device=fresh_device)
        assert (np.asarray(y) == 2).all()


def test_empty_shows_nothing_of_an_earlier_tensor(ops, fresh_device):
    ops.tensor([7.0] * 5000, device=fresh_device)
    assert ops.empty((5000,), device=fresh_device).tolist() == [0] * 5000
    assert ops.memory_stats(fresh_device).buffers == 1


def test_the_pool_is_bounded_and_can_be_emptied(ops, fresh_device):
    fresh_device.pool_limit = 2**20
    tensors = [ops.empty((2**16,), device=fresh_device) for _ in range(16)]
    assert ops.memory_stats(fresh_device)[:2] == (2**22, 0)
    kept = ops.Add()(tensors[0], [1] * 2**16)
    del tensors
    assert ops.memory_stats(fresh_device)[:2] == (2**18, 2**20)
    ops.empty_pool(fresh_device)
    assert ops.memory_stats(fresh_device)[:4] == (2**18, 0, 0, 1)
    assert np.asarray(kept).all()


def test_freed_buffers_are_not_kept_alive_by_bind_groups(ops, fresh_device):
    def bind_groups():
        gc.collect()
        return wgpu.diagnostics.object_counts.get_dict()["BindGroup"]["count"]

    before = bind_groups()
    x = ops.tensor([1.0], device=fresh_device)
    ops.record(lambda x: ops.Reverse()(ops.Reverse()(ops.Reverse()(x))), x)(x)
    assert bind_groups() > before
    del x
    ops.empty_pool(fresh_device)
    assert bind_groups() == before


def test_a_tensor_in_a_reference_cycle_returns_to_the_pool(ops, fresh_device):
    cycle = [ops.empty((64,), device=fresh_device)]
    cycle.append(cycle)
    del cycle
    gc.collect()
    assert ops.memory_stats(fresh_device)[:2] == (0, 256)


@pytest.mark.parametrize("pool_limit", [0, 2**30])
def test_results_are_right_while_every_cache_overflows(ops, fresh_device, pool_limit):
    engine = fresh_device._engine
    caches = [engine.programs, engine.bound, engine.compiler.pipelines]
    for cache in caches:
        cache.capacity = 2
    fresh_device.pool_limit = pool_limit
    x = ops.tensor([1.0, 2.0], device=fresh_device)
    results = [ops.Reverse()(ops.Add(scale=n % 5)(x, x)) for n in range(15)]
    assert [y.tolist() for y in results] == [[2 + 2 * (n % 5), 1 + n % 5] for n in range(15)]
    assert all(len(cache) <= 2 for cache in caches)


def test_a_long_replay_starts_an_idle_gpu_early(ops, fresh_device, submits):
    def count_up(x):
        for _ in range(100):
            x = ops.Add()(x, one)
        return x

    one = ops.tensor([1.0], device=fresh_device)
    recording = ops.record(count_up, one)
    recording(one).tolist()
    submits.clear()
    y = recording(one)
    assert len(submits) == 3  # 16, 32 and the other 52
    assert y.tolist() == [101]


@pytest.mark.parametrize("spin_seconds", [0, 1e-5, 60])
def test_every_way_to_wait(ops, fresh_device, spin_seconds):
    fresh_device._engine.queue.driver.spin_seconds = spin_seconds
    values = np.arange(2**20, dtype="float32")
    x = ops.tensor(values, device=fresh_device)
    for _ in range(5):
        x, values = ops.Add()(x, x), 2 * values
        np.testing.assert_array_equal(np.asarray(x), values)
        fresh_device.synchronize()


def test_every_submit_counts_towards_a_wait(ops, fresh_device, submits, monkeypatch):
    one = ops.tensor([1.0], device=fresh_device)
    recording = ops.record(lambda: [ops.Add()(one, one) for _ in range(100)][-1])
    recording().tolist()
    driver, ahead = fresh_device._engine.queue.driver, []
    wait = driver.wait
    monkeypatch.setattr(driver, "wait", lambda: (ahead.append(len(submits)), wait()))
    submits.clear()
    while not ahead:
        recording()
    assert ahead == [64 + 1]  # The wait is a submit too.


def test_a_dropped_device_needs_no_garbage_collection(ops):
    gc.disable()
    try:
        x = ops.tensor([1.0], device=ops.Device.open())
        engine = weakref.ref(x.device._engine)
        assert x.tolist() == [1]
        del x
        assert engine() is None
    finally:
        gc.enable()


def test_a_device_dropped_inside_a_profile_is_timed(ops):
    with ops.profile() as profile:
        ops.Reverse()(ops.tensor([1.0], device=ops.Device.open())).tolist()
        gc.collect()
    assert [each.name for each in profile.passes] == ["reverse", "store"]


@pytest.mark.parametrize("size", [0, 3, 1022, 1024, 1025, 2048])
def test_a_second_buffer_is_read_with_the_first(ops, fresh_device, submits, size):
    values = np.arange(size, dtype="int32")
    x, word = (ops.tensor(data, device=fresh_device) for data in (values, [7, 8]))
    transfers, into, beside = fresh_device._engine.transfers, bytearray(4 * size), bytearray(8)
    transfers._largest = 4096
    submits.clear()
    rider = word._lease.block.buffer, memoryview(beside)
    transfers.read(x._lease.block.buffer, memoryview(into), rider)
    assert (into, beside) == (values.tobytes(), np.int32([7, 8]).tobytes())
    assert len(submits) == -(-(4 * size + 8) // 4096)


def test_small_uploads_keep_their_order_in_a_few_pages(ops, fresh_device):
    sizes = [1, 3, 2**14 + 1, 2**16, 2**16 + 1, 5] * 4
    kept = []
    for index, size in enumerate(sizes):
        # Dropped at once, so the next upload goes to the same block.
        ops.tensor(np.full(size, -1, "float32"), device=fresh_device)
        x = ops.tensor(np.full(size, index, "float32"), device=fresh_device)
        kept.append(ops.Add()(x, x) if index % 5 == 0 else x)
    for index, (x, size) in enumerate(zip(kept, sizes, strict=True)):
        np.testing.assert_array_equal(x, np.full(size, index * (2 if index % 5 == 0 else 1)))
    # Four pages, and 512 KiB for each direction.
    assert ops.memory_stats(fresh_device).staging_bytes == 2 * 2**20
    ops.empty_pool(fresh_device)
    assert ops.memory_stats(fresh_device).staging_bytes == 0
