"""Pools and samplers in float64, where onnx's own evaluator is slow, inexact or wrong."""

import itertools
import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def _window_taps(
    size: int, kernel: int, stride: int, dilation: int, pads: Sequence[int], mode: str
) -> tuple[Array, int]:
    """The taps of each window along an axis, and where the padded axis ends."""
    span = (kernel - 1) * dilation + 1
    before, after = pads
    if mode.startswith("SAME"):
        count = -(-size // stride)
        total = max((count - 1) * stride + span - size, 0)
        before = total // 2 if mode == "SAME_UPPER" else total - total // 2
        after = total - before
    elif mode == "ceil":
        count = -(-(size + before + after - span) // stride) + 1
        count -= (count - 1) * stride >= size + before
    else:
        count = (size + before + after - span) // stride + 1
    starts = np.arange(count) * stride - before
    return starts[:, None] + np.arange(kernel) * dilation, size + after


def _windows(
    x: Array,
    kernel_shape: Sequence[int],
    strides: Sequence[int] | None = None,
    dilations: Sequence[int] | None = None,
    pads: Sequence[int] | None = None,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
) -> tuple[Array, Array]:
    """Along a last axis, the flat index of each tap or -1, and whether it is within the padding."""
    rank = x.ndim - 2
    mode = "ceil" if ceil_mode and auto_pad == "NOTSET" else auto_pad
    index = np.arange(math.prod(x.shape[:2])).reshape(x.shape[:2] + (1,) * 2 * rank)
    inside = padded = np.ones(index.shape, bool)
    for axis, (size, kernel) in enumerate(zip(x.shape[2:], kernel_shape, strict=True)):
        stride, dilation = (steps[axis] if steps else 1 for steps in (strides, dilations))
        own_pads = pads[axis::rank] if pads else (0, 0)
        taps, end = _window_taps(size, kernel, stride, dilation, own_pads, mode)
        shape = [1] * 2 * rank
        shape[axis], shape[rank + axis] = taps.shape
        taps = taps.reshape(shape)
        index = index * size + taps
        inside = inside & (taps >= 0) & (taps < size)
        padded = padded & (taps < end)
    flat = (*index.shape[: x.ndim], math.prod(kernel_shape))
    return np.where(inside, index, -1).reshape(flat), padded.reshape(flat)


def _at(x: Array, index: Array, padding: float) -> Array:
    return np.append(x.astype(np.float64), padding)[index]


def max_pool(x: Array, storage_order: int = 0, **window: Any) -> tuple[Array, Array]:
    index, _ = _windows(x, **window)
    values = _at(x, index, -np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min)
    greatest = values.max(-1, keepdims=True)
    first = (((values == greatest) | np.isnan(values)) & (index >= 0)).argmax(-1, keepdims=True)
    order = (0, 1, *range(x.ndim - 1, 1, -1)) if storage_order else range(x.ndim)
    numbers = np.arange(x.size).reshape([x.shape[axis] for axis in order]).transpose(order)
    chosen = np.take_along_axis(index, first, -1)[..., 0]
    return greatest[..., 0].astype(x.dtype), np.append(numbers, -1)[chosen]


def average_pool(x: Array, count_include_pad: int = 0, **window: Any) -> Array:
    index, padded = _windows(x, **window)
    counts = (padded if count_include_pad else index >= 0).sum(-1)
    return np.asarray(_at(x, index, 0).sum(-1) / np.maximum(counts, 1))


def lp_pool(x: Array, p: int = 2, **window: Any) -> Array:
    return np.asarray(np.linalg.norm(_at(x, _windows(x, **window)[0], 0), p, axis=-1))


def _filter(distance: Array, mode: str, slope: float = -0.75) -> Array:
    d = np.abs(distance)
    if mode == "linear":
        return np.asarray(np.maximum(1 - d, 0))
    near = np.polyval([slope + 2, -slope - 3, 0, 1], d)
    return np.where(d < 1, near, np.where(d < 2, slope * np.polyval([1, -5, 8, -4], d), 0))


def nearest_picks(size: int, count: int, scale: Fraction, transformation: str, mode: str) -> Array:
    """The elements that Resize takes along an axis, by exact arithmetic."""
    half = Fraction(1, 2)

    def pick(i: int) -> int:
        centred = (i + half) / scale - half
        position = {
            "half_pixel": centred,
            "half_pixel_symmetric": centred + (size - count / scale) / 2,
            "pytorch_half_pixel": centred * (count > 1),
            "tf_half_pixel_for_nn": centred + half,
            "align_corners": Fraction(i * (size - 1), max(count - 1, 1)),
            "asymmetric": i / scale,
        }[transformation]
        return {
            "floor": math.floor(position),
            "ceil": math.ceil(position),
            "round_prefer_floor": math.ceil(position - half),
            "round_prefer_ceil": math.floor(position + half),
        }[mode]

    picks = range(size) if scale == 1 else map(pick, range(count))
    return np.asarray(np.clip(np.fromiter(picks, int), 0, size - 1))


def grid_sample(
    x: Array, grid: Array, mode: str = "linear", padding_mode: str = "zeros", align_corners: int = 0
) -> Array:
    """Mixes of integers are not rounded."""
    axes = []
    for size, coordinate in zip(x.shape[2:], np.moveaxis(grid, -1, 0)[::-1], strict=True):
        position = (coordinate * (size - align_corners) + size - 1) / 2
        if mode == "nearest":
            taps = [(np.rint(position), np.ones(position.shape, x.dtype))]
        else:
            indices = [np.floor(position) + tap for tap in range(-1, 3)]
            taps = [(index, _filter(index - position, mode)) for index in indices]
        axes.append([_padded(*tap, size, padding_mode, align_corners) for tap in taps])
    images = np.arange(len(x)).reshape((-1,) + (1,) * (grid.ndim - 2))
    channels_last = np.moveaxis(x, 1, -1)
    total = sum(
        channels_last[(images, *(index for index, _ in corner))]
        * np.prod([weight for _, weight in corner], 0)[..., None]
        for corner in itertools.product(*axes)
    )
    return np.moveaxis(np.asarray(total), -1, 1)


def _padded(index: Array, weight: Array, size: int, mode: str, aligns: int) -> tuple[Array, Array]:
    index = index.astype(int)
    if mode == "reflection":
        back = range(size - 2, 0, -1) if aligns else range(size - 1, -1, -1)
        return np.take([*range(size), *back], index, mode="wrap"), weight
    inside = (index >= 0) & (index < size)
    return np.clip(index, 0, size - 1), weight * inside if mode == "zeros" else weight


def max_roi_pool(x: Array, rois: Array, pooled_shape: list[int], spatial_scale: float = 1) -> Array:
    def bin_of(first: int, last: int, at: int, bins: int) -> slice:
        extent = max(last - first + 1, 1)
        ends = first + at * extent // bins, first - (at + 1) * -extent // bins
        return slice(*np.maximum(ends, 0))

    scaled = rois[:, 1:] * spatial_scale
    boxes = np.trunc(scaled + np.copysign(0.5, scaled)).astype(int)
    y = np.zeros((len(rois), x.shape[1], *pooled_shape))
    for roi, row, column in np.ndindex(len(rois), *pooled_shape):
        left, top, right, bottom = boxes[roi]
        rows = bin_of(top, bottom, row, pooled_shape[0])
        part = x[int(rois[roi, 0]), :, rows, bin_of(left, right, column, pooled_shape[1])]
        if part.size:
            y[roi, :, row, column] = part.max((1, 2))
    return y
