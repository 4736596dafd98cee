"""A mask means the same in every dtype, as host data and as a tensor, and to ONNX Runtime."""

import numpy as np
import pytest

import wgpu_ops as ops
from support.model_checks import assert_close, normal, onnxruntime_result

RNG = np.random.default_rng(0)
INPUTS = {
    "input": normal(RNG, (2, 4, 8)),
    "weights": normal(RNG, (8, 24), scale=0.3),
    "bias": normal(RNG, 24),
}
# At the default of -10000, ONNX Runtime rounds the scores of a sequence with no key kept.
ATTRS = {"num_heads": 2, "mask_filter_value": -3.0}
INTEGERS = ["int64", "int32", "int16", "int8", "uint32", "uint8"]


def attend(mask):
    return np.asarray(ops.Attention(**ATTRS)(**INPUTS, mask_index=mask))


def pool(mask):
    return np.asarray(ops.MaskedMean()(INPUTS["input"], mask))


def attended_by_onnxruntime(mask):
    inputs = INPUTS | {"mask_index": np.int32(mask)}
    return onnxruntime_result("com.microsoft.Attention", inputs, ATTRS)


def both_forms(mask, dtype, device):
    return np.array(mask, dtype), ops.tensor(mask, dtype, device=device)


def extremes(dtype):
    return (False, True) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)


@pytest.mark.parametrize("dtype", [*INTEGERS, "bool"])
def test_values_above_zero_are_kept(device, dtype):
    low, high = extremes(dtype.replace("64", "32"))
    kept = np.array([[1, 0, 1, 0], [0, 1, 1, 1]], bool)
    for mask in both_forms([[high, low, 1, 0], [low, 1, high, high]], dtype, device):
        assert_close(attend(mask), attended_by_onnxruntime(kept))
        assert_close(pool(mask), INPUTS["input"].mean(axis=1, where=kept[..., None]))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_a_length_past_the_end_keeps_all(device, dtype):
    for mask in both_forms([extremes(dtype.replace("64", "32"))[1], 2], dtype, device):
        assert_close(attend(mask), attended_by_onnxruntime([4, 2]))


@pytest.mark.parametrize(
    "values",
    [[[1, 2, 0, -1], [5, -7, 1, 0]], [5, 0], [3, 3, 5, -1], [2, 9, 3, 1], [9, 9, 4, 7]],
)
def test_odd_values_mean_what_they_do_to_onnxruntime(device, values):
    for mask in (values, *both_forms(values, "int32", device)):
        assert_close(attend(mask), attended_by_onnxruntime(values))


@pytest.mark.parametrize(
    ("wide", "narrow"),
    [
        ([[2**32, 1 - 2**32, 2**31, -(2**63)]] * 2, [[1, 0, 1, 0]] * 2),
        ([2**32 + 1, 3, 2 - 2**32, 1], [4, 3, 0, 1]),
    ],
)
def test_int64_is_not_cut_to_32_bits(device, wide, narrow):
    for mask in (wide, *both_forms(wide, "int64", device)):
        assert_close(attend(mask), attended_by_onnxruntime(narrow))


def test_a_negative_length_in_host_data_is_refused():
    with pytest.raises(ops.Error, match="mask_index holds -1"):
        attend([-1, 4])


@pytest.mark.parametrize("values", [[-1, 3], [-1, 3, 0, 0]])
def test_a_negative_length_in_a_tensor_gives_nan(device, values):
    result = attend(ops.tensor(values, device=device))
    assert np.isnan(result[0]).all()
    assert_close(result[1], attended_by_onnxruntime([3, 3])[1])


@pytest.mark.parametrize("call", [attend, pool])
def test_floats_are_refused(device, call):
    for mask in both_forms([[1, 1, 0, 0]] * 2, "float32", device):
        with pytest.raises(ops.Error, match=r"mask\w* must be int32, .* got float32"):
            call(mask)
