"""Each kind of port in a graph."""

import pytest


def test_lists_values_packed_data_and_checks(ops):
    graph = ops.Graph()
    x, at = graph.input(ops.TensorSpec([4], "int4")), graph.input(ops.TensorSpec([2], "int32"))
    values = graph.call(ops.Dequantize(), x)
    first, rest = graph.call(ops.Split(), values, [1, 3])
    most, _ = graph.call(ops.Split(), values, [3, 1])
    joined = graph.call(ops.Concat(), [rest, first, most, graph.call(ops.Range(), 5, 7)])
    run = graph.compile([joined, graph.call(ops.Take(), joined, at)])
    for _ in ("cold", "warm"):
        results = run([1, -2, 3, -8], ops.tensor([0, -1]))
        assert [t.tolist() for t in results] == [[-2, 3, -8, 1, 1, -2, 3, 5, 6], [-2, 6]]
        with pytest.raises(ops.ArgumentError, match="Take: at holds 9"):
            run([0] * 4, ops.tensor([0, 9]))[0].tolist()


def test_a_value_of_the_graph_is_no_host_data(ops):
    graph = ops.Graph()
    with pytest.raises(ops.ArgumentError, match="shape must be host data"):
        graph.call(ops.Repeat(), [1.0], graph.input(ops.TensorSpec([1], "int64")))
