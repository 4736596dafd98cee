"""Inputs that break attention elsewhere, in each kernel, with the keys split and not."""

import numpy as np
import onnx
import onnxruntime
import pytest

import wgpu_ops as ops
from reference import attention as formulas
from reference.nodes import Node
from reference.oracles import as_model
from support.drawing import Draw

ATTENTION, MULTI_HEAD = "ai.onnx.Attention", "com.microsoft.MultiHeadAttention"
LOWEST = np.finfo("float32").min
KEYS = 200


def heads(*lengths):
    rng = np.random.default_rng(0)
    return [rng.standard_normal((1, 1, length, 4), "float32") for length in lengths]


@pytest.fixture(params=["few_queries", "tiles", "split"])
def check(request, device, monkeypatch):
    """Every call has a window and a mask, so that the tests share their shaders."""
    monkeypatch.setattr(device, "exact_after", np.inf)
    variant = "few_queries" if request.param == "few_queries" else "tiles"
    tunables = {"ATTENTION_WORKGROUPS": 100 if request.param == "split" else 1}

    def run(q, k, v, mask=0, **settings):
        mask = np.zeros((q.shape[2], k.shape[2]), "float32") + np.float32(mask)
        settings = {"right_window_size": KEYS, "tunables": tunables} | settings
        drawn = Draw(ATTENTION).request(q, k, v, mask, formula=formulas.attention, **settings)
        drawn.check(device, variant)

    return run


def hard_masks():
    """A row for each way in which a mask may swamp the scores."""
    late = np.arange(KEYS) >= 150
    return [
        np.full(KEYS, -np.inf),
        np.full(KEYS, -1e4),
        np.full(KEYS, -1e9),
        np.full(KEYS, LOWEST),
        np.where(late, 0, LOWEST),
        np.where(late, -1e38, LOWEST),
        np.where(late, -np.inf, -1e6),
        np.where(np.arange(KEYS) == 70, -LOWEST, LOWEST),
    ]


def test_masks_that_swamp_the_scores(check):
    check(*heads(8, KEYS, KEYS), hard_masks())


def test_a_hidden_key_has_no_effect_whatever_it_holds(check):
    q, k, v = heads(8, KEYS, KEYS)
    k[..., 3, 0] = v[..., 6, 1] = np.nan
    v[..., 100:, :] = np.inf
    check(q, k, v, np.where(np.arange(KEYS) == 3, -np.inf, 0), is_causal=1)


def test_a_nan_stays_in_its_row(check):
    q, k, v = heads(8, KEYS, KEYS)
    mask = np.zeros((8, KEYS))
    q[..., 1, 0] = mask[4, 199] = np.nan
    mask[6, 0] = np.inf
    check(q, k, v, mask)


def test_scores_and_sums_past_the_range_of_float32(check):
    q, k, v = heads(8, KEYS, KEYS)
    q[..., ::2, :] *= 1e30
    q[..., 1::2, :] *= 1e-20
    v[..., 0] = 3e38
    check(q, 1e20 * k, v, np.where(np.arange(KEYS) % 3, 0, -np.inf))


@pytest.mark.parametrize("mode", range(4))
def test_scores_that_overflow_on_the_way_are_shown(device, mode):
    q, k, v = heads(8, KEYS, KEYS)
    q[..., :4, :] *= 1e20
    mask = np.float32(hard_masks()[::-1])
    attributes = {"scale": 1e-37, "softcap": 5.0, "qk_matmul_output_mode": mode}
    wanted = [True, False, False, True]
    q, k = abs(q), abs(k) * np.float32(1e19)
    Draw(ATTENTION).request(
        q, k, v, mask, **attributes, outputs=wanted, formula=formulas.attention
    ).check(device)


@pytest.mark.parametrize("mode", range(4))
@pytest.mark.parametrize("workgroups", [1, 6, 600])
def test_the_scores_of_many_keys_are_shared_among_workgroups(device, mode, workgroups):
    """One row sees no key, and another none that the first workgroup takes."""
    keys = np.arange(1000)
    mask = np.float32([np.where(keys >= first, 0, -np.inf) for first in (0, 1, 900, 1000, 500)])
    Draw(ATTENTION).request(
        *heads(5, 1000, 1000),
        mask,
        qk_matmul_output_mode=mode,
        outputs=[True, False, False, True],
        tunables={"ATTENTION_WORKGROUPS": workgroups},
        formula=formulas.attention,
    ).check(device)


def test_each_sequence_of_a_padded_cache_is_as_if_alone(device):
    rng = np.random.default_rng(0)
    q = rng.standard_normal((3, 4, 1, 8), "float32")
    k, v = rng.standard_normal((2, 3, 2, 700, 8), "float32")
    lengths = np.array([700, 0, 65])
    for padded in (k, v):
        padded[1], padded[2, :, 65:] = np.nan, np.nan
    inputs = q, k, v, None, None, None, lengths
    Draw(ATTENTION).request(*inputs, is_causal=1, formula=formulas.attention).check(device)


