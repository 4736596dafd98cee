"""From a vector for each token to one for each text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

import wgpu_ops as ops

Mask = NDArray[np.bool_]


def _mean(vectors: ops.Tensor, kept: ops.Tensor) -> ops.Tensor:
    return ops.MaskedMean()(vectors, kept)


def _largest(vectors: ops.Tensor, kept: ops.Tensor) -> ops.Tensor:
    masked = ops.Where()(kept.reshape((*kept.shape, 1)), vectors, -np.inf)
    return ops.ReduceMax(keepdims=0)(masked, [1])


def _weighted_sum(vectors: ops.Tensor, weights: ops.Tensor) -> ops.Tensor:
    sums = weights.astype(vectors.dtype).reshape((len(weights), 1, -1)) @ vectors
    return sums.reshape((len(weights), -1))


def _first(kept: Mask) -> NDArray[Any]:
    return np.asarray(np.arange(kept.shape[1]) == kept.argmax(axis=1, keepdims=True))


def _last(kept: Mask) -> NDArray[Any]:
    return np.asarray(kept & (kept.cumsum(axis=1) == kept.sum(axis=1, keepdims=True)))


def _over_root(kept: Mask) -> NDArray[Any]:
    return np.asarray(kept / np.sqrt(kept.sum(axis=1, keepdims=True).clip(1)))


def _by_position(kept: Mask) -> NDArray[Any]:
    weights = kept * np.arange(1, kept.shape[1] + 1)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True).clip(1))


@dataclass(frozen=True)
class Mode:
    weigh: Callable[[Mask], NDArray[Any]]
    """On the host: from the tokens that count, [batch, sequence], to those chosen or to weights."""
    reduce: Callable[[ops.Tensor, ops.Tensor], ops.Tensor]


MODES = {
    "mean": Mode(np.asarray, _mean),
    "cls": Mode(_first, _mean),
    "lasttoken": Mode(_last, _mean),
    "max": Mode(np.asarray, _largest),
    "mean_sqrt_len_tokens": Mode(_over_root, _weighted_sum),
    "weightedmean": Mode(_by_position, _weighted_sum),
}


class Pooling:
    """One batch's modes, side by side. Made ahead of the encoder, its uploads share one submit."""

    def __init__(self, modes: Sequence[str], kept: Mask, device: ops.Device) -> None:
        self._modes = [MODES[name] for name in modes]
        self._weights = [ops.tensor(mode.weigh(kept), device=device) for mode in self._modes]

    def __call__(self, vectors: ops.Tensor) -> ops.Tensor:
        parts = [m.reduce(vectors, w) for m, w in zip(self._modes, self._weights, strict=True)]
        return parts[0] if len(parts) == 1 else ops.Concat(axis=1)(parts)
