"""What wgpu.ops.QuantizeBlocks should give, in float64."""

import numpy as np

from reference.normalization import Array

_REACHES = {4: 8.8 - 0.25 * np.arange(9), 8: 128.05 - np.arange(9)}


def quantize_blocks(
    weight: Array, bits: int = 4, block_size: int = 32, scale_dtype: int = 0
) -> tuple[Array, Array]:
    """For finite weights, and blocks that are not all zeros."""
    zero = 2 ** (bits - 1)
    padded = np.pad(weight.astype(np.float64), [(0, 0), (0, -weight.shape[1] % block_size)])
    x = padded.reshape(len(weight), -1, block_size)

    def levels(scales: Array) -> Array:
        return np.asarray(np.clip(np.round(x / scales), -zero, zero - 1))

    def weighted(terms: Array) -> Array:
        return np.asarray((np.abs(x) * terms).sum(axis=-1, keepdims=True))

    extremes = np.take_along_axis(x, np.abs(x).argmax(axis=-1, keepdims=True), axis=-1)
    trials = levels(-extremes / _REACHES[bits].reshape(-1, 1, 1, 1))
    fits = weighted(trials * x) / weighted(trials**2)
    best = weighted((trials * fits - x) ** 2).argmin(axis=0, keepdims=True)
    dtype = {0: weight.dtype.name, 1: "float32", 10: "float16"}[scale_dtype]
    scales = np.take_along_axis(fits, best, axis=0)[0].astype(dtype)
    stored = (levels(scales) + zero).astype(np.uint8)
    return stored if bits == 8 else stored[..., ::2] | stored[..., 1::2] << 4, scales[..., 0]
