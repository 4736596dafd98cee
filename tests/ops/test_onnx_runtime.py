"""On ordinary input every variant agrees with ONNX Runtime's CPU provider.

This checks the reading of each schema that the kernels and the float64 references share.
"""

from dataclasses import replace

import numpy as np
import onnxruntime
import pytest

import wgpu_ops as ops
from reference.hard_inputs import SMALL_TILES, WIDTH
from reference.onnx_graphs import onnx_graph
from reference.problems import OP_IDS, Problem, errors, layouts, noise, over_rows


def assert_agrees(problem, device):
    variants = set(problem.eligible(device))
    for variant in variants:
        ours = problem.run(device, variant)
        model = onnx_graph(problem, ours).SerializeToString()
        theirs = onnxruntime.InferenceSession(model).run(None, problem.inputs)
        for name, expected in zip(ours, theirs, strict=True):
            assert ours[name].shape == expected.shape, f"{name} of {problem}"
            assert errors(ours[name], expected).max() <= 1, f"{name} of {problem}, {variant}"
    return variants


@pytest.mark.thorough
@pytest.mark.parametrize("op", OP_IDS)
def test_every_variant(op, any_device):
    reached = set()
    for layout in layouts(op):
        for width in (4, 1021, WIDTH):
            problem = over_rows(op, noise(4, width), layout, tunables=SMALL_TILES)
            if op == "LRN":  # ONNX Runtime takes only rank 4.
                problem = replace(problem, inputs={"x": problem.inputs["x"][..., None]})
            reached |= assert_agrees(problem, any_device)
    assert reached == problem.definition.variants.keys()


@pytest.mark.thorough
def test_skip_layer_normalization_with_every_tensor(device):
    x = noise(2, 3, 8)
    inputs = {"input": x, "skip": noise(3, 8), "gamma": x[0, 0], "beta": x[1, 0], "bias": x[1, 1]}
    assert assert_agrees(Problem("SkipLayerNormalization", inputs), device)


@pytest.mark.thorough
def test_embed_layer_normalization_with_every_tensor(device):
    inputs = {
        "input_ids": np.array([[4, 0, 2], [1, 3, 4]], np.int32),
        "segment_ids": np.array([[0, 1, 1], [1, 0, 0]], np.int32),
        "word_embedding": noise(5, 8),
        "position_embedding": noise(4, 8),
        "segment_embedding": noise(2, 8),
        "gamma": noise(8),
        "beta": noise(8) / 2,
        "mask": np.array([[1, 0, 0], [1, 1, 1]], np.int32),
        "position_ids": np.array([[3, 0, 2]], np.int32),
    }
    assert assert_agrees(Problem("EmbedLayerNormalization", inputs), device)


@pytest.mark.thorough
@pytest.mark.parametrize("dtype", ["int32", "int64", "bool"])
def test_the_mask_index_counts_the_ones(dtype, device):
    mask = np.array([[1, 0, 1, 1], [0, 1, 1, 0], [2, 1, 0, 3], [-1, 1, 1, 1], [0, 0, 0, 0]], dtype)
    inputs = {"input_ids": np.zeros(mask.shape, np.int32), "mask": mask.astype(np.int32)}
    inputs |= {"word_embedding": noise(1, 8), "position_embedding": noise(4, 8)}
    problem = Problem("EmbedLayerNormalization", inputs | {"gamma": noise(8), "beta": noise(8)})
    assert assert_agrees(problem, device)
    counts = problem.run(device)["mask_index"].tolist()
    assert counts[0] == 3

    tensors = {name: ops.tensor(x, device=device) for name, x in problem.inputs.items()}
    for given in (
        mask,
        mask.tolist(),
        ops.tensor(mask, np.result_type(mask, "i4").name, device=device),
    ):
        result = problem.make().run(**tensors | {"mask": given}, outputs=["mask_index"])
        assert result.mask_index.tolist() == counts


@pytest.mark.parametrize("stash_type", [0, 10, 11, 16])
@pytest.mark.parametrize(
    "op", ["LayerNormalization", "SimplifiedLayerNormalization", "RMSNormalization"]
)
def test_the_stash_type_matters_only_to_statistics_that_are_outputs(op, stash_type, device):
    problem = over_rows(op, noise(4, 8), attrs={"stash_type": stash_type}, outputs=())
    assert assert_agrees(problem, device)


def test_group_normalization_with_a_stash_type_of_double(device):
    problem = over_rows("GroupNormalization", noise(4, 8), attrs={"stash_type": 11})
    assert assert_agrees(problem, device)
