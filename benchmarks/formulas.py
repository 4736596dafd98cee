"""Each op as a PyTorch user would write it. In float64 these are also the reference.

A formula takes the op's inputs in order and its attributes by name. It gives the first output, or
a tuple with a function for each further one, so that only those asked for are computed.
PyTorch is a peer only for an op that has one.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import torch
from torch import Tensor
from torch.nn import functional

Outputs: TypeAlias = Tensor | tuple[Tensor | Callable[[], Tensor], ...]


def _axes_from(axis: int, x: Tensor) -> list[int]:
    return list(range(axis % x.dim(), x.dim()))


def _wide(x: Tensor) -> Tensor:
    return x.float() if x.dtype == torch.float16 else x


def layer_norm(
    x: Tensor, scale: Tensor, bias: Tensor | None, *, axis: int, epsilon: float, **_: Any
) -> Outputs:
    shape, axes = x.shape[axis:], _axes_from(axis, x)
    if scale.shape == shape and (bias is None or bias.shape == shape):
        y = functional.layer_norm(x, shape, scale, bias, epsilon)
    else:
        y = functional.layer_norm(x, shape, eps=epsilon) * scale
        y = y if bias is None else y + bias
    return (
        y,
        lambda: _wide(x).mean(axes, keepdim=True),
        lambda: (_wide(x).var(axes, correction=0, keepdim=True) + epsilon).rsqrt(),
    )


def rms_norm(x: Tensor, scale: Tensor, *, axis: int, epsilon: float, **_: Any) -> Outputs:
    shape = x.shape[axis:]
    if scale.shape == shape:
        y = functional.rms_norm(x, shape, scale, epsilon)
    else:
        y = functional.rms_norm(x, shape, eps=epsilon) * scale
    return y, lambda: (_wide(x).square().mean(_axes_from(axis, x), keepdim=True) + epsilon).rsqrt()


def skip_layer_norm(
    x: Tensor, skip: Tensor, gamma: Tensor, beta: Tensor | None, bias: Tensor | None, **rest: Any
) -> Outputs:
    total = x + skip if bias is None else x + skip + bias
    return (*layer_norm(total, gamma, beta, axis=-1, **rest), total)


def skip_rms_norm(
    x: Tensor, skip: Tensor, gamma: Tensor, bias: Tensor | None, **rest: Any
) -> Outputs:
    total = x + skip if bias is None else x + skip + bias
    y, inverse = rms_norm(total, gamma, axis=-1, **rest)
    return y, lambda: torch.zeros_like(total[..., :1]), inverse, total


def embed_layer_norm(
    ids: Tensor,
    segment_ids: Tensor | None,
    words: Tensor,
    positions: Tensor,
    segments: Tensor | None,
    gamma: Tensor,
    beta: Tensor,
    mask: Tensor | None,
    position_ids: Tensor | None,
    *,
    epsilon: float,
    **_: Any,
) -> Outputs:
    total = functional.embedding(ids, words)
    total = total + (positions[: ids.shape[1]] if position_ids is None else positions[position_ids])
    if segments is not None:
        total = total + (segments[0] if segment_ids is None else segments[segment_ids])
    return (
        functional.layer_norm(total, gamma.shape, gamma, beta, epsilon),
        lambda: torch.zeros_like(ids[:, 0]) if mask is None else (mask == 1).sum(1),
        total,
    )


def mean_variance_norm(x: Tensor, *, axes: tuple[int, ...], epsilon: float = 1e-9) -> Outputs:
    reduced = sorted({axis % x.dim() for axis in axes}) or list(range(x.dim()))
    deviation, mean = torch.std_mean(x, reduced, correction=0, keepdim=True)
    return (x - mean) / (deviation + epsilon)


def lp_norm(x: Tensor, *, axis: int, p: int) -> Outputs:
    return functional.normalize(x, p, axis)


def instance_norm(x: Tensor, scale: Tensor, bias: Tensor, *, epsilon: float) -> Outputs:
    return functional.instance_norm(x, weight=scale, bias=bias, eps=epsilon)


def group_norm(
    x: Tensor, scale: Tensor, bias: Tensor, *, num_groups: int, epsilon: float, **_: Any
) -> Outputs:
    return functional.group_norm(x, num_groups, scale, bias, epsilon)


def batch_norm(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    mean: Tensor,
    variance: Tensor,
    *,
    epsilon: float,
    momentum: float,
    training_mode: int,
) -> Outputs:
    if not training_mode:
        return functional.batch_norm(x, mean, variance, scale, bias, eps=epsilon)
    y, batch_mean, inverse = torch.native_batch_norm(x, scale, bias, None, None, True, 0, epsilon)
    return (
        y,
        lambda: mean * momentum + batch_mean * (1 - momentum),
        lambda: variance * momentum + (inverse**-2 - epsilon) * (1 - momentum),
    )


def local_response_norm(x: Tensor, *, size: int, alpha: float, beta: float, bias: float) -> Outputs:
    if size % 2:
        return functional.local_response_norm(x, size, alpha, beta, bias)
    # An even window leans the other way in PyTorch.
    return functional.local_response_norm(x.flip(1), size, alpha, beta, bias).flip(1)


def attention(
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None,
    mask: Tensor | None,
    past: None,
    attention_bias: Tensor | None,
    past_sequence_length: None,
    *,
    num_heads: int,
    scale: float | None = None,
    unidirectional: int = 0,
    **_: Any,
) -> Outputs:
    projected = functional.linear(x, weights.T, bias).view(*x.shape[:2], 3, num_heads, -1)
    query, key, value = projected.permute(2, 0, 3, 1, 4)
    if mask is not None:
        if mask.dim() == 1:
            mask = torch.arange(x.shape[1], device=x.device) < mask[:, None]
        mask = (mask != 0).view(len(mask), 1, -1, x.shape[1])
    is_causal = bool(unidirectional)
    if is_causal and (mask is not None or attention_bias is not None):
        earlier = torch.ones(x.shape[1], x.shape[1], dtype=torch.bool, device=x.device).tril()
        mask, is_causal = earlier if mask is None else mask & earlier, False
    if attention_bias is not None:
        mask = attention_bias if mask is None else torch.where(mask, attention_bias, -torch.inf)
    heads = functional.scaled_dot_product_attention(
        query, key, value, mask, is_causal=is_causal, scale=scale or None
    )
    return heads.transpose(1, 2).flatten(2)


def bias_split_gelu(x: Tensor, bias: Tensor) -> Outputs:
    value, gate = (x + bias).chunk(2, -1)
    return value * functional.gelu(gate)


def masked_mean(x: Tensor, mask: Tensor | None) -> Outputs:
    if mask is None:
        return x.mean(1)
    kept = (mask != 0)[..., None]
    return (x * kept).sum(1) / kept.sum(1).clamp(min=1)


FORMULAS: dict[str, Callable[..., Outputs]] = {
    "ai.onnx.BatchNormalization": batch_norm,
    "ai.onnx.GroupNormalization": group_norm,
    "ai.onnx.InstanceNormalization": instance_norm,
    "ai.onnx.LayerNormalization": layer_norm,
    "ai.onnx.LeakyRelu": lambda x, alpha: functional.leaky_relu(x, alpha),
    "ai.onnx.LogSoftmax": lambda x, axis: x.log_softmax(axis),
    "ai.onnx.LpNormalization": lp_norm,
    "ai.onnx.LRN": local_response_norm,
    "ai.onnx.MatMul": lambda a, b, *absent, **_: a @ b,
    "ai.onnx.MeanVarianceNormalization": mean_variance_norm,
    "ai.onnx.RMSNormalization": rms_norm,
    "ai.onnx.Sigmoid": torch.sigmoid,
    "ai.onnx.SimplifiedLayerNormalization": rms_norm,
    "ai.onnx.Softmax": lambda x, axis: x.softmax(axis),
    "ai.onnx.Softplus": functional.softplus,
    "ai.onnx.Tanh": torch.tanh,
    "com.microsoft.Attention": attention,
    "com.microsoft.BiasAdd": lambda x, bias, skip: x + bias + skip,
    "com.microsoft.BiasGelu": lambda x, bias: functional.gelu(x + bias),
    "com.microsoft.BiasSplitGelu": bias_split_gelu,
    "com.microsoft.EmbedLayerNormalization": embed_layer_norm,
    "com.microsoft.SkipLayerNormalization": skip_layer_norm,
    "com.microsoft.SkipSimplifiedLayerNormalization": skip_rms_norm,
    "wgpu.ops.MaskedMean": masked_mean,
}
