import dataclasses
import sys
import threading

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st


@pytest.fixture
def graph(ops):
    return ops.Graph()


@pytest.fixture
def x(ops, graph):
    return graph.input(ops.TensorSpec((2,)), "x")


def test_building_runs_nothing(ops, fresh_device, submits):
    graph = ops.Graph(fresh_device)
    x = graph.input(ops.TensorSpec((2,)))
    y = graph.call(ops.Reverse(), graph.call(ops.Add(scale=10), x, other=[1, 2]))
    assert (y.shape, y.dtype, graph.schedule(y).dispatches) == ((2,), "float32", 3)
    assert not submits and not any(ops.memory_stats(fresh_device))
    run = graph.compile(y)
    results = [run([1, 2]), run(ops.tensor([3.0, 4.0], device=fresh_device))]
    assert [each.tolist() for each in results] == [[22, 11], [24, 13]]


def test_a_schedule_needs_no_device(ops):
    graph = ops.Graph(ops.DeviceInfo())
    y = x = graph.input(ops.TensorSpec((1000,)))
    weight = graph.constant(np.ones(1000, "float32"))
    for _ in range(5):
        y = graph.call(ops.Reverse(), graph.call(ops.Add(), y, weight))
    graph.call(ops.Add(), x, np.zeros(1000))
    schedule = graph.schedule(y)
    assert (len(graph.nodes), len(schedule.nodes), schedule.dispatches) == (11, 10, 15)
    assert [node.plan.variant for node in schedule.nodes] == ["only"] * 10
    assert str(schedule).splitlines()[-3:] == [
        "probe.Reverse only (float32[1000]) -> float32[1000]",
        "calls: 10, dispatches: 15",
        "bytes: 4,000 constant, 8,000 intermediate, 4,000 scratch, 4,000 result",
    ]
    with pytest.raises(ops.ArgumentError, match="DeviceInfo can be scheduled, but not compiled"):
        graph.compile(y)


def test_a_schedule_tells_what_a_run_takes(ops, fresh_device):
    graph = ops.Graph(fresh_device)
    y = graph.input(ops.TensorSpec((4096,)))
    for _ in range(3):
        y = graph.call(ops.Reverse(), graph.call(ops.Add(), y, graph.empty((4096,))))
    run, x = graph.compile(y), ops.tensor(np.ones(4096), device=fresh_device)
    ops.empty_pool(fresh_device)
    with ops.profile() as profile:
        result = run(x)
    schedule, stats = run.schedule, ops.memory_stats(fresh_device)
    assert len(profile.passes) == schedule.dispatches == 12
    assert stats.pooled_bytes == schedule.intermediate_bytes + schedule.scratch_bytes
    assert stats.tensor_bytes - x.nbytes == schedule.result_bytes == result.nbytes


def test_outputs_keep_their_structure(ops, graph, x):
    @dataclasses.dataclass
    class Pair:
        first: object
        second: object

    both = graph.call(ops.Add(), x, [1, 1], outputs=["difference"])
    alone = graph.call(ops.Add(), x, x, outputs=[])
    run = graph.compile({"both": both, "more": [Pair(x, both.y.reshape(-1, 1)), alone]})
    result = run([5, 7])
    pair, alone = result["more"]
    assert [each.tolist() for each in result["both"]] == [[6, 8], [4, 6]]
    assert (pair.first.tolist(), pair.second.tolist()) == ([5, 7], [[6], [8]])
    assert (alone.y.tolist(), alone.difference) == ([10, 14], None)
    assert run.schedule.dispatches == 3


def test_only_calls_that_matter_are_kept(ops, graph, x):
    total = ops.tensor([0.0, 0.0])
    wanted = graph.call(ops.Add(), x, x)
    graph.call(ops.Accumulate(), wanted, x)
    graph.call(ops.Accumulate(), total, graph.call(ops.Reverse(), x))
    unwanted = graph.call(ops.Faulty(variant="misspelt"), wanted)
    graph.call(ops.Accumulate(), unwanted, x)
    assert [graph.nodes.index(node) for node in graph.schedule(wanted).nodes] == [0, 1, 2, 3]
    assert graph.compile(wanted)([1, 2]).tolist() == [3, 6]
    assert graph.compile()([1, 2]) is None
    assert total.tolist() == [4, 2]


def test_updates_in_place(ops, graph, x):
    cache = graph.constant([100.0, 200.0])
    before = graph.copy(cache)
    graph.call(ops.Accumulate(), cache, x)
    fresh = [graph.call(ops.Accumulate(), start, x) for start in ([10, 20], graph.empty((2,)))]
    graph.call(ops.Add(), x, x, out=x)
    first, second = graph.compile([before, *fresh]), graph.compile(cache)
    given = ops.tensor([1.0, 2.0])
    assert [y.tolist() for y in first(given)] == [[100, 200], [11, 22], [1, 2]]
    assert [y.tolist() for y in first(given)] == [[101, 202], [12, 24], [2, 4]]
    assert (given.tolist(), second([0, 0]).tolist()) == ([4, 8], [103, 206])


