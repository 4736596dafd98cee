from reference.recurrent import LAYERS

GATES_AND_ACTIVATIONS = {"RNN": (1, 1), "GRU": (3, 2), "LSTM": (4, 3)}
BOUNDED = ["Tanh", "Sigmoid", "ScaledTanh", "HardSigmoid", "Softsign"]
"""With others a state may grow, and its rounding errors with it."""


def layer(draw):
    gates, functions = GATES_AND_ACTIVATIONS[draw.name]
    dtype, units = draw.dtype(), draw.one_of([1, 5, 8, 37])
    steps, batch, depth = draw.shape(3, 3, most=400, sizes=(1, 2, 3, 8, 20))
    direction, layout = draw.one_of([None, "reverse", "bidirectional"]), draw.maybe(1)
    directions = 2 if direction == "bidirectional" else 1
    state = (batch, directions, units) if layout else (directions, batch, units)

    def weights(columns):
        bound = max(columns, 1) ** -0.5
        return draw.data((directions, gates * units, columns), dtype, -bound, bound)

    inputs = [
        draw.data((batch, steps, depth) if layout else (steps, batch, depth), dtype),
        weights(depth),
        weights(units),
        draw.maybe(draw.data((directions, 2 * gates * units), dtype)),
        draw.maybe(draw.data((batch,), "int32", 0, steps + 1)),
        draw.maybe(draw.data(state, dtype)),
    ]
    own = {}
    if draw.name == "GRU":
        own = {"linear_before_reset": draw.index // 2 % 2}
    if draw.name == "LSTM":
        own = {"input_forget": draw.maybe(1)}
        inputs += [draw.maybe(draw.data(s, dtype, -1, 1)) for s in (state, (directions, 3 * units))]
    if draw.coin():
        own["activations"] = [draw.one_of(BOUNDED) for _ in range(directions * functions)]
        own |= {"activation_alpha": [0.5, 0.75], "activation_beta": [0.25]}
    tunables = {"SEQUENCE_WEIGHTS": 0} if draw.coin() else {}
    if draw.index >= 4:
        tunables["BUSY_WORKGROUPS"] = 1  # So that large tiles accept.
    return draw.request(
        *inputs,
        **own,
        hidden_size=units,
        direction=direction,
        layout=layout,
        clip=draw.maybe(1.5),
        outputs=3 if draw.name == "LSTM" else 2,
        tunables=tunables,
        formula=LAYERS[draw.op_id],
    )


def causal_conv(draw):
    dtype, taps, dilation = draw.dtype(), draw.integer(1, 5), draw.one_of([1, 1, 2, 5])
    batch, channels = draw.integer(1, 2), draw.integer(1, 5)
    length = 0 if draw.index % 8 == 2 else draw.one_of([1, 2, 4, 7, 24, 130])
    return draw.request(
        draw.data((batch, channels, length), dtype),
        draw.data((channels, 1, taps), dtype),
        draw.maybe(draw.data((channels,), dtype)),
        draw.maybe(draw.data((batch, channels, (taps - 1) * dilation), dtype)),
        dilation=dilation,
        activation=draw.one_of([None, "silu", "swish"]),
        outputs=2,
    )


def linear_attention(draw):
    dtype, rule = draw.dtype(), ["gated_delta", "gated", "linear", "delta"][draw.index % 4]
    tokens = draw.integer(1, 2), 0 if draw.index % 8 == 2 else draw.one_of([1, 3, 20])
    key_heads, (more_queries, more_values) = (
        draw.integer(1, 2),
        draw.one_of([(1, 1), (3, 1), (1, 2)]),
    )
    heads = key_heads * more_values
    size, value_size = draw.one_of([1, 7, 16, 36, 128]), draw.one_of([3, 4, 12, 40])
    past = draw.data((tokens[0], heads, size, value_size), draw.one_of([dtype, "float32"]))
    decay = draw.data((*tokens, heads * draw.one_of([1, size])), dtype, -1, 0)
    beta = draw.data((*tokens, draw.one_of([1, heads])), dtype, 0, 1)
    return draw.request(
        draw.data((*tokens, key_heads * more_queries * size), dtype),
        draw.data((*tokens, key_heads * size), dtype, -(size**-0.5), size**-0.5),
        draw.data((*tokens, heads * value_size), dtype),
        draw.maybe(past),
        decay if "gated" in rule else None,
        beta if "delta" in rule else None,
        q_num_heads=key_heads * more_queries,
        kv_num_heads=key_heads,
        v_num_heads=heads if more_values > 1 else None,
        update_rule=rule,
        scale=draw.maybe(0.5),
        outputs=draw.integer(2, 3),
    )


REQUESTS = {
    **dict.fromkeys(LAYERS, layer),
    "ai.onnx.CausalConvWithState": causal_conv,
    "ai.onnx.LinearAttention": linear_attention,
}
