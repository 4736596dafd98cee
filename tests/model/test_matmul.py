import numpy as np
import pytest
from onnx.backend.test.case import node
from onnx.backend.test.case.node import matmul  # noqa: F401 (importing it registers its cases)

import wgpu_ops as ops
from support.model_checks import (
    DTYPES,
    PRODUCT_VARIANTS,
    assert_close,
    check,
    normal,
    onnxruntime_result,
    shaders,
)

MATMUL = "ai.onnx.MatMul"
each_variant = pytest.mark.parametrize("variant", PRODUCT_VARIANTS)


def multiply(device, a, b, variant=None, **tunables):
    tunables = PRODUCT_VARIANTS.get(variant, {}) | tunables
    return check(MATMUL, device, {"a": a, "b": b}, variant=variant, tunables=tunables)


def operands(a_shape, b_shape, dtype="float32", seed=0):
    rng = np.random.default_rng(seed)
    return normal(rng, a_shape, dtype), normal(rng, b_shape, dtype, max(1, a_shape[-1]) ** -0.5)


def test_every_variant_is_forced_below():
    assert PRODUCT_VARIANTS.keys() == ops.MatMul.definition.variants.keys()


@pytest.mark.thorough
@each_variant
@pytest.mark.parametrize("dtype", DTYPES)
def test_random_products(any_device, variant, dtype):
    rng = np.random.default_rng([*f"{variant} {dtype}".encode()])
    for seed in range(8):
        # The first seeds go through whole and ragged quads of depth and of columns.
        depth = 4 * rng.integers(1, 100) - seed % 2 * rng.integers(1, 4)
        columns = 4 * rng.integers(1, 40) - seed // 2 % 2 * rng.integers(1, 4)
        batch = rng.integers(1, 4, size=2 * (seed >= 6))
        a_batch, b_batch = (np.where(rng.random(batch.size) < 0.7, batch, 1) for _ in "ab")
        a_shape, b_shape = (*a_batch, rng.integers(33, 140), depth), (*b_batch, depth, columns)
        multiply(any_device, *operands(a_shape, b_shape, dtype, seed), variant)


@pytest.mark.parametrize(
    ("a_shape", "b_shape"),
    [
        ((5,), (5,)),
        ((5,), (2, 3, 5, 4)),
        ((2, 3, 4, 5), (5,)),
        ((4, 5), (3, 5, 2)),
        ((2, 3, 4, 5), (1, 1, 1, 5, 2)),
        ((2, 1, 3, 1, 2, 1, 4, 5), (1, 2, 3, 2, 1, 3, 5, 2)),
        ((65536, 2, 3), (65536, 3, 2)),
        ((4, 0), (0, 8)),
        ((0,), (0,)),
        ((0, 4), (4, 3)),
        ((3, 4), (4, 0)),
        ((0, 3, 4), (1, 4, 2)),
        ((1, 3, 4), (0, 4, 2)),
    ],
)
def test_broadcasting_and_empty_axes(device, a_shape, b_shape):
    multiply(device, *operands(a_shape, b_shape))


@pytest.mark.hard_inputs
@each_variant
def test_no_depth_gives_zeros(device, variant):
    result, _ = multiply(device, *operands((40, 0), (0, 40)), variant)
    assert not result.any()


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("variant", "a_shape", "b_shape", "tunables"),
    [
        ("few_rows", (2, 3, 9001), (2, 9001, 37), {}),
        ("few_rows", (1, 80000), (80000, 32), {}),
        ("small_tiles", (2, 35, 1000), (2, 1000, 68), {}),
        ("large_tiles", (64, 500), (500, 127), {"BUSY_WORKGROUPS": 4}),
    ],
)
def test_split_depth(any_device, dtype, variant, a_shape, b_shape, tunables):
    _, plan = multiply(any_device, *operands(a_shape, b_shape, dtype), variant, **tunables)
    assert len(plan.passes) == 2


def test_narrow_tiles(minimal_device):
    multiply(minimal_device, *operands((70, 50), (50, 200)), "large_tiles", LARGE_TILE_COLUMNS=64)
    with pytest.raises(ops.Error, match="LARGE_TILE_COLUMNS"):
        multiply(minimal_device, *operands((70, 50), (50, 200)), LARGE_TILE_COLUMNS=192)


@pytest.mark.parametrize(
    ("variant", "depth"), [("few_rows", 16_000_000), ("small_tiles", 1_100_000)]
)
def test_long_sums_outlast_an_adapters_loop_limit(device, variant, depth):
    ones = np.ones(depth, "float32")
    result, _ = multiply(device, ones, ones, variant, BUSY_WORKGROUPS=1)
    assert result == depth


