from functools import partial

import numpy as np

from reference import attention as formulas

HEAD_SIZES = (1, 4, 8, 8, 13, 40, 64, 132)


def lengths(draw):
    """Queries, new keys and past keys."""
    counts = [draw.one_of([1, 1, 2, 7, 33, 70]), draw.one_of([1, 5, 64, 150, 400])]
    if draw.index % 8 == 2:
        counts[draw.integer(0, 1)] = 0
    return *counts, draw.one_of([None, None, 0, 3, 70])


def splitting(draw):
    return draw.one_of([{}, {"ATTENTION_WORKGROUPS": 1}])


def attention(draw):
    dtype, batch, key_heads = draw.dtype(), draw.integer(1, 2), draw.integer(1, 2)
    heads = key_heads * draw.one_of([1, 1, 2, 3])
    value_dtype = dtype if draw.coin(0.8) else draw.dtype(2)
    queries, new, past = lengths(draw)
    keys = new + (past or 0)
    size, value_size = draw.one_of(HEAD_SIZES), draw.one_of(HEAD_SIZES)
    tensors = [
        draw.data((batch, heads, queries, size), dtype),
        draw.data((batch, key_heads, new, size), dtype),
        draw.data((batch, key_heads, new, value_size), value_dtype),
    ]
    counts = {}
    if draw.coin():
        tensors = list(map(formulas.join_heads, tensors))
        counts = {"q_num_heads": heads, "kv_num_heads": key_heads}

    shape = (*draw.broadcastable((batch, heads, queries)), max(keys - draw.one_of([0, 0, 3]), 0))
    mask_dtype = draw.one_of([dtype, "bool", draw.dtype(3)])
    mask = draw.data(shape, mask_dtype, -3, 3)
    if mask.dtype.kind == "f":
        mask[draw.rng.random(shape) < 0.3] = -np.inf
    if past is None:
        cache = None, None, draw.maybe(draw.data((batch,), "int64", 0, keys + 1))
    else:
        cache = (
            draw.data((batch, key_heads, past, size), dtype),
            draw.data((batch, key_heads, past, value_size), value_dtype),
        )
    return draw.request(
        *tensors,
        draw.maybe(mask),
        *cache,
        **counts,
        is_causal=draw.maybe(1),
        scale=draw.maybe(0.25),
        softcap=draw.one_of([None, None, 2.0]),
        left_window_size=draw.one_of([None, None, 0, 40]),
        right_window_size=draw.one_of([None, None, 2, 2**40]),
        qk_matmul_output_mode=draw.index % 4,
        outputs=[True, *[draw.coin()] * 2, draw.coin()],
        tunables=splitting(draw),
        formula=formulas.attention,
    )


def multi_head_attention(draw):
    dtype, batch, heads = draw.dtype(), draw.integer(1, 2), draw.integer(1, 3)
    queries, new, past = lengths(draw)
    size = value_size = draw.one_of(HEAD_SIZES)
    form = draw.one_of(["tokens", "tokens", "heads", "packed keys", "packed"])
    if form == "packed":
        new = queries
        shapes = [(batch, new, heads, 3, size), None, None]
    elif form == "packed keys":
        shapes = [(batch, queries, heads * size), (batch, new, heads, 2, size), None]
    else:
        value_size = draw.one_of(HEAD_SIZES)
        shapes = [(batch, queries, heads * size)] + [
            (batch, heads, new, own) if form == "heads" else (batch, new, heads * own)
            for own in (size, value_size)
        ]
    keys = new + (past or 0)
    # A float16 cache rounds the sum of a key and its bias.
    caches = draw.coin()
    has_bias = draw.coin() and not (caches and dtype == "float16")
    masks = [
        draw.data((batch,), "int32", 0, keys + 1),
        draw.data((batch, keys), draw.dtype(4), 0, 2),
        draw.data((batch, queries, keys), draw.dtype(4), 0, 2),
    ]
    score_shape = draw.one_of([1, batch]), draw.one_of([1, heads]), queries, keys

    def formula(*inputs, **attributes):
        *results, scores = formulas.multi_head_attention(*inputs, **attributes)
        return *results, np.maximum(scores, np.finfo(dtype).min)

    return draw.request(
        *(shape and draw.data(shape, dtype) for shape in shapes),
        draw.data((heads * (2 * size + value_size),), dtype) if has_bias else None,
        draw.one_of([None, *masks]),
        draw.maybe(draw.data(score_shape, dtype)),
        *(
            None if past is None else draw.data((batch, heads, past, own), dtype)
            for own in (size, value_size)
        ),
        num_heads=heads,
        scale=draw.maybe(0.25),
        mask_filter_value=draw.maybe(-2.0),
        unidirectional=None if 1 < queries < new else draw.maybe(1),
        outputs=[True, caches, caches, draw.coin(0.3)],
        tunables=splitting(draw),
        formula=formula,
    )


