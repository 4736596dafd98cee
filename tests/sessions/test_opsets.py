"""Each change in the meaning or the form of an op since opset 7, against ONNX Runtime."""

import numpy as np
import onnx
import pytest

from support.one_node import floats, one_node, reference_session
from wgpu_models import InferenceSession

X, IMAGE = floats(2, 3, 4), floats(1, 2, 5, 7)
NOTHING = np.zeros(0, np.float32)
GRID = floats(1, 2, 3, 2) / 2
ROI = np.float32([[0.5, 1, 4, 3.5]]), np.array([0])


def case(op_type, opset, x, *constants, **attributes):
    source = one_node(op_type, opset, x, *constants, **attributes)
    return pytest.param(source, x, id=f"{op_type}-{opset}")


def statistics(*shape):
    return [np.abs(floats(*shape, seed=seed)) for seed in range(4)]


def scales(*spatial):
    return np.float32([1, 1, *spatial])


CASES = [
    case("BatchNormalization", 7, X, *statistics(3), spatial=1),
    case("BatchNormalization", 7, X, *statistics(3, 4), spatial=0, epsilon=0.5),
    case("BatchNormalization", 9, X, *statistics(3), momentum=0.5),
    case("Clip", 7, X, min=-0.5, max=0.25),
    case("Clip", 10, X, max=0.25),
    case("DFT", 17, floats(2, 4, 3, 1)),
    case("DFT", 19, floats(2, 4, 3, 1), axis=2),
    case("DFT", 20, floats(2, 4, 3, 1)),
    case("Dropout", 7, X, ratio=0.5),
    case("Dropout", 10, X, ratio=0.5),
    case("GridSample", 16, IMAGE, GRID),
    case("GridSample", 16, IMAGE, GRID, mode="bicubic"),
    case("GroupNormalization", 21, floats(2, 4, 3), *statistics(4)[:2], num_groups=2),
    *(case(op, 11, X) for op in ("Hardmax", "LogSoftmax", "Softmax")),
    *(case("Softmax", 12, X, axis=axis) for axis in (0, 2, -2)),
    case("Softmax", 13, X, axis=1),
    case("Pad", 7, X, pads=[0, 1, 0, 0, 2, -1], value=1.5),
    case("Pad", 10, X, pads=[0, 1, 0, 0, 2, 1], mode="reflect"),
    case("ReduceMax", 17, X),
    case("ReduceMean", 17, X, axes=[0, -1], keepdims=0),
    case("ReduceSum", 12, X, axes=[1]),
    case("Resize", 10, IMAGE, scales(1.5, 2.5)),
    case("Resize", 10, IMAGE, scales(0.7, 1.5)),
    case("Resize", 10, IMAGE, scales(0.7, 1.5), mode="linear"),
    case("Resize", 11, IMAGE, NOTHING, NOTHING, [1, 2, 3, 9]),
    case(
        "Resize",
        11,
        IMAGE,
        NOTHING,
        scales(2, 0.5),
        coordinate_transformation_mode="tf_half_pixel_for_nn",
    ),
    case("RoiAlign", 10, IMAGE, *ROI, output_height=2, output_width=2),
    case("Scatter", 9, floats(3), [2, 0], floats(2)),
    case("Slice", 9, X, starts=[1, -3], ends=[9, -1], axes=[0, 2]),
    case("Slice", 9, X, starts=[1], ends=[2]),
    case("Split", 11, X, axis=2, split=[1, 3], outputs=2),
    case("Split", 13, X, axis=2, outputs=2),
    case("Squeeze", 11, floats(1, 3, 1), axes=[-1]),
    case("TopK", 9, X, k=2, outputs=2),
    case("Unsqueeze", 11, X, axes=[0, -1]),
    case("Upsample", 7, IMAGE, scales=[1.0, 1.0, 2.0, 1.5], mode="linear"),
    case("Upsample", 9, IMAGE, scales(2, 1.5)),
]


def run(source, x, device):
    return InferenceSession(source, device=device).run(None, {"x": x})


def assert_close(found, expected):
    for actual, right in zip(found, expected, strict=True):
        np.testing.assert_allclose(actual, right, 1e-4, 2e-5, strict=True)


@pytest.mark.parametrize(("source", "x"), CASES)
def test_a_node_means_what_its_opset_says(source, x, device):
    assert_close(run(source, x, device), reference_session(source).run(None, {"x": x}))


def test_the_default_domain_by_its_long_name(device):
    source = one_node("Softmax", 11, X)
    renamed = onnx.load_from_string(source)
    renamed.opset_import[0].domain = "ai.onnx"
    expected = reference_session(source).run(None, {"x": X})
    assert_close(run(renamed.SerializeToString(), X, device), expected)


def test_group_normalization_had_a_scale_for_each_group(device):
    x, operands = floats(2, 4, 3), statistics(2)[:2]
    old = one_node("GroupNormalization", 18, x, *operands, num_groups=2)
    new = one_node("GroupNormalization", 21, x, *np.repeat(operands, 2, 1), num_groups=2)
    assert_close(run(old, x, device), reference_session(new).run(None, {"x": x}))


@pytest.mark.parametrize(("opset", "row"), [(9, [0, 0, 0]), (11, [0, 0, 1])])
def test_one_hot_of_a_negative_index(opset, row, device):
    """By the specification: ONNX Runtime counts from the end in every opset."""
    x = np.array([1, -1])
    source = one_node("OneHot", opset, x, [3], np.float32([0, 1]))
    assert run(source, x, device)[0].tolist() == [[0, 1, 0], row]


@pytest.mark.parametrize(("opset", "dtype"), [(7, np.float32), (10, bool)])
def test_the_mask_of_dropout(opset, dtype, device):
    y, mask = run(one_node("Dropout", opset, X, outputs=2), X, device)
    np.testing.assert_array_equal(y, X, strict=True)
    np.testing.assert_array_equal(mask, np.ones(X.shape, dtype), strict=True)
