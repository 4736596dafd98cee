"""From a vector for each token to one for each text."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

import wgpu_ops as ops

Mask = NDArray[np.bool_]
Vectors = ops.Tensor | NDArray[Any]


def pool(tokens: ops.Tensor, kept: Mask, modes: Sequence[str], normalize: bool) -> NDArray[Any]:
    """Pools [batch, sequence, hidden] over the `kept` tokens in each mode, side by side."""
    parts = [MODES[mode](tokens, kept) for mode in modes]
    vectors = parts[0] if len(parts) == 1 else np.hstack([np.asarray(part) for part in parts])
    return np.asarray(ops.LpNormalization(axis=-1, p=2)(vectors) if normalize else vectors)


def _mean(tokens: ops.Tensor, kept: Mask) -> Vectors:
    return ops.MaskedMean()(tokens, kept)


def _first(tokens: ops.Tensor, kept: Mask) -> Vectors:
    return _mean(tokens, np.arange(kept.shape[1]) == kept.argmax(axis=1, keepdims=True))


def _last(tokens: ops.Tensor, kept: Mask) -> Vectors:
    return _mean(tokens, kept & (kept.cumsum(axis=1) == kept.sum(axis=1, keepdims=True)))


def _largest(tokens: ops.Tensor, kept: Mask) -> Vectors:
    """On the host, for want of an op."""
    return np.asarray(np.max(np.asarray(tokens), axis=1, where=kept[..., None], initial=-np.inf))


def _sum_over_root(tokens: ops.Tensor, kept: Mask) -> Vectors:
    return _weighted_sum(tokens, kept / np.sqrt(kept.sum(axis=1, keepdims=True).clip(1)))


def _mean_by_position(tokens: ops.Tensor, kept: Mask) -> Vectors:
    weights = kept * np.arange(1, kept.shape[1] + 1)
    return _weighted_sum(tokens, weights / weights.sum(axis=1, keepdims=True).clip(1))


def _weighted_sum(tokens: ops.Tensor, weights: NDArray[Any]) -> Vectors:
    sums = ops.MatMul()(ops.tensor(weights[:, None], tokens.dtype), tokens)
    return sums.reshape((len(weights), tokens.shape[2]))


MODES: dict[str, Callable[[ops.Tensor, Mask], Vectors]] = {
    "mean": _mean,
    "cls": _first,
    "lasttoken": _last,
    "max": _largest,
    "mean_sqrt_len_tokens": _sum_over_root,
    "weightedmean": _mean_by_position,
}
