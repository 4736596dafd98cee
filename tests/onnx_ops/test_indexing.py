"""Hard inputs of gathers and scatters: bad indices, duplicates, and updates in place."""

import numpy as np
import pytest

import wgpu_ops as ops
from onnx_ops.requests.copies import int64s
from onnx_ops.requests.indexing import scattered
from support.drawing import Draw


@pytest.fixture
def on(device):
    return lambda data, dtype=None: ops.tensor(data, dtype, device=device)


def test_negative_indices_count_from_the_end(on):
    x = on([1, 2, 3, 4, 5])
    assert ops.Gather()(x, [-1, -3]).tolist() == [5, 3]
    assert ops.ScatterND()(x, [[-1]], [9]).tolist() == [1, 2, 3, 4, 9]


@pytest.mark.parametrize("bad", [3, -4, 2**32 + 1, -(2**32) - 1, -(2**63)])
def test_an_index_out_of_range_raises_and_writes_nothing(bad, on):
    x, indices = on([1, 2, 3]), on([bad], "int64")
    for call in [
        lambda: ops.Gather()(x, indices),
        lambda: ops.GatherElements()(x, indices),
        lambda: ops.GatherND()(x, indices),
        lambda: ops.ScatterElements()(x, indices, [9], out=x),
        lambda: ops.ScatterElements(reduction="add")(x, indices, [9], out=x),
        lambda: ops.ScatterND()(x, indices, 9, out=x),
        lambda: ops.TensorScatter(axis=1)(x.reshape(1, 3), [[9]], indices, out=x.reshape(1, 3)),
    ]:
        with pytest.raises(ops.ArgumentError, match=f"indices holds {bad},"):
            call().tolist()
        assert x.tolist() == [1, 2, 3]


@pytest.mark.parametrize("form", ["list", "array", "tensor"])
def test_each_index_of_a_tuple_is_held_to_its_own_axis(form, on):
    given = {"list": list, "array": np.array, "tensor": on}[form]
    x = on(np.arange(27).reshape(9, 3))
    assert ops.GatherND()(x, given([[8, -3], [-9, 2]])).tolist() == [24, 2]
    with pytest.raises(ops.ArgumentError, match=r"indices\[..., 1\] holds 5, .* from -3 to 2"):
        ops.GatherND()(x, given([[8, 0], [0, 5]])).tolist()


def test_no_index_fits_an_empty_axis(on):
    with pytest.raises(ops.ArgumentError, match="indices holds 0"):
        ops.Gather()(on(np.ones((0, 4), np.float32)), on([0])).tolist()


def test_duplicates_add_up(on):
    assert ops.ScatterElements(reduction="add")(on([1, 1]), [0, 0], [2, 3]).tolist() == [6, 1]


@pytest.mark.parametrize("reduction", ["none", "add", "mul", "max", "min", "mean"])
@pytest.mark.parametrize("dtype", ["float32", "float16", "int64", "int16", "uint32", "int8"])
def test_many_updates_of_few_elements(dtype, reduction, device):
    draw = Draw("ai.onnx.ScatterElements")
    bounds = (0.9, 1.1) if dtype.startswith("float") else ()
    data, updates = (draw.data([count], dtype, *bounds) for count in (5, 1500))
    indices = draw.data([1500], "int64", 0, 3)
    indices[:4] = 3
    if not bounds:
        updates[4:] |= 1  # Or the products would be zero.

    def formula(data, indices, updates, reduction):
        return scattered(data, indices, updates, reduction)

    draw.request(data, indices, updates, reduction=reduction, formula=formula).check(device)


@pytest.mark.parametrize(
    ("dtype", "reduction"), [("uint8", "none"), ("float16", "add"), ("int64", "max")]
)
def test_data_whose_scratch_memory_takes_several_windows(dtype, reduction, device):
    draw = Draw("ai.onnx.ScatterElements")
    data, updates = draw.data([101], dtype), draw.data([300], dtype)
    indices = draw.data([300], "int64", 0, 101)

    def formula(data, indices, updates, reduction):
        return scattered(data, indices, updates, reduction)

    options = {"reduction": reduction, "tunables": {"MAX_SCRATCH_BYTES": 128}, "formula": formula}
    draw.request(data, indices, updates, **options).check(device)


def test_more_duplicates_than_a_loop_may_have_turns(on):
    indices, ones = on(np.zeros(70000, np.int32)), on(np.ones(70000, np.float32))
    assert ops.ScatterElements(reduction="add")(on([0.0]), indices, ones).tolist() == [70000]


@pytest.mark.parametrize("reduction", ["add", "mul", "max", "min", "mean"])
def test_reductions_of_values_that_are_not_finite(reduction, device):
    data = np.array([np.nan, 1, np.inf, np.inf, -np.inf], np.float32)
    updates = np.array([1, np.nan, 2, -np.inf, -np.inf], np.float32)
    indices = int64s(range(5))
    expected = scattered(data, indices, updates, reduction)
    request = Draw("ai.onnx.ScatterElements").request(
        data, indices, updates, reduction=reduction, formula=lambda *_, **__: expected
    )
    request.check(device)


def test_a_mean_of_large_floats_is_finite(on):
    mean = ops.ScatterElements(reduction="mean")(on([3e38]), [0, 0], [3e38, 3e38])
    assert mean.tolist() == pytest.approx([3e38])


@pytest.mark.parametrize("reduction", ["none", "add", "mean"])
def test_the_data_may_be_the_destination(reduction, on):
    x = on([2, 4, 6], "float16")
    ops.ScatterND(reduction=reduction)(x, [[1]], [8], out=x)
    assert x.tolist() == [2, {"none": 8, "add": 12, "mean": 6}[reduction], 6]


def test_a_cache_that_is_updated_in_place_is_not_copied(on):
    cache, step = on(np.zeros((2, 3, 1), np.float16)), on([[[1]], [[2]]], "float16")
    with ops.profile() as profile:
        ops.TensorScatter()(cache, step, on([2, 0], "int64"), out=cache)
    assert [each.name for each in profile.passes] == ["check write_indices", "TensorScatter.Put"]
    assert cache.tolist() == [[[0], [0], [1]], [[2], [0], [0]]]


def test_one_hot_marks_nothing_for_a_nan(on):
    assert ops.OneHot()(on([np.nan, np.inf, 0.5]), 2, on([0, 1])).tolist() == [
        [0, 0],
        [0, 0],
        [1, 0],
    ]
