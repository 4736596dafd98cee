"""QuantizeBlocks, read back through GatherBlockQuantized."""

import numpy as np
import pytest

import wgpu_ops as ops
from reference.quantizing import quantize_blocks


def restored(device, weight, bits=4, block_size=32, scale_dtype=0):
    """What the quantized weight stands for, and its scales."""
    quantize = ops.QuantizeBlocks(bits=bits, block_size=block_size, scale_dtype=scale_dtype)
    gather = ops.GatherBlockQuantized(bits=bits, block_size=block_size, output_dtype=1)
    quantized, scales = quantize(ops.tensor(weight, device=device))
    rows = ops.tensor(range(len(weight)), "int32", device=device)
    values = gather(quantized.reshape(len(weight), -1), rows, scales)
    return np.asarray(values, np.float64), np.asarray(scales, np.float64)


def nearest(blocks, scales, bits):
    levels = np.clip(np.round(blocks / scales), -(2 ** (bits - 1)), 2 ** (bits - 1) - 1)
    return levels * scales


@pytest.mark.parametrize(("bits", "block_size"), [(4, 32), (8, 32), (4, 128)])
def test_the_search_beats_the_extreme_and_levels_fit_the_stored_scale(device, bits, block_size):
    weight = np.random.default_rng(0).normal(0, 0.02, (64, 512)).astype("float32")
    values, scales = restored(device, weight, bits, block_size, scale_dtype=10)
    blocks = weight.reshape(-1, block_size).astype(np.float64)
    errors = np.abs(values.reshape(blocks.shape) - blocks)
    least = np.abs(nearest(blocks, scales.reshape(-1, 1), bits) - blocks)
    np.testing.assert_allclose(errors, least, rtol=0, atol=2e-8)
    extremes = np.take_along_axis(blocks, np.abs(blocks).argmax(axis=1, keepdims=True), axis=1)
    plain = nearest(blocks, extremes / -(2 ** (bits - 1)), bits) - blocks
    assert (np.abs(blocks) * errors**2).sum() < 0.92 * (np.abs(blocks) * plain**2).sum()


def test_the_search_is_that_of_the_reference(device):
    weight = np.random.default_rng(0).normal(0, 0.02, (9, 100)).astype("float32")
    quantized, scales = map(np.asarray, ops.QuantizeBlocks()(ops.tensor(weight, device=device)))
    expected_quantized, expected_scales = quantize_blocks(weight)
    np.testing.assert_array_equal(quantized, expected_quantized)
    np.testing.assert_allclose(scales, expected_scales, rtol=1e-6)


@pytest.mark.hard_inputs
def test_extreme_blocks_affect_only_themselves(any_device):
    weight = np.tile(np.arange(-8, 8, dtype="float32"), (6, 4))
    weight[:4, :32] *= np.array([[2.0**100], [2.0**-100], [0], [2.0**-140]], "float32")
    weight[4:, 3] = np.nan, np.inf
    expected = weight.astype(np.float64)
    expected[4:, :32] = np.nan
    np.testing.assert_allclose(restored(any_device, weight)[0], expected, rtol=1e-6, atol=1e-40)


@pytest.mark.parametrize("name", ["scales", "zero_points"])
def test_a_wrong_shape_is_refused_by_name(name):
    given = {"scales": np.ones((3, 2), "float32"), "zero_points": np.ones((3, 1), "uint8")}
    given[name] = given[name][:2]
    with pytest.raises(ops.Error, match=name):
        ops.GatherBlockQuantized(block_size=16)(np.ones((3, 16), "uint8"), [0], **given)
