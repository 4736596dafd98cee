"""GroupQueryAttention: its formula against ONNX Runtime, and its cache from call to call."""

from functools import partial

import numpy as np
import pytest

import wgpu_ops as ops
from reference import attention as formulas
from reference import oracles
from support.drawing import Draw

OP = "com.microsoft.GroupQueryAttention"
PORTS = [port.name for port in ops.GroupQueryAttention.definition.inputs]
HEADS, KEY_HEADS, SIZE, CAPACITY = 6, 2, 32, 300
ATTRIBUTES = {"num_heads": HEADS, "kv_num_heads": KEY_HEADS, "do_rotary": 1}
WIDTH = (HEADS + 2 * KEY_HEADS) * SIZE
SPLIT = {"UNSPLIT_ELEMENTS": 0}


def eighths(*shape, dtype="float32"):
    """Numbers that a rotation does not round, even in float16."""
    return (np.random.default_rng(shape).integers(-8, 9, shape) / 8).astype(dtype)


def arrays(lengths, tokens=1, cache_dtype="float32", **others):
    """The inputs by name, for sequences that have these lengths afterwards."""
    keys, values = eighths(2, len(lengths), KEY_HEADS, CAPACITY, SIZE, dtype=cache_dtype)
    cosines, sines = eighths(2, CAPACITY, SIZE // 2)
    return {
        "query": eighths(len(lengths), tokens, WIDTH),
        "past_key": keys,
        "past_value": values,
        "seqlens_k": np.int32(lengths) - 1,
        "total_sequence_length": np.int32(CAPACITY),
        "cos_cache": cosines,
        "sin_cache": sines,
    } | others


def request(inputs, **attributes):
    cache = inputs["query"] if inputs["past_key"] is None else inputs["past_key"]
    formula = partial(formulas.group_query_attention, cache_dtype=cache.dtype)
    attributes = ATTRIBUTES | attributes
    return Draw(OP).request(*map(inputs.get, PORTS), outputs=3, formula=formula, **attributes)


@pytest.fixture(params=["one_token", "split", "few_queries"])
def settings(request, device, monkeypatch):
    monkeypatch.setattr(device, "exact_after", np.inf)
    variant = "one_token" if request.param == "split" else request.param
    return {"variant": variant, "tunables": SPLIT if request.param == "split" else {}}


@pytest.mark.parametrize(
    ("lengths", "tokens", "inputs", "attributes"),
    [
        ([9, 4], 1, {}, {"local_window_size": 3, "softcap": 2.0, "scale": 0.5}),
        ([9], 5, {"attention_bias": eighths(1, HEADS, 5, 9)}, {"softcap": 1.0}),
        ([9], 5, {"head_sink": eighths(HEADS)}, {"local_window_size": 2}),
        ([9], 5, {}, {"causal": 0, "smooth_softmax": 1, "rotary_interleaved": 1}),
        ([9], 5, dict.fromkeys(["cos_cache", "sin_cache"], eighths(9, 8)), {}),
        ([5, 3], 5, {"past_key": None, "past_value": None}, {}),
        ([9, 4], 1, {"position_ids": np.int64([[20], [2]])}, {}),
        ([3, 3], 3, {"position_ids": np.int64([[7, 0, 1], [2, 2, 2]])}, {}),
        ([9, 4], 3, {"query_seqlens": np.int32([2, 3])}, {}),
        ([3, 3], 3, {"query_seqlens": np.int32([1, 3]), "position_ids": np.eye(2, 3, 0, int)}, {}),
    ],
)
def test_the_formula_is_onnxruntimes(lengths, tokens, inputs, attributes):
    given = arrays(lengths, tokens, total_sequence_length=np.int32(max(lengths)), **inputs)
    drawn = request(given, **attributes)
    (ours, _), *caches = drawn.expected()
    theirs, *their_caches = oracles.by_onnx_runtime(drawn.node)
    for row, length in enumerate(lengths):
        real = given["query_seqlens"][row] if "query_seqlens" in given else min(tokens, length)
        np.testing.assert_allclose(ours[row, :real], theirs[row, :real], atol=1e-5)
        for (cache, _), expected in zip(caches, their_caches, strict=True):
            assert cache.shape == expected.shape
            np.testing.assert_array_equal(cache[row, :, :length], expected[row, :, :length])


@pytest.mark.hard_inputs
@pytest.mark.parametrize("cache_dtype", ["float32", "float16"])
def test_each_of_unequal_sequences_is_as_if_alone(device, settings, cache_dtype):
    lengths = [CAPACITY, 1, 129]
    inputs = arrays(lengths, cache_dtype=cache_dtype)
    for row, length in enumerate(lengths):
        inputs["past_key"][row, :, length - 1 :] = np.nan
        inputs["past_value"][row, :, length - 1 :] = np.nan
    request(inputs, tunables=settings["tunables"]).check(device, settings["variant"])


@pytest.mark.hard_inputs
def test_scores_and_sums_past_the_range_of_float32(device, settings):
    inputs = arrays([200, 2])
    inputs["query"][0, 0, : 2 * SIZE] *= 2.0**100
    inputs["past_key"][0, 0, :, 0] = 2.0**100 * (1 + np.arange(CAPACITY) % 7)
    inputs["past_value"][1, :, :, 0] = inputs["query"][1, 0, -KEY_HEADS * SIZE :: SIZE] = 3e38
    request(inputs, tunables=settings["tunables"]).check(device, settings["variant"])


def test_a_length_out_of_range_gives_nan_and_leaves_the_cache(device, settings):
    inputs = arrays([0, CAPACITY + 1, -(2**31) + 1, 5])
    drawn = request(inputs, tunables=settings["tunables"])
    output, keys, values = drawn.node.run(device, settings["variant"])
    assert np.isnan(output[:3]).all()
    assert np.isfinite(output[3]).all()
    np.testing.assert_array_equal(keys[:3], inputs["past_key"][:3])
    np.testing.assert_array_equal(values[:3], inputs["past_value"][:3])
    with pytest.raises(ops.Error, match="seqlens_k holds 300"):
        ops.GroupQueryAttention(**ATTRIBUTES, **settings)(**arrays([CAPACITY + 1]))


def test_norms_and_sinks_of_any_size(device):
    weights = dict.fromkeys(["q_norm_weight", "k_norm_weight"], eighths(SIZE))
    sinks = np.float32([-np.inf, 3e38, -3e38, np.nan, 1, 0])
    inputs = arrays([40, 40], head_sink=sinks, **weights)
    inputs["query"][0, 0, : -KEY_HEADS * SIZE] *= 1e38
    request(inputs).check(device)


def test_a_float16_cache_is_updated_in_place(device):
    """A prompt in padded chunks, and then one graph for every token, give what one call does."""
    whole = arrays([8], 8, "float16")
    (expected, _), (expected_keys, _), _ = request(whole).expected()
    keys, values = (ops.tensor(whole[name], device=device) for name in ("past_key", "past_value"))
    fixed = whole | {"past_key": keys, "past_value": values}
    fixed["out"] = {"present_key": keys, "present_value": values}
    attention = ops.GroupQueryAttention(**ATTRIBUTES)

    for start, end in (0, 3), (3, 5):
        chunk = {"query": whole["query"][:, start : start + 4], "seqlens_k": [end - 1]}
        output, _, _ = attention(**fixed | chunk, query_seqlens=[end - start])
        real = np.asarray(output)[:, : end - start]
        np.testing.assert_allclose(real, expected[:, start:end], atol=1e-5)
    np.testing.assert_array_equal(np.asarray(keys)[:, :, 5:], whole["past_key"][:, :, 5:])

    graph = ops.Graph(device)
    token = graph.input(ops.TensorSpec((1, 1, WIDTH)))
    position = graph.input(ops.TensorSpec((1,), "int32"))
    step = graph.compile(
        graph.call(attention, **fixed | {"query": token, "seqlens_k": position})[0]
    )
    with ops.profile() as profile:
        outputs = [np.asarray(step(whole["query"][:, [at]], [at])) for at in range(5, 8)]
    assert [each.name for each in profile.passes] == ["GroupQueryAttention.Attend"] * 3
    np.testing.assert_allclose(np.hstack(outputs), expected[:, 5:], atol=1e-5)
    np.testing.assert_array_equal(np.asarray(keys), expected_keys)


def test_every_input_at_once_fits_the_default_limits():
    inputs = arrays([9], 2, query_seqlens=np.int32([1]), position_ids=np.int64([[0, 0]]))
    inputs |= {"query": eighths(1, 2, HEADS * SIZE), "head_sink": eighths(HEADS)}
    inputs |= dict.fromkeys(["key", "value"], eighths(1, 2, KEY_HEADS * SIZE))
    inputs |= dict.fromkeys(["q_norm_weight", "k_norm_weight"], eighths(SIZE))
    inputs["attention_bias"] = eighths(1, 1, 2, CAPACITY)
    assert request(inputs).node.plan(ops.DeviceInfo()).variant == "few_queries"


@pytest.mark.parametrize(
    ("name", "inputs", "attributes"),
    [
        ("k_scale", {"k_scale": eighths(1)}, {}),
        ("past_key", {"past_key": np.zeros((1, KEY_HEADS, CAPACITY, SIZE), "int8")}, {}),
        ("k_quant_type", {}, {"k_quant_type": "PER_TENSOR"}),
        ("sliding_window_cache", {}, {"sliding_window_cache": 1}),
        ("qk_output", {}, {"qk_output": 1}),
        ("kv_num_heads", {}, {"kv_num_heads": 4}),
        ("local_window_size", {}, {"local_window_size": 0}),
        ("query", {"query": eighths(1, 1, 120)}, {}),
        ("value", {"key": eighths(1, 1, KEY_HEADS * SIZE)}, {}),
        ("past_value", {"past_value": eighths(1, KEY_HEADS, 7, SIZE)}, {}),
        ("seqlens_k", {"seqlens_k": np.int32([1, 1])}, {}),
        ("total_sequence_length", {"total_sequence_length": np.int32(0)}, {}),
        ("sin_cache", {"sin_cache": None}, {}),
        ("cos_cache", {"cos_cache": None, "sin_cache": None}, {}),
        ("cos_cache", {"cos_cache": eighths(CAPACITY, SIZE)}, {}),
        ("attention_bias", {"attention_bias": eighths(1, 1, 1, 9)}, {}),
        ("k_norm_weight", {"q_norm_weight": eighths(SIZE)}, {}),
    ],
)
def test_refusals_name_their_cause(name, inputs, attributes):
    with pytest.raises(ops.Error) as refusal:
        request(arrays([9], **inputs), **attributes).node.plan(ops.DeviceInfo())
    assert name in str(refusal.value).splitlines()[0]