def rotary_embedding(draw):
    dtype, size = draw.dtype(), draw.one_of([2, 6, 8, 24, 64])
    batch, heads, length = draw.shape(3, 3, most=200)
    rotated = draw.one_of([None, 2 * draw.integer(1, size // 2), min(size, 8)])
    x = draw.data((batch, heads, length, size), dtype)
    positions = draw.maybe(draw.data((batch, length), "int64", 0, 9))
    angles = (batch, length) if positions is None else (9,)
    is_flat = heads > 0 and draw.coin()
    return draw.request(
        formulas.join_heads(x) if is_flat else x,
        *(draw.data((*angles, (rotated or size) // 2), dtype, -1, 1) for _ in "cs"),
        positions,
        num_heads=heads if is_flat else None,
        rotary_embedding_dim=rotated,
        interleaved=draw.maybe(1),
    )


def microsoft_rotary_embedding(draw):
    dtype, size = draw.dtype(), draw.one_of([2, 6, 8, 24, 64])
    batch, heads, length = draw.shape(3, 3, most=200, empty=False)
    rotated = draw.one_of([None, 2 * draw.integer(1, size // 2)])
    x = draw.data((batch, heads, length, size), dtype)
    return draw.request(
        formulas.join_heads(x) if draw.coin() else x,
        draw.data((1,) if draw.index % 2 else (batch, length), "int64", 0, 9),
        *(draw.data((8 + length, (rotated or size) // 2), dtype, -1, 1) for _ in "cs"),
        num_heads=heads if rotated else draw.maybe(heads),
        rotary_embedding_dim=rotated,
        interleaved=draw.maybe(1),
    )


def group_query_attention(draw):
    dtype, batch, key_heads = draw.dtype(), draw.integer(1, 2), draw.integer(1, 2)
    heads, size = key_heads * draw.one_of([1, 2, 3, 7]), draw.one_of([8, 16, 40, 64, 128, 136])
    tokens = 0 if draw.index % 8 == 2 else draw.one_of([1, 1, 1, 2, 37])
    past = draw.one_of([None, 0, 5, 300, 300])
    lengths = np.maximum(draw.data((batch,), "int32", 0, (past or 0) + 1) + tokens, 1)
    total = lengths.max() + draw.one_of([0, 0, 9])
    if not tokens:
        past = total
    new = [draw.data((batch, tokens, own * size), dtype) for own in (heads, key_heads, key_heads)]
    rotates, causal = draw.coin(0.7), draw.coin(0.8)
    angles = total + 9, draw.one_of([max(4, size // 16 * 4), size // 2])
    norms = draw.maybe([draw.data((size,), dtype) for _ in "qk"]) or (None, None)
    bias = draw.one_of([1, batch]), draw.one_of([1, heads]), tokens, total
    cache = batch, key_heads, past, size
    return draw.request(
        *(new if draw.coin() else (np.concatenate(new, axis=2), None, None)),
        *(None if past is None else draw.data(cache, dtype) for _ in "kv"),
        lengths - 1,
        np.int32(total),
        *(draw.data(angles, dtype, -1, 1) if rotates else None for _ in "cs"),
        draw.data((batch, tokens), "int64", 0, 9) if draw.coin(0.3) else None,
        draw.data(bias, dtype) if draw.coin(0.3) else None,
        draw.data((heads,), dtype) if draw.coin(0.3) else None,
        None,
        None,
        *norms,
        draw.maybe(np.int32([draw.integer(max(0, n - (past or 0)), tokens) for n in lengths])),
        num_heads=heads,
        kv_num_heads=key_heads,
        causal=int(causal),
        local_window_size=draw.one_of([None, None, 1, 150]) if causal else None,
        do_rotary=int(rotates),
        rotary_interleaved=draw.maybe(1),
        scale=draw.maybe(0.25),
        softcap=draw.one_of([None, None, 2.0]),
        smooth_softmax=draw.one_of([None, None, 1]),
        q_norm_epsilon=draw.maybe(0.5),
        outputs=3,
        tunables=draw.one_of([{}, {"ATTENTION_WORKGROUPS": 1}, {"UNSPLIT_ELEMENTS": 0}]),
        formula=partial(formulas.group_query_attention, cache_dtype=dtype),
    )


REQUESTS = {
    "com.microsoft.GroupQueryAttention": group_query_attention,
    "com.microsoft.RotaryEmbedding": microsoft_rotary_embedding,
    "ai.onnx.RotaryEmbedding": rotary_embedding,
    "ai.onnx.Attention": attention,
    "com.microsoft.MultiHeadAttention": multi_head_attention,
}