@pytest.mark.thorough
def test_more_workgroups_than_one_grid_axis_holds(device):
    _, plan = multiply(device, *operands((65536, 1, 1), (65536, 1, 1)), "small_tiles")
    assert plan.passes[0].dispatch == (65535, 2, 1)


@pytest.mark.hard_inputs
@each_variant
@pytest.mark.parametrize("size", [36, 37])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_bad_value_stays_in_its_row_or_column(device, variant, size, bad):
    a, b = operands((2, size, size), (2, size, size))
    a[0, 1, 0] = b[1, 0, 2] = bad
    result, _ = multiply(device, a, b, variant)
    assert (~np.isfinite(result)).sum() == 2 * size


@pytest.mark.hard_inputs
@each_variant
@pytest.mark.parametrize(("depth", "columns"), [(4, 68), (7, 37), (1000, 68)])
def test_sums_that_overflow_on_the_way(device, variant, depth, columns):
    a, b = operands((2, 1, 37, depth), (2, depth, columns))
    a[:, :, ::2, :3] = [3e38, 3e38, -3e38]
    b[:, :3, ::3] = 1
    b[:, :3, 1::3] = [[2], [0], [1.5]]
    b[:, :3, 2::3] = 0
    a[1, 0, 4, 3] = np.nan
    result, _ = multiply(device, a, b, variant)
    assert (result[0, :, ::2, ::3] == np.float32(3e38)).all()


@pytest.mark.hard_inputs
def test_a_sum_of_splits_that_overflows_on_the_way(device):
    a, b = operands((2, 3, 9001), (2, 9001, 37))
    a[:, 1, [0, 4000, 9000]] = [3e38, 3e38, -3e38]
    b[:, [0, 4000, 9000]] = 1
    result, plan = multiply(device, a, b)
    assert len(plan.passes) == 2
    assert (result[:, 1] == np.float32(3e38)).all()


@pytest.mark.hard_inputs
def test_a_sum_past_the_range_is_infinite_with_its_sign(device):
    a = ops.tensor([[3e38, 3e38, -3e38]], device=device)
    b = ops.tensor([[2.0, 2.0], [2.0, 2.0], [2.0, 6.0]], device=device)
    assert ops.MatMul()(a, b).tolist() == [[np.inf, -np.inf]]


@each_variant
def test_float16_is_summed_in_float32(device, variant):
    a = np.tile(np.float16([300, 300] + [1] * 4094), (33, 1))
    b = np.tile(np.float16([[300], [-300]] + [[0.5]] * 4094), (1, 4))
    result, _ = multiply(device, a, b, variant)
    assert (result == 2047).all()


@pytest.mark.parametrize(
    ("a_shape", "b_shape", "message"),
    [
        ((2, 3), (4, 5), "a's last axis has 3"),
        ((3, 2, 4), (2, 4, 5), "do not broadcast"),
        ((), (3,), "a has rank 0"),
        ((1,), (1,) * 9, "b has rank 9"),
    ],
)
def test_mismatched_operands_are_refused(a_shape, b_shape, message):
    specs = ops.TensorSpec(a_shape, "float32"), ops.TensorSpec(b_shape, "float32")
    with pytest.raises(ops.Error, match=message):
        ops.MatMul().plan(*specs, device=ops.DeviceInfo())


@each_variant
def test_rows_and_batches_are_not_shader_text(variant):
    op = ops.MatMul(variant=variant, tunables=PRODUCT_VARIANTS[variant])
    first, second = (
        shaders(op, ((batch, rows, 64), "float32"), ((batch, 64, 64), "float32"))
        for batch, rows in [(1, 33), (7, 1000)]
    )
    assert first == second


def test_onnx_node_tests(any_device):
    cases = [
        c for c in node._NodeTestCases if [n.op_type for n in c.model.graph.node] == ["MatMul"]
    ]
    assert len(cases) >= 7
    for case in cases:
        ((inputs, (expected,)),) = case.data_sets
        actual = ops.MatMul()(*(ops.tensor(array, device=any_device) for array in inputs))
        np.testing.assert_allclose(
            actual, expected, case.rtol, case.atol, err_msg=case.name, strict=True
        )


def test_agrees_with_onnxruntime(device):
    a, b = operands((3, 50, 96), (96, 70))
    assert_close(multiply(device, a, b)[0], onnxruntime_result(MATMUL, {"a": a, "b": b}))
