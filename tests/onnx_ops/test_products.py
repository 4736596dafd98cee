"""Matrix products, Einsum and convolutions on the inputs that break other libraries."""

import numpy as np
import pytest

import wgpu_ops as ops
from onnx_ops.requests.quantized_products import integer_product
from reference import convolutions
from reference.nodes import Node
from support.drawing import Draw

pytestmark = pytest.mark.hard_inputs


def run(device, name, *inputs, **attributes):
    return Node(f"ai.onnx.{name}", inputs, attributes).run(device)[0]


def line(*values):
    return np.float32([[values]])


@pytest.mark.parametrize(
    ("name", "x", "auto_pad", "expected"),
    [
        ("Conv", [1, 2, 3, 4], "SAME_UPPER", [6, 7]),
        ("Conv", [1, 2, 3, 4], "SAME_LOWER", [3, 9]),
        ("ConvTranspose", [1, 2], "SAME_UPPER", [1, 1, 3, 2]),
        ("ConvTranspose", [1, 2], "SAME_LOWER", [1, 3, 2, 2]),
    ],
)
def test_the_odd_pad_goes_to_the_named_side(device, name, x, auto_pad, expected):
    y = run(device, name, line(*x), line(1, 1, 1), strides=[2], auto_pad=auto_pad)
    assert y.ravel().tolist() == expected


@pytest.mark.parametrize("taps", [3, 4])
def test_an_infinity_reaches_only_the_outputs_of_its_taps(device, taps):
    y = run(device, "ConvTranspose", line(1, np.inf, 1, 1), line(*[1] * taps), strides=[2])
    assert np.flatnonzero(~np.isfinite(y)).tolist() == list(range(2, 2 + taps))
    assert not np.isnan(y).any()


def test_a_transposed_convolution_computes_no_tap_that_hits_a_zero():
    specs = (ops.TensorSpec(shape, "float32") for shape in [(1, 256, 400), (256, 128, 16)])
    plan = ops.ConvTranspose(strides=[8]).plan(*specs, device=ops.DeviceInfo())
    (params,) = (binding for binding in plan.passes[0].bindings if binding.name == "params")
    assert params.fields["depth"].value == 256 * 16 // 8


@pytest.mark.parametrize("name", ["Conv", "ConvTranspose"])
def test_no_input_channels_give_the_bias(device, name):
    w = np.zeros((2, 0, 1) if name == "Conv" else (0, 2, 1), "float32")
    y = run(device, name, np.zeros((1, 0, 2), "float32"), w, np.float32([3, 4]))
    assert y.tolist() == [[[3, 3], [4, 4]]]


def test_a_split_convolution_adds_its_bias_once(device):
    draw = Draw("ai.onnx.Conv")
    x, w, bias = (draw.data(shape, "float32") for shape in [(1, 900, 3, 3), (3, 900, 3, 3), 3])
    request = draw.request(x, w / 90, bias, pads=[1] * 4, formula=convolutions.conv)
    request.check(device)
    assert len(ops.Conv(pads=[1] * 4).plan(x, w, bias, device=device).passes) == 2


def test_deformed_taps_far_outside_read_zeros_and_nan_spreads(device):
    offset = line(np.inf, -1e30, np.nan, -0.5)
    y = run(device, "DeformConv", line(1, 2, 3, 4), line(1), offset)
    np.testing.assert_array_equal(y, line(0, 0, np.nan, 3.5))


def test_gemm_scales_a_sum_back_into_range(device):
    a, b = np.float32([[2.0**127] * 4]), np.ones((4, 1), "float32")
    assert run(device, "Gemm", a, b, np.float32(-(2.0**127)), alpha=0.5) == 2.0**127


def test_gemm_does_not_read_c_if_beta_is_zero(device):
    ones = np.ones((1, 1), "float32")
    assert run(device, "Gemm", ones, ones, np.float32(np.nan), beta=0.0) == 1


@pytest.mark.parametrize("depth", [3, 4000])
def test_int64_products_keep_every_bit(device, depth):
    draw = Draw("ai.onnx.MatMul")
    a, b = draw.data((2, depth), "int64"), draw.data((depth, 9), "int64")
    np.testing.assert_array_equal(run(device, "MatMul", a, b), a @ b)


@pytest.mark.parametrize("columns", [3, 37])
def test_few_long_columns_of_bytes_are_packed_whole(device, columns):
    draw = Draw("ai.onnx.MatMulInteger")
    a, b = draw.data((2, 2051), "uint8"), draw.data((2051, columns), "int8")
    zeros = np.uint8(7), draw.data((columns,), "int8")
    y = run(device, "MatMulInteger", a, b, *zeros)
    np.testing.assert_array_equal(y, integer_product(a, b, *zeros))


def test_sums_of_bytes_are_exact_past_float32(device):
    a, b = np.full((1, 4099), 255, "uint8"), np.full((4099, 2), -128, "int8")
    zeros = np.uint8(0), np.int8([127, -1])
    y = run(device, "MatMulInteger", a, b, *zeros)
    np.testing.assert_array_equal(y, integer_product(a, b, *zeros))


