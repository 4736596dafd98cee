"""Resize and the samplers, where float32 positions or long loops would go wrong."""

from fractions import Fraction

import numpy as np
import pytest

import wgpu_ops as ops
from reference import images
from reference.nodes import Node
from support.drawing import Draw

pytestmark = pytest.mark.hard_inputs


def resized(device, x, variant=None, roi=None, scales=None, sizes=None, **attributes):
    floats = [None if given is None else np.array(given, np.float32) for given in (roi, scales)]
    return Node("ai.onnx.Resize", [x, *floats, sizes], attributes).run(device, variant)[0]


@pytest.mark.parametrize("variant", ["plane", "axis_by_axis"])
def test_ties_are_ties(device, variant):
    x = np.arange(20, dtype=np.int32)
    y = resized(device, x, variant, sizes=[6], nearest_mode="round_prefer_ceil")
    assert y.tolist() == [1, 5, 8, 11, 15, 18]
    y = resized(device, x[1:3], variant, scales=[2], nearest_mode="floor")
    assert y.tolist() == [1, 1, 1, 2]


@pytest.mark.parametrize(
    ("transformation", "mode", "size", "scale"),
    [
        ("half_pixel", "round_prefer_floor", 49_007, Fraction(1, 7)),
        ("half_pixel_symmetric", "ceil", 20_001, Fraction(float(np.float32(1.4)))),
        ("align_corners", "floor", 3_000_001, Fraction(901, 3_000_001)),
        ("tf_half_pixel_for_nn", "round_prefer_ceil", 49, Fraction(41, 7)),
    ],
)
def test_picks_are_exact_along_long_axes(device, transformation, mode, size, scale):
    count = int(size * scale)
    given = {"sizes": [count]} if count == size * scale else {"scales": [float(scale)]}
    x = np.arange(size, dtype=np.int32)
    y = resized(
        device, x, coordinate_transformation_mode=transformation, nearest_mode=mode, **given
    )
    np.testing.assert_array_equal(y, images.nearest_picks(size, count, scale, transformation, mode))


def test_a_scale_that_float32_holds_too_low_gives_the_size_that_was_meant(device):
    assert resized(device, np.zeros(10, np.int32), scales=[0.7]).shape == (7,)


def test_a_scalar_is_copied(device):
    assert resized(device, np.int32(7), scales=[]) == 7


@pytest.mark.parametrize("variant", ["plane", "axis_by_axis"])
def test_a_reversed_crop_of_int64(device, variant):
    crop = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": -9.0}
    y = resized(device, np.arange(3) + 2**40, variant, roi=[1.5, -0.5], sizes=[5], **crop)
    assert y.tolist() == [-9, 2**40 + 2, 2**40 + 1, 2**40, -9]


def test_a_filter_wider_than_a_loop_may_run(device):
    draw = Draw("ai.onnx.Resize")
    x = draw.data((2, 200_000), "float32", 0, 1).cumsum(1) / 1000
    draw.request(x, None, None, np.array([2, 2]), mode="linear", antialias=1).check(device)


@pytest.mark.parametrize(
    ("shape", "sizes"), [((9000, 5), (2, 4)), ((3000, 9), (1, 9)), ((2100, 1100), (1, 1))]
)
def test_workgroups_share_the_taps_of_a_few_results(device, shape, sizes):
    draw = Draw("ai.onnx.Resize")
    x = draw.data(shape, "float32", 0, 1)
    draw.request(x, None, None, np.array(sizes), mode="cubic", antialias=1).check(device)


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ({}, "scales"),
        ({"scales": [1, 2], "sizes": [2, 2]}, "sizes"),
        ({"scales": [2]}, "scales"),
        ({"scales": [1, 0]}, "scales"),
        ({"sizes": [1, -1]}, "sizes"),
        ({"sizes": [1, 1], "axes": [1, -1]}, "axes"),
        ({"sizes": [1, 1], "mode": "linear"}, "int32"),
    ],
)
def test_bad_requests_are_named(device, arguments, named):
    with pytest.raises(ops.NoVariantError, match=f"^.*{named}"):
        resized(device, np.zeros((2, 3), np.int32), **arguments)


@pytest.mark.parametrize("mode", ["linear", "nearest"])
def test_a_grid_is_followed_closely_along_a_long_axis(device, mode):
    draw = Draw("ai.onnx.GridSample")
    x, grid = draw.data((1, 1, 100_003), "float32"), draw.data((1, 2000, 1), "float32", -1, 1)
    draw.request(x, grid, mode=mode, formula=images.grid_sample).check(device)


@pytest.mark.parametrize(
    ("padding", "expected"), [("zeros", [0, 0, 0, np.nan]), ("border", [3, 1, 3, np.nan])]
)
def test_points_that_are_far_away_or_nowhere(device, padding, expected):
    x = np.array([[[1, 2, 3]]], np.float32)
    grid = np.array([[[np.inf], [-3e38], [1e10], [np.nan]]], np.float32)
    (y,) = Node("ai.onnx.GridSample", [x, grid], {"padding_mode": padding}).run(device)
    np.testing.assert_array_equal(y.ravel(), expected)


def test_bins_with_more_samples_than_a_loop_may_run(device):
    x = np.ones((1, 1, 300, 300), np.float32)
    rois = [[0, 0, 300, 300], [-3000, -3000, 3000, 3000], [0, 0, 1e30, 1e6], [0, 0, np.nan, 1]]
    inputs = [x, np.array(rois, np.float32), np.zeros(4, np.int64)]
    (y,) = Node("ai.onnx.RoiAlign", inputs).run(device)
    np.testing.assert_allclose(y.ravel(), [1, (302 / 6000) ** 2, 0, np.nan], 1e-4, 1e-20)


def test_a_box_of_no_image_is_refused(device):
    x = ops.tensor(np.ones((2, 1, 3, 3), np.float32), device=device)
    with pytest.raises(ops.ArgumentError, match="batch_indices holds 2"):
        ops.RoiAlign()(x, [[0.0, 0.0, 1.0, 1.0]], [2])
