"""The recurrent ops on long, wide and padded sequences."""

import numpy as np
import pytest

import wgpu_ops as ops
from onnx_ops.requests.recurrent import GATES_AND_ACTIVATIONS
from reference.nodes import Node
from reference.oracles import by_onnx_runtime
from reference.recurrent import ACTIVATIONS, LAYERS
from support.drawing import Draw

RNN, GRU, LSTM = LAYERS
BOTH_WAYS = {"direction": "bidirectional"}


def layer_inputs(draw, steps, lengths, units):
    rows = GATES_AND_ACTIVATIONS[draw.name][0] * units
    state = 2, len(lengths), units
    memory = [state, (2, 3 * units)] if draw.op_id == LSTM else []
    return [
        draw.data((steps, len(lengths), 2), "float32"),
        draw.data((2, rows, 2), "float32", -1, 1),
        draw.data((2, rows, units), "float32", -0.5 * units**-0.5, 0.5 * units**-0.5),
        draw.data((2, 2 * rows), "float32", -1, 1),
        np.int32(lengths),
        *(draw.data(shape, "float32", -1, 1) for shape in [state, *memory]),
    ]


def request(op_id, inputs, **settings):
    outputs = 3 if op_id == LSTM else 2
    return Draw(op_id).request(
        *inputs, **BOTH_WAYS, **settings, outputs=outputs, formula=LAYERS[op_id]
    )


NAMES = list(ACTIVATIONS)
COEFFICIENTS = {"activation_alpha": [0.7, 0.3, 0.1, 0.6], "activation_beta": [0.2, 0.9]}
SETTINGS = [
    (RNN, {"clip": 0.8}),
    (GRU, {"clip": 0.8}),
    (GRU, {"linear_before_reset": 1}),
    (LSTM, {"clip": 0.3}),
    (LSTM, {"input_forget": 1}),
    (LSTM, {"activations": NAMES[:6], **COEFFICIENTS}),
    (LSTM, {"activations": NAMES[5:], **COEFFICIENTS}),
]


@pytest.mark.parametrize(("op_id", "attributes"), SETTINGS)
def test_agrees_with_onnxruntime(device, op_id, attributes):
    drawn = request(op_id, layer_inputs(Draw(op_id), 3, [3, 0, 2], 5), hidden_size=5, **attributes)
    for (ours, _), theirs in zip(drawn.expected(), by_onnx_runtime(drawn.node), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4, rtol=1e-4)
    drawn.check(device)


@pytest.mark.parametrize(("op_id", "units"), [(LSTM, 250), (GRU, 257)])
def test_a_wide_state_on_a_small_device(minimal_device, op_id, units):
    inputs = layer_inputs(Draw(op_id), 3, [2, 3], units)
    inputs[0][2, 0] = np.nan  # Past the sequence's end.
    request(op_id, inputs).check(minimal_device)


def test_more_steps_than_one_loop_may_take(device):
    drawn = request(GRU, layer_inputs(Draw(GRU), 5100, [5050], 1))
    assert [step.name for step in drawn.node.plan(device).passes].count("GRU.Steps") == 2
    drawn.check(device)


def test_saturated_gates(device):
    inputs = layer_inputs(Draw(LSTM), 3, [3], 5)
    inputs[0] *= 1e30
    request(LSTM, inputs).check(device)


def test_linear_attention_over_more_tokens_than_one_loop_may_take(device):
    ones = np.ones((1, 70_000, 1), "float32")
    attributes = {"q_num_heads": 1, "kv_num_heads": 1, "update_rule": "linear"}
    output, state = Node("ai.onnx.LinearAttention", [ones] * 3, attributes, [True] * 2).run(device)
    assert (output == ones.cumsum(axis=1)).all()
    assert state.item() == 70_000


@pytest.mark.parametrize("dilation", [2, 7])
def test_a_convolution_in_chunks_is_that_of_the_whole(device, dilation):
    draw = Draw("ai.onnx.CausalConvWithState")
    x, weight = draw.data((1, 2, 21), "float32"), draw.data((2, 1, 3), "float32")
    convolve = ops.CausalConvWithState(dilation=dilation)
    whole, last = convolve(ops.tensor(x, device=device), weight)
    state, outputs = None, []
    for chunk in np.split(x, [1, 1, 9, 12], axis=2):
        output, state = convolve(ops.tensor(chunk, device=device), weight, None, state)
        outputs.append(np.asarray(output))
    np.testing.assert_allclose(np.concatenate(outputs, axis=2), whole, atol=1e-6)
    assert state.tolist() == last.tolist()


LAYER = {"x": (4, 2, 3), "w": (1, 20, 3), "r": (1, 20, 5)}
TOKENS = {"query": (1, 2, 8), "key": (1, 2, 8), "value": (1, 2, 6)}
TWO_HEADS = {"q_num_heads": 2, "kv_num_heads": 2, "update_rule": "linear"}
SAMPLES = {"input": (1, 2, 5), "weight": (2, 1, 3)}


@pytest.mark.parametrize(
    ("op", "name", "attributes", "shapes"),
    [
        ("LSTM", "hidden_size", {"hidden_size": 4}, LAYER),
        ("LSTM", "r.shape", BOTH_WAYS, LAYER),
        ("LSTM", "w.shape", {}, LAYER | {"w": (1, 20, 4)}),
        ("LSTM", "bias", {}, LAYER | {"bias": (1, 20)}),
        ("LSTM", "initial_c", {}, LAYER | {"initial_c": (2, 1, 5)}),
        ("LSTM", "activations", {"activations": ["Tanh"]}, LAYER),
        ("LSTM", "Gelu", {"activations": ["Tanh", "Gelu", "Tanh"]}, LAYER),
        ("LSTM", "clip", {"clip": -1.0}, LAYER),
        ("LinearAttention", "decay", TWO_HEADS | {"update_rule": "gated"}, TOKENS),
        ("LinearAttention", "beta", TWO_HEADS, TOKENS | {"beta": (1, 2, 1)}),
        ("LinearAttention", "v_num_heads", TWO_HEADS | {"v_num_heads": 3}, TOKENS),
        ("LinearAttention", "past_state", TWO_HEADS, TOKENS | {"past_state": (1, 2, 3, 4)}),
        ("CausalConvWithState", "dilation", {"dilation": 0}, SAMPLES),
        ("CausalConvWithState", "weight", {}, SAMPLES | {"weight": (2, 3)}),
        ("CausalConvWithState", "past_state", {}, SAMPLES | {"past_state": (1, 2, 3)}),
    ],
)
def test_refusals_name_their_cause(op, name, attributes, shapes):
    specs = {key: ops.TensorSpec(shape, "float32") for key, shape in shapes.items()}
    with pytest.raises(ops.Error) as refusal:
        getattr(ops, op)(**attributes).plan(**specs, device=ops.DeviceInfo())
    assert name in str(refusal.value).splitlines()[0]
