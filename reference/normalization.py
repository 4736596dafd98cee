"""The normalization ops' formulas in float64: `REFERENCES[op_id](attrs, inputs)`.

Attributes, inputs and outputs go by their Python names. Every output is returned.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Outputs = dict[str, Array]
Reference = Callable[[Mapping[str, Any], Mapping[str, Any]], Outputs]

REFERENCES: dict[str, Reference] = {}


def _reference(op_id: str) -> Callable[[Callable[..., Outputs]], Callable[..., Outputs]]:
    def register(formula: Callable[..., Outputs]) -> Callable[..., Outputs]:
        def reference(attrs: Mapping[str, Any], inputs: Mapping[str, Any]) -> Outputs:
            given = {name: _widened(data) for name, data in inputs.items() if data is not None}
            with np.errstate(all="ignore"):
                return formula(**given, **attrs)

        REFERENCES[op_id] = reference
        return formula

    return register


def _widened(data: Any) -> Array:
    array = np.asarray(data)
    return array.astype(np.float64) if array.dtype.kind == "f" else array


def _mean(x: Array, axes: tuple[int, ...]) -> Array:
    """Like `np.mean`, but NaN over no elements without a warning."""
    count = np.prod([x.shape[axis] for axis in axes], dtype=np.float64)
    return np.asarray(x.sum(axes, keepdims=True) / count)


def _moments(x: Array, axes: tuple[int, ...]) -> tuple[Array, Array]:
    mean = _mean(x, axes)
    # A row with an infinity has no statistics: its mean is NaN, like its variance.
    return np.where(np.isinf(mean), np.nan, mean), _mean(np.square(x - mean), axes)


def _trailing(x: Array, axis: int) -> tuple[int, ...]:
    return tuple(range(axis % x.ndim, x.ndim))


def _by_channel(values: Array, x: Array) -> Array:
    return values.reshape(values.shape + (1,) * (x.ndim - 2))


def _float32_sum(*addends: Array | None) -> Array:
    """With float32's rounding and float64's range."""
    present = [addend for addend in addends if addend is not None]
    with np.errstate(over="ignore", invalid="ignore"):
        total = sum(addend.astype(np.float32) for addend in present)
        return np.where(np.isfinite(total), total, sum(present)).astype(np.float64)


@_reference("ai.onnx.LayerNormalization")
def _layer(
    x: Array,
    scale: Array,
    b: Array | float = 0.0,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> Outputs:
    mean, variance = _moments(x, _trailing(x, axis))
    inverse = 1 / np.sqrt(variance + epsilon)
    return {"y": (x - mean) * inverse * scale + b, "mean": mean, "inv_std_dev": inverse}


@_reference("ai.onnx.SimplifiedLayerNormalization")
def _simplified(
    x: Array, scale: Array, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
) -> Outputs:
    inverse = 1 / np.sqrt(_mean(np.square(x), _trailing(x, axis)) + epsilon)
    return {"y": x * inverse * scale, "inv_std_var": inverse}


@_reference("ai.onnx.RMSNormalization")
def _rms(**arguments: Any) -> Outputs:
    return {"y": _simplified(**arguments)["y"]}


@_reference("com.microsoft.SkipLayerNormalization")
def _skip_layer(
    input: Array,
    skip: Array,
    gamma: Array,
    beta: Array | float = 0.0,
    bias: Array | None = None,
    epsilon: float = 1e-12,
) -> Outputs:
    total = _float32_sum(input, skip, bias)
    layer = _layer(total, gamma, beta, epsilon=epsilon)
    return {
        "output": layer["y"],
        "mean": layer["mean"],
        "inv_std_var": layer["inv_std_dev"],
        "input_skip_bias_sum": total,
    }


@_reference("com.microsoft.SkipSimplifiedLayerNormalization")
def _skip_simplified(
    input: Array, skip: Array, gamma: Array, bias: Array | None = None, epsilon: float = 1e-12
) -> Outputs:
    total = _float32_sum(input, skip, bias)
    layer = _simplified(total, gamma, epsilon=epsilon)
    return {
        "output": layer["y"],
        "mean": np.zeros_like(layer["inv_std_var"]),
        "inv_std_var": layer["inv_std_var"],
        "input_skip_bias_sum": total,
    }


@_reference("com.microsoft.EmbedLayerNormalization")
def _embed(
    input_ids: Array,
    word_embedding: Array,
    position_embedding: Array,
    gamma: Array,
    beta: Array,
    segment_ids: Array | int = 0,
    segment_embedding: Array | None = None,
    mask: Array | None = None,
    position_ids: Array | None = None,
    epsilon: float = 1e-12,
    mask_index_type: int = 1,
) -> Outputs:
    positions = np.arange(input_ids.shape[1]) if position_ids is None else position_ids
    segments = None if segment_embedding is None else segment_embedding[segment_ids]
    total = _float32_sum(word_embedding[input_ids], position_embedding[positions], segments)
    tokens = np.zeros(input_ids.shape, bool) if mask is None else mask == 1
    return {
        "output": _layer(total, gamma, beta, epsilon=epsilon)["y"],
        "mask_index": tokens.sum(axis=1).astype(np.int32),
        "embedding_sum": total,
    }


@_reference("ai.onnx.GroupNormalization")
def _group(
    x: Array, scale: Array, bias: Array, num_groups: int, epsilon: float = 1e-5, stash_type: int = 1
) -> Outputs:
    width = int(np.prod(x.shape[1:])) // max(num_groups, 1)
    groups = x.reshape(x.shape[0], num_groups, width)
    normalized = _layer(groups, np.ones(1), epsilon=epsilon)["y"].reshape(x.shape)
    return {"y": normalized * _by_channel(scale, x) + _by_channel(bias, x)}


@_reference("ai.onnx.InstanceNormalization")
def _instance(input: Array, scale: Array, b: Array, epsilon: float = 1e-5) -> Outputs:
    return {"output": _group(input, scale, b, input.shape[1], epsilon)["y"]}


@_reference("ai.onnx.BatchNormalization")
def _batch(
    x: Array,
    scale: Array,
    b: Array,
    input_mean: Array,
    input_var: Array,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    training_mode: int = 0,
) -> Outputs:
    mean, variance = _by_channel(input_mean, x), _by_channel(input_var, x)
    running = {}
    if training_mode:
        mean, variance = _moments(x, (0, *range(2, x.ndim)))
        running["running_mean"] = input_mean * momentum + mean.ravel() * (1 - momentum)
        running["running_var"] = input_var * momentum + variance.ravel() * (1 - momentum)
    normalized = (x - mean) / np.sqrt(variance + epsilon)
    return {"y": normalized * _by_channel(scale, x) + _by_channel(b, x), **running}


@_reference("ai.onnx.MeanVarianceNormalization")
def _mean_variance(x: Array, axes: tuple[int, ...] = (0, 2, 3), epsilon: float = 1e-9) -> Outputs:
    reduced = {axis % x.ndim for axis in axes} or range(x.ndim)
    mean, variance = _moments(x, tuple(reduced))
    return {"y": (x - mean) / (np.sqrt(variance) + epsilon)}


@_reference("ai.onnx.LpNormalization")
def _lp(input: Array, axis: int = -1, p: int = 2) -> Outputs:
    norm = (np.abs(input) ** p).sum(axis, keepdims=True) ** (1 / p)
    return {"output": np.where(norm == 0, 0.0, input / norm)}


@_reference("ai.onnx.Softmax")
def _softmax(input: Array, axis: int = -1) -> Outputs:
    return {"output": np.exp(_log_softmax(input, axis)["output"])}


@_reference("ai.onnx.LogSoftmax")
def _log_softmax(input: Array, axis: int = -1) -> Outputs:
    below = input - input.max(axis, keepdims=True, initial=-np.inf)
    return {"output": below - np.log(np.exp(below).sum(axis, keepdims=True))}


@_reference("ai.onnx.LRN")
def _lrn(
    x: Array, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0
) -> Outputs:
    channels = x.shape[1]
    before, after = min((size - 1) // 2, channels), min(size // 2, channels)
    squares = np.pad(np.square(x), [(0, 0), (before, after)] + [(0, 0)] * (x.ndim - 2))
    sums = sum(squares[:, start : start + channels] for start in range(before + after + 1))
    return {"y": x / (bias + alpha / size * sums) ** beta}
