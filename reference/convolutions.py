"""Convolutions, a tap at a time, in the precision of their inputs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Ints = Sequence[int] | None


def _steps(given: Ints, rank: int, default: int = 1) -> Array:
    return np.array(given or [default] * rank)


def _before(total: Array, auto_pad: str) -> Array:
    return total // 2 if auto_pad == "SAME_UPPER" else total - total // 2


def _reached(tap: Sequence[int], dilations: Array, strides: Array, counts: Array) -> Any:
    """The index of what one tap of every window reaches."""
    axes = zip(tap * dilations, strides, counts, strict=True)
    return (..., *(slice(start, start + count * stride, stride) for start, stride, count in axes))


def _cropped(array: Array, before: Array, sizes: Array) -> Array:
    kept: Any = (..., *map(slice, before, before + sizes))
    return np.asarray(array[kept])


def _grouped(array: Array, axis: int, group: int) -> Array:
    shape = array.shape
    return array.reshape(*shape[:axis], group, shape[axis] // group, *shape[axis + 1 :])


def _with_bias(grouped: Array, bias: Array | None) -> Array:
    images, group, channels, *sizes = grouped.shape
    y = grouped.reshape(images, group * channels, *sizes)
    return y if bias is None else y + bias.reshape(-1, *[1] * len(sizes))


def conv(
    x: Array,
    w: Array,
    bias: Array | None = None,
    *,
    group: int = 1,
    strides: Ints = None,
    dilations: Ints = None,
    pads: Ints = None,
    auto_pad: str = "NOTSET",
    kernel_shape: Ints = None,
) -> Array:
    sizes, kernel = np.array(x.shape[2:]), np.array(w.shape[2:])
    stride, dilation = _steps(strides, len(sizes)), _steps(dilations, len(sizes))
    span = (kernel - 1) * dilation + 1
    before, after = _steps(pads, 2 * len(sizes), 0).reshape(2, -1)
    if auto_pad.startswith("SAME"):
        total = np.maximum(0, (sizes - 1) // stride * stride + span - sizes)
        before = _before(total, auto_pad)
        after = total - before
    padded = _grouped(np.pad(x, [(0, 0), (0, 0), *zip(before, after, strict=True)]), 1, group)
    counts = (sizes + before + after - span) // stride + 1
    terms = (
        np.einsum(
            "ngc...,gmc->ngm...",
            padded[_reached(tap, dilation, stride, counts)],
            _grouped(w, 0, group)[..., *tap],
        )
        for tap in np.ndindex(*kernel)
    )
    return _with_bias(np.asarray(sum(terms)), bias)


def conv_transpose(
    x: Array,
    w: Array,
    bias: Array | None = None,
    *,
    group: int = 1,
    strides: Ints = None,
    dilations: Ints = None,
    pads: Ints = None,
    auto_pad: str = "NOTSET",
    kernel_shape: Ints = None,
    output_padding: Ints = None,
    output_shape: Ints = None,
) -> Array:
    sizes, kernel = np.array(x.shape[2:]), np.array(w.shape[2:])
    stride, dilation = _steps(strides, len(sizes)), _steps(dilations, len(sizes))
    full = (sizes - 1) * stride + (kernel - 1) * dilation + 1
    full += _steps(output_padding, len(sizes), 0)
    before, after = _steps(pads, 2 * len(sizes), 0).reshape(2, -1)
    wanted = full - before - after
    if output_shape or auto_pad.startswith("SAME"):
        wanted = np.array(output_shape or sizes * stride)
        before = _before(np.maximum(0, full - wanted), auto_pad)
    y = np.zeros((len(x), group, w.shape[1], *np.maximum(full, wanted)), x.dtype)
    for tap in np.ndindex(*kernel):
        y[_reached(tap, dilation, stride, sizes)] += np.einsum(
            "ngc...,gcm->ngm...", _grouped(x, 1, group), _grouped(w, 0, group)[..., *tap]
        )
    return _with_bias(_cropped(y, before, wanted), bias)


def _interpolated(x: Array, positions: Array) -> Array:
    """Of [images, channels, axes...] at [axes, images, channels, windows...], with 0 outside."""
    planes = np.indices(positions.shape[1:], sparse=True)[:2]
    sizes = np.reshape(x.shape[2:], (-1, *[1] * (positions.ndim - 1)))
    total = np.zeros(positions.shape[1:])
    for corner in np.ndindex(*[2] * len(positions)):
        at = np.floor(positions).astype(int) + np.reshape(corner, sizes.shape)
        weight = ((1 - abs(positions - at)) * (at >= 0) * (at < sizes)).prod(0)
        total += weight * x[*planes, *np.clip(at, 0, sizes - 1)]
    return total


def deform_conv(
    x: Array,
    w: Array,
    offset: Array,
    bias: Array | None = None,
    mask: Array | None = None,
    *,
    group: int = 1,
    offset_group: int = 1,
    strides: Ints = None,
    dilations: Ints = None,
    pads: Ints = None,
    kernel_shape: Ints = None,
) -> Array:
    rank, kernel, counts = x.ndim - 2, w.shape[2:], offset.shape[2:]

    def by_channel(array: Array, *inner: int) -> Array:
        grouped = array.reshape(len(x), offset_group, *kernel, *inner, *counts)
        return grouped.repeat(x.shape[1] // offset_group, 1)

    def by_axis(values: Array) -> Array:
        return values.reshape(rank, 1, 1, *[1] * rank)

    moves = by_channel(offset, rank)
    starts = np.indices(counts)[:, None, None] * by_axis(_steps(strides, rank))
    starts -= by_axis(_steps(pads, 2 * rank, 0)[:rank])
    y = np.zeros((len(x), group, len(w) // group, *counts))
    for tap in np.ndindex(*kernel):
        unmoved = starts + by_axis(_steps(dilations, rank) * tap)
        samples = _interpolated(x, unmoved + np.moveaxis(moves[:, :, *tap], 2, 0))
        samples *= 1 if mask is None else by_channel(mask)[:, :, *tap]
        weights = _grouped(w, 0, group)[..., *tap]
        y += np.einsum("ngc...,gmc->ngm...", _grouped(samples, 1, group), weights)
    return _with_bias(y, bias)


def col2im(
    columns: Array,
    sizes: Array,
    kernel: Array,
    *,
    strides: Ints = None,
    dilations: Ints = None,
    pads: Ints = None,
) -> Array:
    stride, dilation = _steps(strides, len(sizes)), _steps(dilations, len(sizes))
    before, after = _steps(pads, 2 * len(sizes), 0).reshape(2, -1)
    counts = (sizes + before + after - (kernel - 1) * dilation - 1) // stride + 1
    planes = len(columns), columns.shape[1] // kernel.prod()
    blocks = columns.reshape(*planes, *kernel, *counts)
    image = np.zeros((*planes, *sizes + before + after), columns.dtype)
    for tap in np.ndindex(*kernel):
        image[_reached(tap, dilation, stride, counts)] += blocks[:, :, *tap]
    return _cropped(image, before, sizes)
