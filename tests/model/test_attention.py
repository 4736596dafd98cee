import numpy as np
import pytest

import wgpu_ops as ops
from reference.nodes import Node
from reference.oracles import by_onnx_runtime
from support.model_checks import (
    DTYPES,
    PRODUCT_VARIANTS,
    assert_close,
    check,
    normal,
    onnxruntime_result,
    shaders,
)

ATTENTION = "com.microsoft.Attention"
TWO_HEADS = {"num_heads": 2}


def projection(batch, length, depth=16, columns=48, dtype="float32", seed=0):
    rng = np.random.default_rng(seed)
    return {
        "input": normal(rng, (batch, length, depth), dtype),
        "weights": normal(rng, (depth, columns), dtype, max(1, depth) ** -0.5),
        "bias": normal(rng, columns, dtype, 0.5),
    }


def random_mask(rng, form, batch, length):
    """A mask that keeps at least one key of each sequence."""
    starts = rng.integers(0, length, batch)
    ends = rng.integers(starts + 1, length + 1)
    scattered = (rng.random((batch, length)) < 0.5) | (np.arange(length) == starts[:, None])
    masks = {"lengths": ends, "ends and starts": np.hstack([ends, starts]), "full": scattered}
    return {"mask_index": masks[form].astype("int32")} if form else {}


def test_every_variant_is_forced_below():
    assert PRODUCT_VARIANTS.keys() == ops.Attention.definition.variants.keys()


@pytest.mark.thorough
@pytest.mark.parametrize("variant", PRODUCT_VARIANTS)
@pytest.mark.parametrize(("dtype", "form"), [("float32", "full"), ("float16", "lengths")])
def test_random_requests(any_device, variant, dtype, form):
    rng = np.random.default_rng([*f"{variant} {dtype}".encode()])
    for seed in range(4):
        batch, length = rng.integers(1, 4), rng.integers(33, 100)
        inputs = projection(batch, length, rng.integers(1, 60), 48, dtype, seed)
        inputs |= random_mask(rng, form, batch, length)
        tunables = PRODUCT_VARIANTS[variant]
        check(ATTENTION, any_device, inputs, TWO_HEADS, variant=variant, tunables=tunables)


@pytest.mark.hard_inputs
@pytest.mark.parametrize(
    ("heads", "key_size", "value_size", "dtype"),
    [(3, 1, 1, "float16"), (2, 26, 26, "float32"), (2, 64, 64, "float16"), (1, 70, 133, "float32")],
)
def test_head_sizes(minimal_device, heads, key_size, value_size, dtype):
    sizes = [heads * key_size, heads * key_size, heads * value_size]
    inputs = projection(2, 45, columns=sum(sizes), dtype=dtype)
    del inputs["bias"]
    check(ATTENTION, minimal_device, inputs, {"num_heads": heads, "qkv_hidden_sizes": sizes})


@pytest.mark.parametrize("form", [None, "lengths", "ends and starts", "full"])
@pytest.mark.parametrize("attrs", [{}, {"scale": 0.7, "mask_filter_value": -2.0}])
def test_agrees_with_onnxruntime(device, form, attrs):
    inputs = projection(3, 70) | random_mask(np.random.default_rng(1), form, 3, 70)
    result, _ = check(ATTENTION, device, inputs, TWO_HEADS | attrs)
    assert_close(result, onnxruntime_result(ATTENTION, inputs, TWO_HEADS | attrs))


@pytest.mark.parametrize(
    ("mask_shape", "bias_shape", "unidirectional"),
    [((2, 70, 70), (1, 2, 70, 70), 0), ((2, 70), (2, 1, 70, 70), 1)],
)
def test_a_bias_causal_and_rank_3_masks(device, mask_shape, bias_shape, unidirectional):
    rng = np.random.default_rng(2)
    inputs = projection(2, 70) | {"mask_index": rng.integers(0, 2, mask_shape, "int32")}
    bias = normal(rng, bias_shape)
    attrs = TWO_HEADS | {"unidirectional": unidirectional, "mask_filter_value": -3.0}
    result, _ = check(ATTENTION, device, inputs | {"attention_bias": bias}, attrs)
    (expected,) = by_onnx_runtime(Node(ATTENTION, [*inputs.values(), None, bias], attrs))
    assert_close(result, expected)


def test_one_row_of_a_bias_serves_every_query(device):
    bias = normal(np.random.default_rng(2), (2, 1, 1, 70))
    check(ATTENTION, device, projection(2, 70) | {"attention_bias": bias}, TWO_HEADS)


@pytest.mark.parametrize("mask", [[[0], [1]], [[0]]])
@pytest.mark.parametrize("filter_value", [-2.0, -3e38])
def test_a_mask_of_one_column_masks_nothing(device, mask, filter_value):
    inputs = projection(2, 40) | {"mask_index": np.int32(mask)}
    attrs = TWO_HEADS | {"mask_filter_value": filter_value}
    result, _ = check(ATTENTION, device, inputs, attrs)
    assert_close(result, onnxruntime_result(ATTENTION, inputs, attrs))


@pytest.mark.hard_inputs
@pytest.mark.parametrize("filter_value", [-1e20, -3.4028234e38, -np.inf])
def test_a_filter_value_that_swamps_every_score(device, filter_value):
    inputs = {"input": np.float32([[[1], [3]]]), "weights": np.ones((1, 3), "float32")}
    attrs = {"num_heads": 1, "mask_filter_value": filter_value}
    result, _ = check(ATTENTION, device, inputs | {"mask_index": np.int32([[0, 0]])}, attrs)
    assert result.tolist() == [[[2], [2]]]


