"""Linear, LinearNBits and MatMulNBits in float64."""

from collections.abc import Callable
from typing import Any

import numpy as np

from reference.normalization import Array

_ROUNDED_TOGETHER = 32


def unpacked(packed: Array, bits: int) -> Array:
    """The fields of each row of bytes, the lowest bits first."""
    fields = packed[..., None] >> np.arange(0, 8, bits) & (2**bits - 1)
    return np.asarray(fields.reshape(*packed.shape[:-1], packed.shape[-1] * 8 // bits))


def dequantized(weight: Array, scales: Array, zero_points: Array | None, bits: int) -> Array:
    """[N, blocks * block_size]."""
    lines, blocks, block_bytes = weight.shape
    if zero_points is None:
        zero_points = np.full((lines, blocks), 2.0 ** (bits - 1))
    elif zero_points.dtype == np.uint8:
        zero_points = zero_points.reshape(lines, -(-blocks * bits // 8))
        zero_points = unpacked(zero_points, bits)[:, :blocks]
    centered = np.float64(unpacked(weight, bits)) - zero_points.reshape(lines, blocks, 1)
    scaled = centered * scales.reshape(lines, blocks, 1)
    return np.asarray(scaled.reshape(lines, blocks * block_bytes * 8 // bits))


def rounded_to_bytes(x: Array) -> Array:
    """Each 32 activations as whole multiples of 1/127 of their largest magnitude."""
    rounded = np.array(x, np.float64)
    for first in range(0, x.shape[-1], _ROUNDED_TOGETHER):
        block = rounded[..., first : first + _ROUNDED_TOGETHER]
        step = np.abs(block).max(-1, keepdims=True) / 127
        block[...] = np.rint(block / np.where(step == 0, 1, step)) * step
    return rounded


def linear(
    x: Array,
    weight: Array,
    bias: Array | None = None,
    norm_scale: Array | None = None,
    residual: Array | None = None,
    *,
    epsilon: float = 1e-5,
    gated: int = 0,
    in_bytes: bool = False,
) -> Array:
    x = np.asarray(x, np.float64)
    if norm_scale is not None and x.size:
        x = x / np.sqrt(np.square(x).mean(-1, keepdims=True) + epsilon) * norm_scale
    y = (rounded_to_bytes(x) if in_bytes else x) @ weight.T + (0 if bias is None else bias)
    if gated:
        gate, up = np.split(y, 2, -1)
        y = gate / (1 + np.exp(-gate)) * up
    return np.asarray(y if residual is None else y + residual)


def linear_n_bits(
    x: Array,
    weight: Array,
    scales: Array,
    bias: Array | None = None,
    norm_scale: Array | None = None,
    residual: Array | None = None,
    zero_points: Array | None = None,
    *,
    bits: int = 4,
    block_size: int = 32,
    accuracy_level: int = 0,
    **fused: Any,
) -> Array:
    dense = dequantized(weight, scales, zero_points, bits)[:, : x.shape[-1]]
    in_bytes = accuracy_level == 4 and bits >= 4 and block_size >= _ROUNDED_TOGETHER
    return linear(x, dense, bias, norm_scale, residual, in_bytes=in_bytes, **fused)


def mat_mul_n_bits(
    a: Array,
    b: Array,
    scales: Array,
    zero_points: Array | None = None,
    g_idx: None = None,
    bias: Array | None = None,
    **attributes: Any,
) -> Array:
    del attributes["K"], attributes["N"]
    return linear_n_bits(a, b, scales, bias, zero_points=zero_points, **attributes)


FORMULAS: dict[str, Callable[..., Array]] = {"Linear": linear, "LinearNBits": linear_n_bits}
