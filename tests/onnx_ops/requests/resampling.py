"""Requests for the ops that sample a tensor between its elements."""

from fractions import Fraction

import numpy as np

from reference import images
from wgpu_opgen.cases.case import Tolerance

MIXED = ("float32", "float16", "int16", "int8", "uint8")
SIZES = (1, 2, 3, 4, 5, 8, 12, 20)
SCALES = (0.25, 0.6, 0.75, 1, 1.5, 2, 2, 2.5, 3)
TRANSFORMATIONS = (
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
)


def mixing_tolerance(dtype):
    """An integer may be rounded either way where float32 cannot tell a mix from a tie."""
    return None if dtype.startswith("float") else Tolerance(1, 0)


def picked(x, axes, counts, scales, transformation, mode):
    for axis, count, scale in zip(axes, counts, scales, strict=True):
        x = x.take(images.nearest_picks(x.shape[axis], count, scale, transformation, mode), axis)
    return x


def resize(draw):
    dtype, shape = draw.dtype(), draw.shape(1, 5, most=600, empty=False, sizes=SIZES)
    x = draw.data(shape, dtype)
    axes = draw.rng.permutation(len(shape))[: draw.integer(1, min(len(shape), 3))].tolist()
    scales = np.array([draw.one_of(SCALES) for _ in axes], np.float32)
    counts = (scales * np.take(shape, axes).astype(np.float32)).astype(np.int64)
    given = draw.one_of([(scales, None), (None, counts)])
    transformation = draw.one_of(TRANSFORMATIONS)
    attributes = {"axes": axes, "tunables": {"BUSY_THREADS": draw.one_of([1, 4096])}}
    if dtype not in MIXED or draw.coin(0.2):
        ratios = [Fraction(int(n), shape[axis]) for n, axis in zip(counts, axes, strict=True)]
        ratios = ratios if given[0] is None else list(map(Fraction, scales.tolist()))
        mode = draw.one_of(["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"])
        attributes |= {
            "nearest_mode": mode,
            "formula": lambda *_, **__: picked(x, axes, counts, ratios, transformation, mode),
            "tolerance": Tolerance(),
        }
        roi = None
    else:
        # Multiples of 1/8, with which the reference's float32 is exact.
        roi = (draw.data(2 * len(axes), "int32", -2, 11) / 8).astype(np.float32)
        roi = roi if draw.coin(0.25) else None
        transformation = transformation if roi is None else "tf_crop_and_resize"
        attributes |= {
            "mode": draw.one_of(["linear", "cubic"]),
            "antialias": draw.maybe(1),
            "exclude_outside": draw.maybe(1),
            "cubic_coeff_a": draw.maybe(-0.5),
            "extrapolation_value": draw.maybe(7.0),
            "keep_aspect_ratio_policy": draw.one_of([None, None, "not_larger", "not_smaller"]),
            "tolerance": mixing_tolerance(dtype),
        }
    return draw.request(
        x,
        roi,
        *given,
        coordinate_transformation_mode=transformation,
        in_float64=False,
        **attributes,
    )


def upsample(draw):
    shape = draw.shape(1, 4, most=200, sizes=SIZES)
    x = draw.data(shape, draw.dtype())
    scales = [Fraction(draw.one_of([2, 2, 3, 4, 6]), 2) for _ in shape]
    counts = [int(size * scale) for size, scale in zip(shape, scales, strict=True)]
    return draw.request(
        x,
        np.array(scales, np.float32),
        formula=lambda *_: picked(x, range(x.ndim), counts, scales, "asymmetric", "floor"),
        tolerance=Tolerance(),
    )


def grid_sample(draw):
    dtype, rank = draw.dtype(), draw.one_of([1, 2, 2, 3])
    batch, channels = draw.integer(1, 2) * (draw.index % 8 != 2), draw.integer(1, 5)
    sizes, points = (draw.shape(rank, rank, most=300, empty=False) for _ in range(2))
    mode = draw.one_of(["linear", "cubic", "nearest"]) if dtype in MIXED else "nearest"

    def formula(x, grid, **attributes):
        y = images.grid_sample(x, grid, **attributes)
        if x.dtype.kind in "iu" and mode != "nearest":
            y = np.rint(y).clip(np.iinfo(x.dtype).min, np.iinfo(x.dtype).max)
        return y.astype(x.dtype)

    return draw.request(
        draw.data((batch, channels, *sizes), dtype),
        draw.data((batch, *points, rank), draw.dtype(1)),
        mode=mode,
        padding_mode=draw.one_of(["zeros", "border", "reflection"]),
        align_corners=draw.maybe(1),
        formula=formula,
        tolerance=Tolerance() if mode == "nearest" else mixing_tolerance(dtype),
    )


def affine_grid(draw):
    rank, batch = draw.integer(2, 3), draw.integer(1, 3)
    sizes = draw.shape(rank, rank, most=2000, empty=False, sizes=(2, 3, 7, 16, 33))
    theta = draw.data((batch, rank, rank + 1), draw.dtype())
    return draw.request(theta, np.array([batch, 3, *sizes]), align_corners=draw.maybe(1))


def roi_align(draw):
    dtype, boxes = draw.dtype(), draw.integer(1, 3) * (draw.index % 8 != 2)
    shape = (draw.integer(1, 2), draw.integer(1, 6), draw.integer(1, 12), draw.integer(1, 12))
    corners = draw.data((boxes, 2), "float32", -6, 8)
    rois = np.hstack([corners, corners + draw.data((boxes, 2), "float32", 0, 16)])
    return draw.request(
        draw.data(shape, dtype),
        rois.astype(dtype),
        draw.data((boxes,), "int64", 0, shape[0]),
        mode=draw.one_of(["avg", "max"]),
        output_height=draw.integer(1, 4),
        output_width=draw.integer(1, 4),
        sampling_ratio=draw.maybe(draw.integer(1, 3)),
        spatial_scale=draw.maybe(0.5),
        coordinate_transformation_mode=draw.maybe("output_half_pixel"),
    )


REQUESTS = {
    "ai.onnx.Resize": resize,
    "ai.onnx.Upsample": upsample,
    "ai.onnx.GridSample": grid_sample,
    "ai.onnx.AffineGrid": affine_grid,
    "ai.onnx.RoiAlign": roi_align,
}
