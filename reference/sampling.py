"""The random bits of our ops, and what those that sample should give, in float64."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from onnx import helper

from reference.normalization import Array


def threefry(counters: Array, key: tuple[Any, Any], draw: Any = 0) -> Array:
    """Threefry-2x32-20 of (counter, draw), as pairs of words."""
    keys = np.array([*key, key[0] ^ key[1] ^ 0x1BD11BDA], np.uint32)
    a, b = counters.astype(np.uint32) + keys[0], np.full(len(counters), draw, np.uint32) + keys[1]
    for turn in range(1, 6):
        for bits in (13, 15, 26, 6) if turn % 2 else (17, 29, 16, 24):
            a = a + b
            b = a ^ (b << bits | b >> 32 - bits)
        a, b = a + keys[turn % 3], b + keys[(turn + 1) % 3] + turn
    return np.stack([a, b], -1)


def gumbel(bits: Array) -> Array:
    return np.asarray(-np.log(-np.log1p(-(bits + 0.5) / 2**32)))


def _pairs(count: int, seed: float, draw: Any, row: int = 0) -> Array:
    key = np.float32(seed).view(np.uint32).item(), row
    return threefry(np.arange(count), key, draw or 0)


def _fractions(shape: Sequence[int], seed: float, draw: Any) -> Array:
    return np.asarray((_pairs((math.prod(shape) + 1) // 2, seed, draw) >> 8) / 2**24)


def random_uniform(
    draw: Any = None,
    *,
    shape: Sequence[int],
    seed: float = 0,
    low: float = 0,
    high: float = 1,
    **_: int,
) -> Array:
    return np.resize(low + (high - low) * _fractions(shape, seed, draw), shape)


def random_normal(
    draw: Any = None,
    *,
    shape: Sequence[int],
    seed: float = 0,
    mean: float = 0,
    scale: float = 1,
    **_: int,
) -> Array:
    pairs = _fractions(shape, seed, draw)
    radii, angles = np.sqrt(-2 * np.log(1 - pairs[:, :1])), 2 * np.pi * pairs[:, 1]
    return np.resize(mean + scale * radii * np.stack([np.sin(angles), np.cos(angles)], -1), shape)


def _like(formula: Callable[..., Array]) -> Callable[..., Array]:
    return lambda like, draw=None, **attributes: formula(draw, shape=like.shape, **attributes)


def bernoulli(chances: Array, draw: Any = None, seed: float = 0, dtype: int = 0) -> Array:
    is_drawn = _pairs(chances.size, seed, draw)[:, 0].reshape(chances.shape) < chances * 2**32
    return np.asarray(is_drawn, helper.tensor_dtype_to_np_dtype(dtype) if dtype else float)


def multinomial(
    logits: Array, draw: Any = None, seed: float = 0, sample_size: int = 1, dtype: int = 6
) -> Array:
    rows = enumerate(np.repeat(logits, sample_size, 0))
    classes = [np.argmax(row + gumbel(_pairs(len(row), seed, draw, at)[:, 0])) for at, row in rows]
    return np.array(classes, helper.tensor_dtype_to_np_dtype(dtype)).reshape(-1, sample_size)


DRAWS: dict[str, Callable[..., Array]] = {
    "ai.onnx.Bernoulli": bernoulli,
    "ai.onnx.Multinomial": multinomial,
    "ai.onnx.RandomNormal": random_normal,
    "ai.onnx.RandomNormalLike": _like(random_normal),
    "ai.onnx.RandomUniform": random_uniform,
    "ai.onnx.RandomUniformLike": _like(random_uniform),
}
"""ONNX names no generator, so no other library can say what these give."""


def kept(scores: Array, top_k: int = 0, top_p: float = 1) -> Array:
    """Which tokens of one row pass both filters, given their logits over the temperature."""
    falling = np.sort(scores)[::-1]
    likelier = np.searchsorted(-falling, -scores)
    passes = likelier < (top_k or len(scores))
    weights = np.exp(falling - falling[0])[: passes.sum()]
    before = np.cumsum([0, *weights]) / weights.sum()
    if top_p < 1:
        passes[passes] = before[likelier[passes]] < top_p
    return np.asarray(passes | (likelier == 0))


def sample(
    logits: Array,
    seed: Array | int | None = None,
    counter: Array | int | None = None,
    temperature: float = 1,
    top_k: int = 0,
    top_p: float = 1,
) -> Array:
    largest = float(np.finfo(np.float32).max)
    rows = logits.reshape(-1, logits.shape[-1]).astype(np.float64)
    rows = np.nan_to_num(rows, nan=-largest, posinf=largest, neginf=-largest)
    is_possible = rows.max(axis=1) > -largest
    if temperature > 0 and rows.size:
        rows = (rows - rows.max(axis=1, keepdims=True)) / temperature
        key, draws = (np.ravel(0 if x is None else x).astype(np.uint32) for x in (seed, counter))
        places = np.arange(rows.shape[1])
        by_row = enumerate(np.broadcast_to(draws, len(rows)))
        bits = np.array([threefry(places, (key[0], row), draw)[:, 0] for row, draw in by_row])
        noise = gumbel(bits)
        rows = np.where([kept(scores, top_k, top_p) for scores in rows], rows + noise, -np.inf)
    tokens = np.where(is_possible, rows.argmax(axis=1), -1)
    return tokens.astype(np.int32).reshape(logits.shape[:-1])