def test_tensors_are_held_by_reference_and_host_data_is_copied(ops, graph, x):
    weight, array = ops.tensor([1.0, 1.0]), np.ones(2, "float32")
    y = graph.call(ops.Add(), graph.call(ops.Add(), x, weight), array)
    array[:] = 1000
    run = graph.compile(y)
    ops.Identity()([10.0, 20.0], out=weight)
    weight.destroy()
    ops.tensor([99.0, 99.0])
    assert run([0, 0]).tolist() == [11, 21]


def test_a_position_in_a_buffer_needs_nothing_new(ops, fresh_device, monkeypatch):
    graph = ops.Graph(fresh_device)
    position = graph.constant([0.0])
    y = graph.call(ops.Add(scale=10), graph.input(ops.TensorSpec((1,))), position)
    graph.call(ops.Accumulate(), position, [1])
    run, x = graph.compile(y), ops.tensor([1.0], device=fresh_device)
    assert run(x).tolist() == [1]
    monkeypatch.setattr(fresh_device.gpu, "create_buffer", None)
    monkeypatch.setattr(ops._runtime.gpu.steps, "bind_group", None)
    assert [run(x).tolist() for _ in range(3)] == [[11], [21], [31]]


def test_a_scalar_binds_only_its_own_calls_again(ops, fresh_device, monkeypatch):
    graph = ops.Graph(fresh_device)
    y = graph.input(ops.TensorSpec((1,)))
    for shift in (None, None, graph.scalar("a", 1), None, graph.scalar("b", 10), None, None):
        y = graph.call(ops.Add(scale=0), y, y, shift=shift)
    run, x = graph.compile(y), ops.tensor([0.0], device=fresh_device)
    assert run(x).tolist() == [11]
    bound, bind = [], ops._runtime.gpu.steps.bind_group
    monkeypatch.setattr(
        ops._runtime.gpu.steps, "bind_group", lambda *given: (bound.append(1), bind(*given))[1]
    )
    assert [run(x, a=a).tolist() for a in (2, np.float32(2.5), 2)] == [[12], [12.5], [12]]
    assert len(bound) == 2
    results = [run(x, b=100, a=3), run(x), ops.record(lambda x: run(x, b=0), x)(x)]
    assert [each.tolist() for each in results] == [[103], [11], [1]]


def test_a_scalar_cannot_change_a_shape(ops, graph, x):
    run = graph.compile(graph.call(ops.Head(), x, length=graph.scalar("n", 1)))
    assert run([4, 5], n=1).tolist() == [4]
    with pytest.raises(
        ops.ArgumentError, match=r"length=2 would change the outputs of probe\.Head"
    ):
        run([4, 5], n=2)
    with pytest.raises(ops.ArgumentError, match="length must be"):
        run([4, 5], n=-1)


def test_a_recording_has_a_schedule_with_the_calls_of_those_inside_it(ops, graph, x):
    inner = graph.compile(graph.call(ops.Reverse(), graph.call(ops.Add(), x, [1, 2])))
    outer = ops.record(lambda x: inner(inner(ops.tensor(x))), [0.0, 0.0])
    names = [node.name for node in outer.schedule.nodes]
    assert names == ["copy", *["probe.Add", "probe.Reverse"] * 2]
    assert (outer.schedule.buffers, outer([10, 20]).tolist()) == ((8, 8), [13, 23])


def test_mistakes_are_named_and_add_nothing(ops, graph, x, fresh_device):
    add, other = ops.Add(), ops.Graph()
    foreign, destroyed = other.input(x.spec), ops.tensor([1.0])
    destroyed.destroy()
    graph.scalar("s", 0)
    for use, message in [
        (lambda: graph.input((2,)), "spec must be a TensorSpec"),
        (lambda: graph.call(ops.Add, x, x), "op must be an op of this package"),
        (lambda: graph.call(add, x, foreign), "other is a value of another graph"),
        (lambda: graph.call(add, x, x, out=foreign), "out is a value of another graph"),
        (lambda: graph.call(add, x, x.spec), "other needs data"),
        (lambda: graph.call(add, x, x, shift=other.scalar("s", 0)), "scalar of another graph"),
        (lambda: graph.call(add, x, x, shift=x), "shift must be"),
        (lambda: graph.call(add, x, x, outputs=["sum"]), "sum"),
        (lambda: graph.call(add, x, [1, 2, 3]), "sameShape|same_shape"),
        (lambda: graph.call(ops.Accumulate(), [1, 2], [1e39, 0]), "too large"),
        (lambda: graph.call(ops.Histogram(), [4]), "holds 4"),
        (lambda: graph.constant(ops.tensor([1.0], device=fresh_device)), "another device"),
        (lambda: graph.constant(destroyed), "destroyed"),
        (lambda: graph.scalar("s", 1), "no other scalar"),
        (lambda: graph.scalar("t", "1"), "t must be a number"),
        (lambda: x.reshape(3), "cannot take the shape"),
        (lambda: add(x, x), "got Value"),
        (lambda: graph.compile(foreign), "an output is a value of another graph"),
        (lambda: bool(x), "neither true nor false"),
        (lambda: graph.compile([x, other.scalar("u", 1)]), "got the scalar u"),
        (lambda: graph.compile({x}), "outputs must be values"),
        (lambda: graph.compile(frozenset([x])), "inside frozenset"),
        (lambda: graph.compile(x)([1]), r"x must be float32\[2\]"),
        (lambda: graph.compile(x)([1, 2], z=1), "scalar.*z"),
        (lambda: graph.compile(x)([1, 2], s=None), "s must be a number"),
        (lambda: ops.record(lambda: graph.compile(x)), "while recording"),
        (lambda: ops.record(lambda: None)(s=1), "takes no scalars"),
    ]:
        with pytest.raises(ops.Error, match=message):
            use()
    assert graph.nodes == ()


