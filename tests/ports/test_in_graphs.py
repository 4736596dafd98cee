"""Each kind of port, in a graph."""

import numpy as np
import pytest


def test_host_inputs_tell_calls_apart(ops):
    graph = ops.Graph()
    x = graph.input(ops.TensorSpec((1,)))
    shapes = [[2], np.array([3]), (2, 1)]
    run = graph.compile([graph.call(ops.Repeat(), x, shape) for shape in shapes])
    assert [y.tolist() for y in run([7])] == [[7, 7], [7, 7, 7], [[7], [7]]]
    with pytest.raises(ops.ArgumentError, match="host"):
        graph.call(ops.Repeat(), x, graph.input(ops.TensorSpec((1,), "int32")))


def test_variadic_ports_take_and_give_lists(ops):
    graph = ops.Graph()
    x = graph.input(ops.TensorSpec((10,)))
    parts = graph.call(ops.Split(), x, [1] * 10)
    tail = [np.float32([-1]), ops.tensor([-2.0])]
    joined = graph.call(ops.Concat(), [*parts[::-1], *tail])
    halves = [graph.empty((6,)), ops.empty((6,))]
    graph.call(ops.Split(), joined, [6, 6], out=halves)
    assert graph.compile(halves[0])(np.arange(10, dtype="float32")).tolist() == [9, 8, 7, 6, 5, 4]
    assert halves[1].tolist() == [3, 2, 1, 0, -1, -2]


def test_what_the_gpu_finds_raises_at_the_next_read(ops):
    graph = ops.Graph()
    at = graph.input(ops.TensorSpec((1,), "int32"))
    run = graph.compile(graph.call(ops.Take(), [10.0, 11.0], at))
    for _ in ("cold", "warm"):
        assert run(ops.tensor([1])).tolist() == [11]
        with pytest.raises(ops.ArgumentError, match=r"test\.Take: at holds 2"):
            run(ops.tensor([2])).tolist()
