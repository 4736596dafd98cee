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


def rotate(x: Array, cosines: Array, sines: Array, interleaved: bool) -> Array:
    """Turns as many pairs of each head as there are angles."""
    pairs = np.arange(cosines.shape[-1])
    first, second = (2 * pairs, 2 * pairs + 1) if interleaved else (pairs, len(pairs) + pairs)
    turned = x.copy()
    turned[..., first] = cosines * x[..., first] - sines * x[..., second]
    turned[..., second] = sines * x[..., first] + cosines * x[..., second]
    return turned


def _rms_norm(x: Array, weight: Array, epsilon: float) -> Array:
    return np.asarray(x / np.sqrt((x * x).mean(axis=-1, keepdims=True) + epsilon) * weight)


def group_query_attention(*inputs: Any, cache_dtype: str = "float32", **attrs: Any) -> list[Array]:
    """A padding token's query counts as zeros. The cache rounds what it takes to its dtype."""
    query, key, value, past_key, past_value, last, total, cosines, sines, *rest = inputs
    ids, bias, sinks, _, _, q_norm, k_norm, counts = (*rest, *[None] * 8)[:8]
    heads, key_heads = attrs["num_heads"], attrs["kv_num_heads"]
    packed = query if key is None else np.concatenate([query, key, value], axis=2)
    q, k, v = np.split(split_heads(packed, heads + 2 * key_heads), [heads, heads + key_heads], 1)
    batch, _, tokens, size = q.shape
    lengths = np.reshape(last, (batch, 1)) + 1
    fresh = np.minimum(tokens, lengths) if counts is None else counts[:, None]
    places = lengths - fresh + np.arange(tokens)
    is_real = places < lengths

    if q_norm is not None and k_norm is not None:
        epsilon = attrs.get("qk_norm_epsilon", 1e-6)
        q = _rms_norm(q, q_norm, attrs.get("q_norm_epsilon", epsilon))
        k = _rms_norm(k, k_norm, attrs.get("k_norm_epsilon", epsilon))
    if attrs.get("do_rotary"):
        rows = np.where(is_real, places, 0) if ids is None else ids
        if ids is not None and total == tokens and counts is None:
            rows = ids[:1, :1] + np.arange(tokens)
        angles = cosines[rows][:, None], sines[rows][:, None], attrs.get("rotary_interleaved", 0)
        q, k = rotate(q, *angles), rotate(k, *angles)

    caches = []
    for past, new in (past_key, k), (past_value, v):
        past = new[:, :, :0] if past is None else past
        cache = np.zeros((batch, key_heads, max(past.shape[2], total), size), cache_dtype)
        cache[:, :, : past.shape[2]] = past
        cache.swapaxes(1, 2)[is_real.nonzero()[0], places[is_real]] = new.swapaxes(1, 2)[is_real]
        caches.append(cache)
    keys, values = (np.repeat(x[:, :, :total], heads // key_heads, 1).astype(float) for x in caches)

    q = np.where(is_real[:, None, :, None], q, 0)
    scores = q @ keys.swapaxes(2, 3) * (attrs.get("scale") or size**-0.5)
    if cap := attrs.get("softcap"):
        scores = cap * np.tanh(scores / cap)
    behind = places[:, None, :, None] - np.arange(total)
    window = attrs.get("local_window_size", -1)
    seen = (np.arange(total) < lengths[..., None, None]) & ((window < 0) | (behind < window))
    seen = seen & ((behind >= 0) | (attrs.get("causal") == 0))
    if bias is not None:
        scores, seen = scores + bias[..., :total], seen & (bias[..., :total] != -np.inf)
    if sinks is not None or attrs.get("smooth_softmax") == 1:
        last_axis = [(0, 0)] * 3 + [(0, 1)]
        scores, seen = np.pad(scores, last_axis), np.pad(seen, last_axis, constant_values=True)
        scores[..., -1] = 0 if sinks is None else sinks[:, None]
        values = _after(values, np.zeros((batch, heads, 1, size)))
    return [join_heads(attend(scores, seen, values)[0]), *caches]
