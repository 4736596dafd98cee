"""The attention ops' formulas in float64, with inputs in ONNX's order and attributes by name."""

from typing import Any

import numpy as np

from reference.normalization import Array


def split_heads(x: Array, heads: int) -> Array:
    """[batch, length, heads * size] as [batch, heads, length, size]. Rank 4 is that already."""
    if x.ndim == 4:
        return x
    return x.reshape(*x.shape[:2], heads, x.shape[2] // heads).swapaxes(1, 2)


def join_heads(x: Array) -> Array:
    return x.swapaxes(1, 2).reshape(len(x), x.shape[2], x.shape[1] * x.shape[3])


def attend(scores: Array, seen: Array, values: Array) -> tuple[Array, Array]:
    """The result and the weights. A key that is not `seen` has no effect, whatever it holds."""
    seen = np.broadcast_to(seen, scores.shape)
    largest = scores.max(axis=3, keepdims=True, initial=-np.inf, where=seen)
    weights = np.exp(np.subtract(scores, largest, np.full(scores.shape, -np.inf), where=seen))
    weights /= weights.sum(axis=3, keepdims=True) + ~seen.any(axis=3, keepdims=True)
    if np.isfinite(values).all():
        return weights @ values, weights
    terms = weights[..., None] * values[:, :, None]
    return terms.sum(axis=3, where=seen[..., None]), weights


def _after(past: Array | None, new: Array) -> Array:
    return new if past is None else np.concatenate([past, new], axis=2)


def attention(
    q: Array,
    k: Array,
    v: Array,
    mask: Array | None = None,
    past_key: Array | None = None,
    past_value: Array | None = None,
    lengths: Array | None = None,
    **attrs: Any,
) -> tuple[Array, ...]:
    queries = split_heads(q, attrs.get("q_num_heads", 0))
    keys = _after(past_key, split_heads(k, attrs.get("kv_num_heads", 0)))
    values = _after(past_value, split_heads(v, attrs.get("kv_num_heads", 0)))
    shared = np.arange(queries.shape[1]) // (queries.shape[1] // keys.shape[1])
    scaled = queries @ keys[:, shared].swapaxes(2, 3) * attrs.get("scale", keys.shape[3] ** -0.5)
    cap = attrs.get("softcap", 0)
    capped = cap * np.tanh(scaled / cap) if cap > 0 else scaled

    query_count, key_count = scaled.shape[2:]
    key = np.arange(key_count)
    used = key_count if lengths is None else lengths.reshape(-1, 1, 1, 1)
    first = key_count - k.shape[-2] if lengths is None else used - query_count
    ahead = key - (first + np.arange(query_count)[:, None])
    left = attrs.get("left_window_size", -1)
    right = 0 if attrs.get("is_causal") else attrs.get("right_window_size", -1)
    seen = (key < used) & ((left < 0) | (-ahead <= left)) & ((right < 0) | (ahead <= right))

    bias = np.zeros(scaled.shape)
    if mask is not None:
        bias[..., mask.shape[-1] :] = -np.inf
        bias[..., : mask.shape[-1]] = np.where(mask, 0, -np.inf) if mask.dtype == bool else mask
    seen = seen & (bias != -np.inf)
    y, weights = attend(capped + bias, seen, values[:, shared])
    stages = scaled, capped, np.where(seen, capped + bias, -np.inf), weights
    shown = stages[attrs.get("qk_matmul_output_mode", 0)]
    return y if q.ndim == 4 else join_heads(y), keys, values, shown


def kept_keys(mask: Array, batch: int, length: int) -> Array:
    """Any of ONNX Runtime's forms of mask as [batch, queries or 1, length] booleans."""
    if mask.ndim == 3:
        return np.asarray(mask > 0)
    if mask.ndim == 2:
        return np.asarray((mask > 0) | (mask.shape[1] != length))[:, None]
    positions = np.arange(length)
    starts = mask[batch:, None] if len(mask) == 2 * batch else 0
    return np.asarray((positions >= starts) & (positions < mask[:batch, None]))[:, None]


def filtered_attention(
    q: Array, k: Array, v: Array, mask: Array | None, bias: Array | None, past: int, **attrs: Any
) -> tuple[Array, Array]:
    """What ONNX Runtime's ops share, on heads. Gives the result and the scores."""
    scores = q @ k.swapaxes(2, 3) * (attrs.get("scale") or q.shape[3] ** -0.5)
    batch, _, query_count, key_count = scores.shape
    seen = np.ones(scores.shape, bool)
    if bias is not None:
        scores = scores + bias
        seen &= bias != -np.inf
    if mask is not None:
        filter_value = max(attrs.get("mask_filter_value", -10000), np.finfo(np.float64).min)
        scores = scores + np.where(kept_keys(mask, batch, key_count), 0, filter_value)[:, None]
    if attrs.get("unidirectional") and query_count > 1:
        seen &= np.tri(query_count, key_count, past, bool)
    return join_heads(attend(scores, seen, v)[0]), np.where(seen, scores, -np.inf)


def multi_head_attention(
    query: Array,
    key: Any = None,
    value: Any = None,
    bias: Array | None = None,
    mask: Array | None = None,
    attention_bias: Array | None = None,
    past_key: Array | None = None,
    past_value: Array | None = None,
    **attrs: Any,
) -> tuple[Array, ...]:
    """Its scores are minus infinity where the op gives the lowest number of its dtype."""
    heads = attrs["num_heads"]
    if key is None:
        q, k, v = query.transpose(3, 0, 2, 1, 4)
    elif value is None:
        q, (k, v) = split_heads(query, heads), key.transpose(3, 0, 2, 1, 4)
    else:
        q, k, v = (split_heads(x, heads) for x in (query, key, value))
    if bias is not None:
        hidden = heads * q.shape[3]
        own = [part.reshape(heads, 1, -1) for part in np.split(bias, [hidden, 2 * hidden])]
        q = q + own[0]
        if key is None or key.ndim != 4:
            k, v = k + own[1], v + own[2]
    k, v = _after(past_key, k), _after(past_value, v)
    past = 0 if past_key is None else past_key.shape[2]
    output, scores = filtered_attention(q, k, v, mask, attention_bias, past, **attrs)
    return output, k, v, scores
