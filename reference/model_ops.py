"""The model ops' formulas in float64: `REFERENCES[op_id](attrs, inputs)` gives outputs by name."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from reference.attention import filtered_attention, split_heads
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


def attention(attrs: Named, inputs: Named) -> Outputs:
    projected = _wide(inputs["input"]) @ _wide(inputs["weights"]) + _wide(inputs.get("bias", 0))
    sizes = attrs.get("qkv_hidden_sizes", [projected.shape[2] // 3] * 3)
    q, k, v = (
        split_heads(part, attrs["num_heads"])
        for part in np.split(projected, np.cumsum(sizes[:2]), axis=2)
    )
    mask = np.asarray(inputs["mask_index"]) if "mask_index" in inputs else None
    output, _ = filtered_attention(q, k, v, mask, inputs.get("attention_bias"), 0, **attrs)
    return {"output": output}


def group_norm(x: Array, gamma: Array, beta: Array, **attrs: Any) -> Array:
    """With its inputs in ONNX's order."""
    axis = -1 if attrs.get("channels_last", 1) else 1
    image, groups = np.moveaxis(x, axis, -1), attrs["groups"]
    grouped = image.reshape(len(x), math.prod(image.shape[1:-1]), groups, len(gamma) // groups)
    count = max(grouped.shape[1] * grouped.shape[3], 1)
    centred = grouped - grouped.sum(axis=(1, 3), keepdims=True) / count
    variance = (centred**2).sum(axis=(1, 3), keepdims=True) / count
    y = (centred / np.sqrt(variance + attrs.get("epsilon", 1e-5))).reshape(
        image.shape
    ) * gamma + beta
    return _wide(np.moveaxis(y / (1 + np.exp(-y)) if attrs["activation"] else y, -1, axis))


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
