import numpy as np
import pytest

import wgpu_ops as ops
from support.model_checks import DTYPES, check, normal, shaders

MASKED_MEAN = "wgpu.ops.MaskedMean"
each_variant = pytest.mark.parametrize("variant", ops.MaskedMean.definition.variants)


def request(shape, dtype="float32", seed=0):
    rng = np.random.default_rng(seed)
    return {"input": normal(rng, shape, dtype), "mask": rng.integers(0, 2, shape[:2], "int32")}


@each_variant
@pytest.mark.parametrize("dtype", DTYPES)
def test_random_requests(any_device, variant, dtype):
    rng = np.random.default_rng([*f"{variant} {dtype}".encode()])
    for seed, hidden in enumerate([1, 4, 7, 72, 131]):
        length = (
            rng.integers(8200, 9000)
            if variant == "split_sequence"
            else rng.integers(1, 4**seed + 1)
        )
        inputs = request((rng.integers(1, 6), length, hidden), dtype, seed)
        check(MASKED_MEAN, any_device, inputs, variant=variant)


@pytest.mark.hard_inputs
@each_variant
def test_masked_values_have_no_effect_and_kept_ones_stay_in_their_column(device, variant):
    inputs = request((3, 2000, 72))
    inputs["mask"][0] = 0
    inputs["mask"][1, 5] = 1
    inputs["input"][inputs["mask"] == 0] = inputs["input"][1, 5, 2] = np.nan
    result, _ = check(MASKED_MEAN, device, inputs, variant=variant)
    assert not result[0].any()
    assert np.argwhere(np.isnan(result)).tolist() == [[1, 2]]


@pytest.mark.hard_inputs
@pytest.mark.parametrize(
    ("variant", "length"),
    [("whole_sequence", n) for n in (2, 3, 7, 300)] + [("split_sequence", 9000)],
)
def test_sums_past_the_range_of_float32(any_device, variant, length):
    largest = np.finfo("float32").max
    columns = np.full((length, 6), [3e38, largest, -largest, 3e38, 1e-30, np.inf], "float32")
    columns[length // 2 :, 3] = -2e38
    inputs = {"input": columns[None], "mask": np.ones((1, length), "int32")}
    result, _ = check(MASKED_MEAN, any_device, inputs, variant=variant)
    np.testing.assert_allclose(result[0, 4], 1e-30, rtol=1e-5)


@pytest.mark.parametrize(("value", "dtype"), [(1234.1, "float32"), (60000, "float16")])
def test_sixteen_million_positions(device, value, dtype):
    shape = (1, 16_000_000)
    inputs = {"input": np.full((*shape, 1), value, dtype), "mask": np.ones(shape, "int32")}
    check(MASKED_MEAN, device, inputs, tunables={"BUSY_WORKGROUPS": 1})


@pytest.mark.parametrize("shape", [(0, 3, 4), (2, 0, 4), (2, 3, 0), (65536, 2, 3)])
def test_empty_and_many(device, shape):
    check(MASKED_MEAN, device, request(shape))


@pytest.mark.parametrize("mask", [[[1, 1]], [1, 1, 1]])
def test_a_wrong_mask_is_refused_by_name(mask):
    with pytest.raises(ops.Error, match="mask"):
        ops.MaskedMean()([[[1.0], [3.0], [8.0]]], mask)


def test_batch_and_length_are_not_shader_text():
    first, second = (
        shaders(ops.MaskedMean(), ((*size, 384), "float32"), (size, "int32"))
        for size in [(1, 20), (300, 256)]
    )
    assert first == second
