"""Every combination of optional tensors, within WebGPU's default of eight storage buffers."""

import numpy as np
import pytest

import wgpu_ops as ops
from reference.problems import Problem, noise, subsets

EMBED = "EmbedLayerNormalization"


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("given", subsets("beta", "bias"), ids=str)
def test_skip_layer_normalization(dtype, given, minimal_device):
    x = noise(2, 3, 8, dtype=dtype)
    for outputs in subsets("mean", "inv_std_var", "input_skip_bias_sum"):
        for skip in (x[::-1], x[0, ::-1], x[1:]):
            inputs = {"input": x, "skip": skip, "gamma": x[0, 0]} | dict(
                zip(given, x[1], strict=False)
            )
            Problem("SkipLayerNormalization", inputs, outputs=outputs).check(minimal_device)


@pytest.mark.thorough
def test_skip_layer_normalization_with_every_tensor_in_every_variant(minimal_device):
    x = noise(2, 3, 8)
    inputs = {"input": x, "skip": x[0, ::-1], "gamma": x[0, 0], "beta": x[1, 0], "bias": x[1, 1]}
    assert len(Problem("SkipLayerNormalization", inputs).check_every_variant(minimal_device)) == 4


def test_a_skip_of_one_row(device):
    inputs = {"input": noise(2, 1, 4), "skip": noise(1, 4), "gamma": noise(4)}
    Problem("SkipLayerNormalization", inputs).check(device)


def embed_inputs(*optional):
    given = {
        "segment_embedding": noise(2, 8),
        "segment_ids": np.array([[0, 1, 1], [1, 0, 0]], np.int32),
        "position_ids": np.array([[3, 0, 2], [1, 1, 0]], np.int64),
        "mask": np.array([[1, 0, 1], [1, 1, 1]], np.int64),
    }
    return {
        "input_ids": np.array([[4, 0, 2], [1, 3, 4]], np.int64),
        "word_embedding": noise(5, 8),
        "position_embedding": noise(4, 8),
        "gamma": noise(8),
        "beta": noise(8)[::-1],
    } | {name: given[name] for name in optional}


EVERYTHING = ("segment_embedding", "segment_ids", "position_ids", "mask")


@pytest.mark.parametrize("segments", [(), EVERYTHING[:1], EVERYTHING[:2]], ids=str)
@pytest.mark.parametrize("given", subsets("position_ids", "mask"), ids=str)
def test_embed_layer_normalization(segments, given, minimal_device):
    for outputs in subsets("mask_index", "embedding_sum"):
        Problem(EMBED, embed_inputs(*segments, *given), outputs=outputs).check(minimal_device)


@pytest.mark.thorough
def test_embed_layer_normalization_with_every_tensor_in_every_variant(minimal_device):
    assert len(Problem(EMBED, embed_inputs(*EVERYTHING)).check_every_variant(minimal_device)) == 4


def test_empty_tables_may_have_more_rows_than_32_bits_count(device):
    tables = dict.fromkeys(
        ["word_embedding", "position_embedding", "segment_embedding"], np.zeros((2**32, 0), "f")
    )
    empty = dict.fromkeys(["gamma", "beta"], np.zeros(0, "f"))
    inputs = {"input_ids": np.array([[7, 9]], np.int32), **tables, **empty}
    assert Problem(EMBED, inputs, outputs=["mask_index"]).run(device)["output"].shape == (1, 2, 0)


def test_the_mask_index_of_long_sequences(device):
    mask = np.ones((5, 3000), np.int64)
    mask[1, 0] = mask[2, 2999] = mask[3, [1500, 2500]] = 0
    mask[4, 1:] += 2**32
    ids = np.zeros_like(mask)
    inputs = embed_inputs() | {"input_ids": ids, "position_ids": ids, "mask": mask}
    assert Problem(EMBED, inputs).run(device)["mask_index"].tolist() == [3000, 2999, 2999, 2998, 1]


@pytest.mark.parametrize("name", ["input_ids", "position_ids", "segment_ids"])
@pytest.mark.parametrize("bad", [-1, 5, 2**32])
def test_an_id_outside_its_table(name, bad, any_device):
    inputs = embed_inputs(*EVERYTHING)
    inputs[name] = inputs[name].astype(np.int64 if bad == 2**32 else inputs[name].dtype)
    inputs[name][1, 1] = bad
    with pytest.raises(ops.ArgumentError, match=name):
        ops.EmbedLayerNormalization()(**inputs)

    output = Problem(EMBED, inputs).run(any_device)["output"]
    assert np.isnan(output[1, 1]).all()
    assert np.isnan(output).sum() == 8
