"""Quantization rounds as IEEE arithmetic does."""

import numpy as np
import pytest

import wgpu_ops as ops
from reference.nodes import Node

pytestmark = pytest.mark.hard_inputs


def quantized(device, x, scale, zero, **attributes):
    (y,) = Node("ai.onnx.QuantizeLinear", [x, scale, zero], attributes).run(device)
    return y


@pytest.mark.parametrize(
    ("dtype", "exponents"), [("float32", (-8, 8)), ("float32", (-149, 112)), ("float16", (-24, 0))]
)
def test_quotients_at_and_beside_ties(device, dtype, exponents):
    rng = np.random.default_rng(0)
    scale = np.exp2(rng.uniform(*exponents, 20_000)).astype(dtype)
    halves = np.floor(np.exp2(rng.uniform(-1, 15, scale.size))) + 0.5
    ties = (halves * scale * rng.choice([-1, 1], scale.size)).astype(dtype)
    x = np.stack([ties, np.nextafter(ties, ties * 0), np.nextafter(ties, ties + ties / 2)])
    y = quantized(device, x, scale, np.zeros(scale.shape, np.int16))
    np.testing.assert_array_equal(y, np.rint(x / scale).astype(int).clip(-32768, 32767))


@pytest.mark.parametrize(("dtype", "low", "high"), [("int8", -128, 127), ("uint8", 0, 255)])
@pytest.mark.parametrize("scale", [0.5, 0])
def test_extremes_saturate_and_nan_is_the_zero_point(device, dtype, low, high, scale):
    x = np.array([np.inf, 3e38, 3e9, -3e9, -np.inf, np.nan, 0], np.float32)
    y = quantized(device, x, np.float32(scale), np.array(5, dtype))
    assert y.tolist() == [high, high, high, low, low, 5, 5]


def test_a_difference_of_int32_does_not_wrap(device):
    x, zero = np.array([2**31 - 1, -(2**31)], np.int32), np.array([-(2**31), 2**31 - 1], np.int32)
    node = Node("ai.onnx.DequantizeLinear", [x, np.ones(2, np.float32), zero], {"axis": 0})
    assert node.run(device)[0].tolist() == [2**32, -(2**32)]


@pytest.mark.parametrize("values", [[], [0, -0.0]])
def test_an_empty_range_has_a_scale_of_1(device, values):
    node = Node("ai.onnx.DynamicQuantizeLinear", [np.array(values, np.float32)], {}, (True,) * 3)
    assert [result.tolist() for result in node.run(device)] == [[0] * len(values), 1, 0]


@pytest.mark.parametrize(
    ("scale", "zero", "attributes", "named"),
    [
        ((3,), None, {}, "scale"),
        ((4,), None, {"axis": 2}, "axis"),
        ((2, 3), None, {"block_size": 2}, "scale"),
        ((4,), (2,), {}, "zero_point"),
    ],
)
def test_scales_that_do_not_fit_are_named(device, scale, zero, attributes, named):
    zeros = zero and np.zeros(zero, np.uint8)
    inputs = [np.ones((2, 4), np.float32), np.ones(scale, np.float32), zeros]
    with pytest.raises(ops.NoVariantError, match=f"^.*{named}"):
        Node("ai.onnx.QuantizeLinear", inputs, attributes).plan(device)


def test_the_zero_point_must_have_the_output_dtype(device):
    inputs = [np.ones(4, np.float32), np.float32(1), np.uint8(0)]
    with pytest.raises(ops.ArgumentError, match="zero_point"):
        Node("ai.onnx.QuantizeLinear", inputs, {"output_dtype": 3}).plan(device)


@pytest.mark.parametrize(
    ("name", "others", "attributes", "named"),
    [
        ("Pack", [], {}, "bits"),
        ("Pack", [], {"bits": 9}, "bits"),
        ("Pack", [], {"bits": 3, "radix": 8, "group_size": 1}, "radix"),
        ("Pack", [], {"radix": 8}, "group_size"),
        ("Pack", [], {"radix": 8, "group_size": 21}, "group_size"),
        ("Pack", [], {"bits": 3, "axis": 1}, "axis"),
        ("Pack", [], {"bits": 2}, "x holds 4"),
        ("Unpack", [9], {"bits": 3}, "count"),
        ("Unpack", [-1], {"bits": 3}, "count"),
    ],
)
def test_bad_packings_are_named(device, name, others, attributes, named):
    with pytest.raises(ops.Error, match=f"^.*{named}"):
        Node(f"ai.onnx.{name}", [np.uint8([0, 3, 4]), *others], attributes).run(device)


@pytest.mark.parametrize("bits", range(1, 9))
def test_a_stream_of_codes(device, bits):
    codes = np.random.default_rng(bits).integers(0, 2**bits, (36, 72), np.uint8)
    stream = np.unpackbits(codes[..., None], -1, bits, bitorder="little").reshape(36, -1)
    words = np.packbits(stream, -1, bitorder="little")
    for name, inputs, expected in [("Pack", [codes], words), ("Unpack", [words, 72], codes)]:
        node = Node(f"ai.onnx.{name}", inputs, {"bits": bits})
        assert node.plan(device).variant == "bit_stream"
        np.testing.assert_array_equal(node.run(device)[0], expected, strict=True)


@pytest.mark.parametrize("place", range(7))
def test_a_bad_code_is_found_anywhere_in_its_word(device, place):
    codes = np.uint8([4 * (index == place) for index in range(7)])
    with pytest.raises(ops.ArgumentError, match="x holds 4"):
        Node("ai.onnx.Pack", [codes], {"bits": 2}).run(device)