def test_requantizing_rounds_ties_to_even_and_saturates(device):
    b, one, zero = np.int8([[1, 3, -5, 127]]), np.float32(1), np.int8(0)
    y = run(device, "QLinearMatMul", np.int8([[3]]), one, zero, b, one, zero, 2 * one, zero)
    assert y.tolist() == [[2, 4, -8, 127]]


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("ij,jk", [(3, 0), (0, 2)]),
        ("ij,jk,kl", [(3, 0), (0, 2), (2, 2)]),
        ("ij,ij->i", [(3, 1), (1, 9)]),
        ("bA", [(2, 3)]),
        ("ab,bc,cd,de,ef,fg,gh,hi,ij->ja", [(2, 2)] * 9),
    ],
    ids=["no terms", "none on the way", "broadcast", "capitals first", "more inputs than bindings"],
)
def test_einsum_agrees_with_numpy(minimal_device, equation, shapes):
    draw = Draw("ai.onnx.Einsum")
    inputs = [draw.data(shape, "int32") for shape in shapes]
    actual = run(minimal_device, "Einsum", *inputs, equation=equation)
    np.testing.assert_array_equal(actual, np.einsum(equation, *inputs), strict=True)


IMAGE, KERNEL = (1, 2, 5), (4, 2, 3)


@pytest.mark.parametrize(
    ("name", "shapes", "attributes", "named"),
    [
        ("Conv", [IMAGE, KERNEL], {"strides": [0]}, "strides"),
        ("Conv", [IMAGE, KERNEL], {"dilations": [1, 1]}, "dilations"),
        ("Conv", [IMAGE, KERNEL], {"dilations": [3]}, "dilations"),
        ("Conv", [IMAGE, KERNEL], {"pads": [1, -1]}, "pads"),
        ("Conv", [IMAGE, KERNEL], {"pads": [1, 1], "auto_pad": "VALID"}, "auto_pad"),
        ("Conv", [IMAGE, KERNEL], {"group": 2}, "group"),
        ("Conv", [IMAGE, KERNEL], {"kernel_shape": [2]}, "kernel_shape"),
        ("Conv", [IMAGE, KERNEL, (3,)], {}, r"\bb has shape \[3\]"),
        ("Conv", [IMAGE, (4, 2, 3, 3)], {}, r"w has shape \[4, 2, 3, 3\], x has shape"),
        ("Conv", [IMAGE, KERNEL], {"pads": [1]}, r"len\(pads\)"),
        ("DeformConv", [IMAGE, KERNEL, (1, 3, 3)], {"pads": [1]}, r"len\(pads\)"),
        ("ConvTranspose", [IMAGE, KERNEL], {}, r"\bw\b"),
        ("ConvTranspose", [IMAGE, (2, 1, 3)], {"pads": [4, 4]}, "pads"),
        ("ConvTranspose", [IMAGE, (2, 1, 3)], {"output_shape": [7, 7]}, "output_shape"),
        ("DeformConv", [IMAGE, KERNEL, (1, 3, 2)], {}, "offset"),
        ("DeformConv", [IMAGE, KERNEL, (1, 3, 3)], {"strides": [0]}, "strides"),
        ("Conv", [(1, 1, 6)] * 2, {"auto_pad": "SAME_LOWER", "dilations": [2**30]}, "padded"),
        ("Conv", [(1, 0, 2**31 - 1, 3)] * 2, {}, "spatial"),
        ("Gemm", [(2, 3), (3, 4)], {"trans_b": 1}, r"\bb\b"),
        ("Gemm", [(2, 3), (3, 4), (3, 4)], {}, r"\bc\b"),
    ],
)
def test_a_bad_request_names_its_argument(name, shapes, attributes, named):
    specs = (ops.TensorSpec(shape, "float32") for shape in shapes)
    with pytest.raises(ops.Error, match=f"^.*{named}"):
        getattr(ops, name)(**attributes).plan(*specs, device=ops.DeviceInfo())


def test_col2im_tests_its_steps_before_it_counts_blocks():
    columns = ops.TensorSpec((1, 2, 4), "float32")
    with pytest.raises(ops.ArgumentError, match=r"len\(strides\)"):
        ops.Col2Im(strides=[1, 1]).plan(columns, [5], [2], device=ops.DeviceInfo())
    with pytest.raises(ops.ArgumentError, match="given_blocks"):
        ops.Col2Im().plan(columns, [6], [2], device=ops.DeviceInfo())


@pytest.mark.parametrize(
    "equation",
    ["ij", "ij,j1", "i.,jk", "ijk,jk", "ij,ik", "ii,jk", "ij,jk->l", "ij,jk->ii", "ij,jk->i->k"],
)
def test_a_bad_equation_is_named(equation):
    specs = [ops.TensorSpec(shape, "float32") for shape in [(2, 3), (3, 4)]]
    with pytest.raises(ops.Error, match=r"^.*equation"):
        ops.Einsum(equation=equation).plan(specs, device=ops.DeviceInfo())


def test_einsum_refuses_a_result_on_the_way_that_no_binding_holds():
    specs = [ops.TensorSpec(shape, "float32") for shape in [(8192, 1), (1, 8192), (8192,)]]
    with pytest.raises(ops.NoVariantError, match="carried"):
        ops.Einsum(equation="ij,jk,k").plan(specs, device=ops.DeviceInfo())