def test_a_split_projection_adds_its_bias_once(device):
    _, plan = check(ATTENTION, device, projection(1, 3, depth=5000), TWO_HEADS)
    assert len(plan.passes) == 3


@pytest.mark.hard_inputs
@pytest.mark.parametrize("filter_value", [-10000.0, -3.4e38, -np.inf])
def test_left_padding_does_not_change_the_result(device, filter_value):
    inputs = projection(1, 80)
    mask = {"mask_index": (np.arange(80) >= 70).astype("int32")[None]}
    attrs = TWO_HEADS | {"mask_filter_value": filter_value}
    padded, _ = check(ATTENTION, device, inputs | mask, attrs)
    alone, _ = check(ATTENTION, device, inputs | {"input": inputs["input"][:, 70:]}, attrs)
    assert_close(padded[:, 70:], alone)


@pytest.mark.parametrize("mask", [[0, 40], [[0] * 40, [1] * 40]])
def test_a_sequence_with_every_key_masked_attends_to_all(device, mask):
    inputs = projection(2, 40)
    masked, _ = check(ATTENTION, device, inputs | {"mask_index": np.int32(mask)}, TWO_HEADS)
    assert_close(masked, check(ATTENTION, device, inputs, TWO_HEADS)[0])


@pytest.mark.hard_inputs
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("sign", [1, -1])
def test_scores_past_the_range_of_exp_and_of_float16(device, dtype, sign):
    # Queries and keys of 300 times the input: the scores reach 90,000 times 70 squared.
    inputs = {
        "input": np.arange(1, 71, dtype=dtype).reshape(1, 70, 1),
        "weights": np.array([[300 * sign, 300, 1]], dtype),
    }
    result, _ = check(ATTENTION, device, inputs, {"num_heads": 1})
    assert (result == (70 if sign > 0 else 1)).all()


@pytest.mark.hard_inputs
def test_a_nan_stays_in_its_sequence(device):
    inputs = projection(3, 5)
    inputs["input"][1, 0, 0] = np.nan
    result, _ = check(ATTENTION, device, inputs, TWO_HEADS)
    assert np.isnan(result).all(axis=(1, 2)).tolist() == [False, True, False]


@pytest.mark.parametrize("shape", [(0, 4, 16), (2, 0, 16), (2, 4, 0), (1, 1, 16), (1, 1500, 16)])
def test_empty_short_and_long(device, shape):
    mask = {"mask_index": np.ones(shape[:2], "int32")}
    check(ATTENTION, device, projection(*shape) | mask, TWO_HEADS)


def specs(**shapes):
    shapes = {"input": (2, 5, 16), "weights": (16, 48)} | shapes
    integers = ("mask_index", "past_sequence_length")
    return {
        k: ops.TensorSpec(s, "int32" if k in integers else "float32") for k, s in shapes.items()
    }


def test_memory_is_linear_in_the_sequence_length():
    def scratch_bytes(length):
        plan = ops.Attention(**TWO_HEADS).plan(
            **specs(input=(1, length, 16)), device=ops.DeviceInfo()
        )
        return sum(scratch.nbytes for scratch in plan.scratch)

    assert scratch_bytes(100_000) == 10 * scratch_bytes(10_000) == 100_000 * 48 * 4


def test_batch_and_length_are_not_shader_text():
    weights = (16, 48), "float32"
    first, second = (
        shaders(
            ops.Attention(**TWO_HEADS), ((*size, 16), "float32"), weights, None, (size, "int32")
        )
        for size in [(1, 33), (5, 120)]
    )
    assert first == second


@pytest.mark.parametrize(
    ("name", "attrs", "shapes"),
    [
        ("unidirectional", {"unidirectional": 2}, {}),
        ("do_rotary", {"do_rotary": 1}, {}),
        ("rotary_embedding_dim", {"rotary_embedding_dim": 32}, {}),
        ("past_present_share_buffer", {"past_present_share_buffer": 1}, {}),
        ("past", {}, {"past": (2, 2, 2, 3, 8)}),
        ("attention_bias", {}, {"attention_bias": (1, 3, 5, 5)}),
        ("attention_bias", {}, {"attention_bias": (1, 1, 2, 5)}),
        ("attention_bias", {}, {"attention_bias": (1, 1, 5, 1)}),
        ("past_sequence_length", {}, {"past_sequence_length": (1,)}),
        ("mask_index", {}, {"mask_index": (2, 4, 5)}),
        ("mask_index", {}, {"mask_index": (2, 6)}),
        ("mask_index", {}, {"mask_index": (8,)}),
        ("num_heads", {"num_heads": 3}, {}),
        ("num_heads", {"num_heads": 0}, {}),
        ("qkv_hidden_sizes", {"qkv_hidden_sizes": [16, 8, 24]}, {}),
        ("qkv_hidden_sizes", {"qkv_hidden_sizes": [16, 16]}, {}),
        ("qkv_hidden_sizes", {"qkv_hidden_sizes": []}, {}),
        ("weights", {}, {"weights": (15, 48)}),
        ("weights", {}, {"weights": (16, 47)}),
        ("bias", {}, {"bias": (16,)}),
        ("input", {}, {"input": (5, 16)}),
        ("134217728", {}, {"input": (1000, 1000, 16)}),
    ],
)
def test_refusals_name_their_cause(name, attrs, shapes):
    with pytest.raises(ops.Error, match=name):
        ops.Attention(**TWO_HEADS | attrs).plan(**specs(**shapes), device=ops.DeviceInfo())
