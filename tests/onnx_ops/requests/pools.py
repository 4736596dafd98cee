"""Requests for pools over sliding windows."""

import math

import numpy as np

from reference import images
from wgpu_opgen.cases.case import Tolerance


def windows(draw):
    """A shape, and the attributes of windows that fit in it."""
    rank = draw.one_of([1, 2, 2, 2, 3, 4])
    planes = [draw.integer(1, 2) * (draw.index % 8 != 2), draw.integer(1, 3)]
    kernel = [draw.integer(1, 3 if rank > 2 else 5) for _ in range(rank)]
    if draw.coin(0.25):
        kernel[draw.integer(0, rank - 1)] = draw.integer(14, 200 if rank < 3 else 16)
    dilations = draw.maybe([draw.integer(1, 2) for _ in kernel])
    spans = [(k - 1) * d + 1 for k, d in zip(kernel, dilations or [1] * rank, strict=True)]
    sizes = [span + draw.integer(0, 12 if rank < 3 else 3) for span in spans]
    sizes[-1] += -sizes[-1] % draw.one_of([1, 2, 4])
    auto_pad = draw.one_of([None, None, None, "SAME_UPPER", "SAME_LOWER", "VALID"])
    return (*planes, *sizes), {
        "kernel_shape": kernel,
        "dilations": dilations,
        "strides": draw.maybe([draw.integer(1, 3) for _ in kernel]),
        "auto_pad": auto_pad,
        "pads": None if auto_pad else draw.maybe([draw.integer(0, 3) for _ in 2 * kernel]),
        "ceil_mode": draw.maybe(1),
        "tunables": {"TILE_ROWS": draw.integer(1, 4)},
    }


def max_pool(draw):
    shape, attributes = windows(draw)
    x = draw.data(shape, draw.dtype())
    return draw.request(
        x.round() if draw.coin() else x,
        storage_order=draw.maybe(1),
        outputs=draw.integer(1, 2),
        formula=images.max_pool,
        tolerance=Tolerance(),
        **attributes,
    )


def average_pool(draw):
    shape, attributes = windows(draw)
    x = draw.data(shape, draw.dtype())
    return draw.request(
        x, count_include_pad=draw.maybe(1), formula=images.average_pool, **attributes
    )


def lp_pool(draw):
    shape, attributes = windows(draw)
    x = draw.data(shape, draw.dtype())
    return draw.request(x, p=draw.integer(1, 4), formula=images.lp_pool, **attributes)


def max_unpool(draw):
    shape = draw.shape(3, 5, most=256)
    shape = (*shape[:2], *(max(size, 1) for size in shape[2:]))
    kernel, strides = ([draw.integer(1, 3) for _ in shape[2:]] for _ in range(2))
    sizes = [(n - 1) * s + k for n, s, k in zip(shape[2:], strides, kernel, strict=True)]
    output_shape = draw.maybe(np.array([*shape[:2], *(size + 1 for size in sizes)]))
    total = math.prod([*shape[:2], *sizes] if output_shape is None else output_shape)
    indices = draw.rng.permutation(total)[: math.prod(shape)].reshape(shape)
    x = draw.data(shape, draw.dtype())
    return draw.request(
        x, indices, output_shape, kernel_shape=kernel, strides=strides, tolerance=Tolerance()
    )


def max_roi_pool(draw):
    x = draw.data([draw.integer(1, most) for most in (3, 5, 30, 30)], draw.dtype())
    boxes = draw.integer(1, 9) * (draw.index % 8 != 2)
    images_named = draw.rng.integers(len(x), size=(boxes, 1))
    rois = np.hstack([images_named, draw.rng.integers(-20, 140, (boxes, 4)) / 4]).astype(x.dtype)
    bins = [draw.integer(1, 7), draw.integer(1, 7)]
    return draw.request(
        x, rois, pooled_shape=bins, spatial_scale=draw.maybe(0.5), formula=images.max_roi_pool
    )


REQUESTS = {
    "ai.onnx.MaxRoiPool": max_roi_pool,
    "ai.onnx.MaxPool": max_pool,
    "ai.onnx.AveragePool": average_pool,
    "ai.onnx.LpPool": lp_pool,
    "ai.onnx.MaxUnpool": max_unpool,
}