def test_host_inputs_of_a_run_are_checked(ops, graph):
    run = graph.compile(graph.call(ops.Histogram(), graph.input(ops.TensorSpec((2,), "int32"))))
    assert run([3, 3]).tolist() == [0, 0, 0, 2]
    with pytest.raises(ops.ArgumentError, match="input 0 of the graph holds 4"):
        run([0, 4])


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 12), st.integers(0, 5), st.integers(0, 4)), max_size=20))
def test_placement_shares_no_buffer_that_is_in_use(ops, spans):
    placement = sys.modules[ops.Schedule.__module__.replace("schedule", "placement")]
    lifetimes = [placement.Lifetime(first, first + length, size) for first, length, size in spans]
    homes, sizes = placement.place(lifetimes)
    assert all(sizes[home] >= each.nbytes for home, each in zip(homes, lifetimes, strict=True))
    busy = [
        [home for home, each in zip(homes, lifetimes, strict=True) if each.first <= t <= each.last]
        for t in range(18)
    ]
    assert all(len(set(row)) == len(row) for row in busy)
    # With equal sizes, no placement needs fewer buffers.
    alike = [each._replace(nbytes=1) for each in lifetimes]
    assert len(placement.place(alike)[1]) == max(map(len, busy))


@pytest.mark.parametrize("kind", ["graph", "record"])
def test_constants_go_with_what_uses_them(ops, fresh_device, kind):
    x, weight = (ops.tensor([n], device=fresh_device) for n in (1.0, 2.0))
    before = ops.memory_stats(fresh_device).tensor_bytes
    if kind == "graph":
        graph = ops.Graph(fresh_device)
        run = graph.compile(graph.call(ops.Add(), graph.call(ops.Add(), x, weight), [4]))
        del graph
    else:
        run = ops.record(lambda weight=weight: ops.Add()(ops.Add()(x, weight), [4]))
    del weight
    assert run().tolist() == [7]
    schedule = run.schedule
    del run
    assert ops.memory_stats(fresh_device).tensor_bytes == before // 2
    assert schedule.constant_bytes == 12


def test_graphs_share_the_plans_of_equal_calls_only(ops, fresh_device):
    def plan(size, scale=1, **options):
        graph = ops.Graph(fresh_device, **options)
        x = graph.input(ops.TensorSpec((size,)))
        y = graph.call(ops.Add(scale=scale), x, x)
        assert graph.compile(y)([1] * size).tolist() == [1 + scale] * size
        return graph.nodes[0].plan

    first = plan(2)
    assert plan(2) is first
    assert first not in (plan(3), plan(2, scale=2), plan(2, exact_sizes=True))


def test_a_graph_compiles_each_shader_once_and_off_the_callers_thread(ops, monkeypatch):
    device, threads = ops.Device.open(), []
    steps = ops._runtime.gpu.steps
    compile_one = steps.compute_pipeline

    def watched(*arguments):
        threads.append(threading.current_thread())
        return compile_one(*arguments)

    monkeypatch.setattr(steps, "compute_pipeline", watched)
    graph = ops.Graph(device)
    inputs = [graph.input(ops.TensorSpec((size,))) for size in (2, 3)]
    run = graph.compile([graph.call(ops.Reverse(), x) for x in inputs])
    assert [y.tolist() for y in run([1, 2], [1, 2, 3])] == [[2, 1], [3, 2, 1]]
    assert len(threads) == ops.memory_stats(device).pipelines == 2
    if device.info.adapter_info.backend != "opengl":
        assert threading.current_thread() not in threads


def test_a_graph_compiles_in_an_exit_handler(run_program):
    done = run_program("""
        import atexit

        graph = ops.Graph()
        y = graph.call(ops.Reverse(), graph.input(ops.TensorSpec((2,))))
        atexit.register(lambda: print(graph.compile(y)([1, 2]).tolist()))
    """)
    assert done.stdout == "[2.0, 1.0]\n"
