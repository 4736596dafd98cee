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
    return _with_bias(y[..., *map(slice, before, before + wanted)], bias)
