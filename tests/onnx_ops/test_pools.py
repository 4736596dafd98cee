"""Pools on the inputs that break other libraries."""

import numpy as np
import pytest

import wgpu_ops as ops
from reference import images, oracles
from reference.nodes import Node
from support.drawing import Draw

pytestmark = pytest.mark.hard_inputs

VARIANTS = ["tiles", "axis_by_axis"]
NAN, INF = np.nan, np.inf


def pooled(device, name, values, variant, outputs=1, **attributes):
    x = np.array([[values]], np.float32)
    results = Node(f"ai.onnx.{name}", [x], attributes, (True,) * outputs).run(device, variant)
    return [result.ravel() for result in results]


@pytest.mark.parametrize("variant", VARIANTS)
def test_what_ceil_mode_adds_is_not_padding(device, variant):
    window = {"kernel_shape": [2], "strides": [2], "ceil_mode": 1, "count_include_pad": 1}
    (y,) = pooled(device, "AveragePool", [1, 2, 3, 4, 5], variant, **window)
    assert y.tolist() == [1.5, 3.5, 5]


@pytest.mark.parametrize("variant", VARIANTS)
def test_no_window_starts_in_the_last_padding(device, variant):
    window = {"kernel_shape": [3], "strides": [3], "pads": [1, 1], "ceil_mode": 1}
    (y,) = pooled(device, "MaxPool", [1, 2, 3, 4, 5], variant, **window)
    assert y.tolist() == [2, 5]


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("outputs", [1, 2])
def test_a_maximum_keeps_nan_and_never_takes_padding(device, variant, outputs):
    x = [-INF, 1, NAN, -NAN, INF, -0.0, 0.0, -3, -3, -NAN, NAN]
    window = {"kernel_shape": [2], "strides": [2], "pads": [3, 0]}
    y, *indices = pooled(device, "MaxPool", x, variant, outputs, **window)
    np.testing.assert_array_equal(y, [-INF, -INF, NAN, NAN, 0, -3, NAN])
    assert [found.tolist() for found in indices] == [[-1, 0, 2, 3, 5, 7, 9]][: outputs - 1]


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("p", [None, 1, 2, 3])
def test_sums_neither_overflow_nor_vanish_nor_spread_nan(device, variant, p):
    large = 3e38 if p is None else 1.5e38
    x = np.array([large, large, 3e-30, 4e-30, NAN, 1, 0, 0, INF, INF, 0, -2], np.float32)
    name, formula = ("LpPool", images.lp_pool) if p else ("AveragePool", images.average_pool)
    window = {"kernel_shape": [2], "strides": [2]} | ({"p": p} if p else {})
    (y,) = pooled(device, name, x, variant, **window)
    np.testing.assert_allclose(y, formula(x[None, None], **window).ravel(), rtol=1e-5)


@pytest.mark.parametrize("busy", [1, 2**18])
@pytest.mark.parametrize("kernel", [[300_000], [70_000, 2]])
def test_windows_longer_than_a_loop_may_run(device, kernel, busy):
    draw = Draw("ai.onnx.AveragePool")
    x = draw.data((1, 1, kernel[0] + 1, *kernel[1:]), "float32", 100, 101)
    window = {"kernel_shape": kernel, "tunables": {"BUSY_THREADS": busy}}
    draw.request(x, formula=images.average_pool, **window).check(device)
    Draw("ai.onnx.MaxPool").request(x, outputs=2, formula=images.max_pool, **window).check(device)


@pytest.mark.parametrize(
    ("attributes", "named"),
    [
        ({"kernel_shape": [2]}, "kernel_shape"),
        ({"kernel_shape": [2, 0]}, "kernel_shape"),
        ({"kernel_shape": [2, 9]}, "kernel"),
        ({"kernel_shape": [2, 2], "strides": [1, 0]}, "strides"),
        ({"kernel_shape": [2, 2], "pads": [1, 1]}, "pads"),
    ],
)
def test_bad_windows_are_named(device, attributes, named):
    with pytest.raises(ops.NoVariantError, match=f"^.*{named}"):
        ops.MaxPool(**attributes).plan(np.zeros((1, 1, 4, 4), np.float32), device=device)


@pytest.mark.parametrize("index", [-1, 4, 2**32])
def test_unpooling_refuses_an_index_outside_the_output(device, index):
    x = ops.tensor([[[1.0, 2.0]]], device=device)
    with pytest.raises(ops.ArgumentError, match=f"i holds {index}"):
        ops.MaxUnpool(kernel_shape=[2], strides=[2])(x, np.array([[[0, index]]]))


def test_max_roi_pool_agrees_with_onnx_runtime(any_device):
    """In a power of two of bins, whose edges its floats find exactly."""
    x = np.random.default_rng(0).standard_normal((2, 2, 260, 250), np.float32)
    rois = np.float32(
        [[1, 0, 0, 499, 519], [0, -31, 7, 45, 601], [0, 9, 9, 3, 3], [1, 800, 0, 900, 9]]
    )
    node = Node("ai.onnx.MaxRoiPool", [x, rois], {"pooled_shape": [1, 4], "spatial_scale": 0.5})
    np.testing.assert_array_equal(node.run(any_device)[0], oracles.by_onnx_runtime(node)[0])


def test_a_box_that_is_nowhere_gives_nan(device):
    rois = np.float32([[0, 0, 0, 1, 1], [1, 0, 0, 1, 1], [-1, 0, 0, 1, 1], [0, 0, 0, np.inf, 1]])
    node = Node(
        "ai.onnx.MaxRoiPool", [np.ones((1, 1, 2, 2), "float32"), rois], {"pooled_shape": [1, 1]}
    )
    np.testing.assert_array_equal(node.run(device)[0].ravel(), [1, np.nan, np.nan, np.nan])