def test_more_keys_than_one_loop_may_take(device):
    keys = np.zeros((1, 1, 200_000, 4), "float32")
    values = np.repeat(np.float32([1, 3]), keys.size // 2).reshape(keys.shape)
    node = Node(ATTENTION, [keys[:, :, :1], keys, values], tunables={"ATTENTION_WORKGROUPS": 1})
    assert node.run(device)[0].tolist() == [[[[2] * 4]]]


@pytest.mark.parametrize("mask_shape", [(2,), (8,), (2, 5), (2, 3, 5)])
def test_the_formula_of_multi_head_attention_is_onnxruntimes(mask_shape):
    draw = Draw(MULTI_HEAD)
    shapes = (2, 3, 8), (2, 3, 8), (2, 3, 8), (24,), (1, 2, 3, 5), (2, 2, 2, 4), (2, 2, 2, 4)
    inputs = [draw.data(shape, "float32") for shape in shapes]
    inputs.insert(4, draw.data(mask_shape, "int32", 0, 2 if len(mask_shape) > 1 else 6))
    attributes = {"num_heads": 2, "unidirectional": 1, "mask_filter_value": -2.0}
    model, feeds = as_model(Node(MULTI_HEAD, inputs, attributes, [True] * 4))
    model.graph.output[3].type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    expected = onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)
    for ours, theirs in zip(
        formulas.multi_head_attention(*inputs, **attributes), expected, strict=True
    ):
        np.testing.assert_allclose(np.maximum(ours, LOWEST), theirs, atol=1e-5)


HEADS = {"q": (2, 4, 3, 8), "k": (2, 2, 5, 8), "v": (2, 2, 5, 6)}
TOKENS = {"q": (2, 3, 32), "k": (2, 5, 16), "v": (2, 5, 12)}
PAST = {"past_key": (2, 2, 1, 8), "past_value": (2, 2, 1, 6)}
PROJECTED = {"query": (2, 3, 8), "key": (2, 5, 8), "value": (2, 5, 8)}
ANGLES = {"x": (2, 4, 3, 8), "cos_cache": (2, 3, 4), "sin_cache": (2, 3, 4)}
ROTARY = "ai.onnx.RotaryEmbedding"


@pytest.mark.parametrize(
    ("op_id", "name", "attributes", "shapes"),
    [
        (ATTENTION, "q_num_heads", {}, TOKENS),
        (ATTENTION, "kv_num_heads", {"q_num_heads": 4, "kv_num_heads": 0}, TOKENS),
        (ATTENTION, "q_num_heads", {"q_num_heads": 3}, HEADS),
        (ATTENTION, "k.shape", {}, HEADS | {"k": (2, 3, 5, 8)}),
        (ATTENTION, "k.shape", {}, HEADS | {"k": (2, 2, 5, 7)}),
        (ATTENTION, "v.shape", {}, HEADS | {"v": (2, 2, 4, 6)}),
        (ATTENTION, "attn_mask", {}, HEADS | {"attn_mask": (3, 6)}),
        (ATTENTION, "attn_mask", {}, HEADS | {"attn_mask": (2, 3, 5)}),
        (ATTENTION, "past_value", {}, HEADS | {"past_key": (2, 2, 1, 8)}),
        (ATTENTION, "past_value", {}, HEADS | PAST | {"past_value": (2, 2, 2, 6)}),
        (ATTENTION, "nonpad_kv_seqlen", {}, HEADS | PAST | {"nonpad_kv_seqlen": (2,)}),
        (ATTENTION, "left_window_size", {"left_window_size": -2}, HEADS),
        (MULTI_HEAD, "num_heads", {"num_heads": 3}, PROJECTED),
        (MULTI_HEAD, "unidirectional", {"num_heads": 2, "unidirectional": 1}, PROJECTED),
        (MULTI_HEAD, "value", {"num_heads": 2}, {"query": (2, 3, 8), "key": (2, 5, 8)}),
        (MULTI_HEAD, "bias", {"num_heads": 2}, PROJECTED | {"bias": (8,)}),
        (MULTI_HEAD, "key_padding_mask", {"num_heads": 2}, PROJECTED | {"key_padding_mask": (4,)}),
        (ROTARY, "num_heads", {}, ANGLES | {"x": (2, 3, 32)}),
        (ROTARY, "rotary_embedding_dim", {"rotary_embedding_dim": 10}, ANGLES),
        (ROTARY, "cos_cache", {}, ANGLES | {"position_ids": (2, 3)}),
        (ROTARY, "sin_cache", {}, ANGLES | {"sin_cache": (2, 3, 2)}),
    ],
)
def test_refusals_name_their_cause(op_id, name, attributes, shapes):
    integers = "nonpad_kv_seqlen", "key_padding_mask", "position_ids"
    specs = {
        key: ops.TensorSpec(shape, "int64" if key in integers else "float32")
        for key, shape in shapes.items()
    }
    with pytest.raises(ops.Error) as refusal:
        ops.load(op_id)(**attributes).plan(**specs, device=ops.DeviceInfo())
    assert name in str(refusal.value).splitlines()[0]


def test_a_length_or_a_position_out_of_range_is_refused():
    with pytest.raises(ops.Error, match="nonpad_kv_seqlen holds 6"):
        ops.ai_onnx.Attention()(*heads(1, 5, 5), nonpad_kv_seqlen=[6])
    angles = np.ones((3, 2), "float32")
    with pytest.raises(ops.Error, match="position_ids holds 3"):
        ops.RotaryEmbedding()(*heads(1), angles, angles, [[3]])
