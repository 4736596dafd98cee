"""Attention gives float64's answer where its scores or its sums are past float32's range."""

import numpy as np
import pytest

import wgpu_ops as ops
from support.model_checks import PRODUCT_VARIANTS, check, normal

pytestmark = pytest.mark.hard_inputs

ATTENTION = "com.microsoft.Attention"
LARGEST = float(np.finfo("float32").max)


def attend(device, queries, keys, values, mask=None, **attrs):
    """One head of one sequence, whose projection only copies the rows given."""
    parts = [np.float32(part).reshape(len(part), -1) for part in (queries, keys, values)]
    x = np.hstack(parts)
    inputs = {"input": x[None], "weights": np.eye(x.shape[1], dtype="float32")}
    inputs |= {} if mask is None else {"mask_index": np.int32([mask])}
    attrs |= {"num_heads": 1, "qkv_hidden_sizes": [part.shape[1] for part in parts]}
    return check(ATTENTION, device, inputs, attrs)[0].ravel().tolist()


@pytest.mark.parametrize("size", [1e10, 1.8e19, 1e20, 1e37])
@pytest.mark.parametrize(("sign", "expected"), [(1, 7), (-1, 5)])
def test_every_score_is_huge(any_device, size, sign, expected):
    keys = [size, 3 * size, 2 * size]
    assert attend(any_device, [sign * size] * 3, keys, [5, 7, 9]) == [expected] * 3


def test_a_projection_that_overflows_on_the_way(device):
    inputs = {
        "input": np.float32([[[3e38, 3e38]]]),
        "weights": np.ones((2, 3), "float32"),
        "bias": np.float32([-3e38] * 3),
    }
    assert check(ATTENTION, device, inputs, {"num_heads": 1})[0] == np.float32(3e38)


def test_equal_huge_scores_share_the_weight(device):
    assert attend(device, [-1e30] * 3, [1e30, 2e30, 1e30], [1, 50, 3]) == pytest.approx([2] * 3)


def test_the_largest_score_overflows_downward_on_the_way(device):
    keys = [[-1e20, 1e20], [0, 0]]
    assert attend(device, [[1e20, 1e21]] * 2, keys, [5, 7]) == [5, 5]


def test_small_scores_keep_their_precision_beside_huge_ones(device):
    keys = [[-3e38, 0], [0, 1e30], [0, 2e30]]
    result = attend(device, [[3e38, 1e-30]] * 3, keys, [100, 0, 1], scale=1.0)
    assert result == pytest.approx([1 / (1 + np.exp(-1))] * 3)


@pytest.mark.parametrize(("size", "scale"), [(2e19, 1e-37), (10, 3e38), (10, -3e38), (5e-20, 3e38)])
def test_an_extreme_scale(device, size, scale):
    attend(device, [size] * 3, [size, 1.02 * size, 1.01 * size], [5, 7, 9], scale=scale)


@pytest.mark.parametrize(
    ("size", "filter_value", "mask", "expected"),
    [
        (1e30, -np.inf, [1, 0], 5),
        (1e30, -np.inf, [0, 0], 6),
        (1e30, -LARGEST, [1, 0], 7),
        (1e30, -1e4, [0, 0], 7),
        (1.5e19, -LARGEST, [1, 0], 5),
        (1.5e19, -1e38, [1, 0], 7),
    ],
)
def test_the_filter_value_is_weighed_against_huge_scores(
    device, size, filter_value, mask, expected
):
    parts = [size] * 2, [size, 2 * size], [5, 7]
    assert attend(device, *parts, mask, mask_filter_value=filter_value) == [expected] * 2


@pytest.mark.parametrize("length", [2, 7, 100])
def test_values_whose_sum_overflows(any_device, length):
    values = np.full((length, 4), [3e38, LARGEST, -LARGEST, 3e38])
    values[length // 2 :, 3] = -1e37
    attend(any_device, *normal(np.random.default_rng(0), (2, length, 4), scale=0.3), values)


@pytest.mark.parametrize("variant", PRODUCT_VARIANTS)
@pytest.mark.parametrize(("key_size", "value_size"), [(8, 8), (37, 133)])
def test_one_huge_sequence_among_ordinary_ones(device, variant, key_size, value_size):
    rng = np.random.default_rng(0)
    sizes = [2 * key_size, 2 * key_size, 2 * value_size]
    inputs = {
        "input": normal(rng, (3, 45, 16)),
        "weights": normal(rng, (16, sum(sizes)), scale=0.25),
        "mask_index": rng.integers(0, 2, (3, 45), "int32"),
    }
    inputs["input"][1, :, 0] *= 1e25
    inputs["weights"][0, 4 * key_size :] = 0
    attrs = {"num_heads": 2, "qkv_hidden_sizes": sizes, "mask_filter_value": -np.inf}
    check(ATTENTION, device, inputs, attrs, variant=variant, tunables=PRODUCT_VARIANTS[variant])


def test_float16_with_a_huge_scale(device):
    inputs = {"input": np.float16([[[1], [3], [2]]]), "weights": np.float16([[-2e4, 2e4, 1]])}
    result, _ = check(ATTENTION, device, inputs, {"num_heads": 1, "scale": 1e35})
    assert result.ravel().tolist() == [1] * 3


def test_a_key_past_the_range_of_float32_gives_nan(device):
    x = ops.tensor([[[1e20], [1.0]]], device=device)
    assert np.isnan(ops.Attention(num_heads=1)(x, [[-1.0, 1e20, 1.0]])).all()
