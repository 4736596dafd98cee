"""The model ops' formulas in float64: `REFERENCES[op_id](attrs, inputs)` gives outputs by name."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from reference.normalization import Array, Outputs, Reference

Named = Mapping[str, Any]

_erfc = np.vectorize(math.erfc, otypes=[np.float64])


def _wide(array: Any) -> Array:
    return np.asarray(array, np.float64)


def mat_mul(attrs: Named, inputs: Named) -> Outputs:
    return {"y": np.matmul(_wide(inputs["a"]), _wide(inputs["b"]))}


def bias_gelu(attrs: Named, inputs: Named) -> Outputs:
    # The limit at minus infinity is 0, which the formula gives only for a finite x.
    x = np.maximum(_wide(inputs["a"]) + _wide(inputs["b"]), np.finfo(np.float64).min)
    return {"c": 0.5 * x * _erfc(-x / math.sqrt(2))}


def kept_keys(mask: Array, batch: int, length: int) -> Array:
    """Any of Attention's forms of mask as [batch, length] booleans."""
    if mask.ndim == 2:
        return np.asarray((mask > 0) | (mask.shape[1] == 1))
    positions = np.arange(length)
    starts = mask[batch:, None] if len(mask) > batch else 0
    return (positions >= starts) & (positions < mask[:batch, None])


def attention(attrs: Named, inputs: Named) -> Outputs:
    projected = _wide(inputs["input"]) @ _wide(inputs["weights"]) + _wide(inputs.get("bias", 0))
    batch, length, columns = projected.shape
    heads = attrs["num_heads"]
    sizes = attrs.get("qkv_hidden_sizes", [columns // 3] * 3)
    q, k, v = (
        part.reshape(batch, length, heads, part.shape[2] // heads).swapaxes(1, 2)
        for part in np.split(projected, np.cumsum(sizes[:2]), axis=2)
    )
    scores = q @ k.swapaxes(2, 3) * (attrs.get("scale") or q.shape[3] ** -0.5)
    if "mask_index" in inputs:
        kept = kept_keys(np.asarray(inputs["mask_index"]), batch, length)
        filter_value = max(attrs.get("mask_filter_value", -10000), np.finfo(np.float64).min)
        scores += np.where(kept, 0, filter_value)[:, None, None]
    weights = np.exp(scores - scores.max(axis=3, keepdims=True, initial=-np.inf))
    result = weights @ v / weights.sum(axis=3, keepdims=True)
    return {"output": result.swapaxes(1, 2).reshape(batch, length, sizes[2])}


def masked_mean(attrs: Named, inputs: Named) -> Outputs:
    kept = np.asarray(inputs["mask"])[..., None] > 0
    total = np.where(kept, _wide(inputs["input"]), 0).sum(axis=1)
    return {"output": total / np.maximum(kept.sum(axis=1), 1)}


REFERENCES: dict[str, Reference] = {
    "ai.onnx.MatMul": mat_mul,
    "com.microsoft.Attention": attention,
    "com.microsoft.BiasGelu": bias_gelu,
    "wgpu.ops.MaskedMean": masked_mean,
}
