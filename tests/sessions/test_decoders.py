"""Decoders from onnxruntime-genai's builder against ONNX Runtime's CPU provider."""

import numpy as np
import onnx
import pytest

import wgpu_ops as ops
from support.decoder_graphs import (
    built_decoder,
    logits_with_a_bound_cache,
    logits_with_a_growing_cache,
    tiny_decoder,
)
from support.one_node import reference_session
from support.small_models import fused_nodes
from wgpu_models import InferenceSession

STEPS = [[3, 1, 39], [7], [0], [12, 5]]


def largest_error(found, expected):
    """As a part of the largest logit."""
    found, expected = (np.concatenate(list(each), 1).astype(float) for each in (found, expected))
    assert found.shape == expected.shape
    return np.abs(found - expected).max() / np.abs(expected).max()


@pytest.mark.parametrize("quantized", [True, False], ids=["int4", "float"])
def test_a_layer_becomes_five_nodes(quantized):
    kinds = [node.op_type for node in fused_nodes(tiny_decoder("float16", quantized))]
    linear = "LinearNBits" if quantized else "Linear"
    assert kinds[7:] == [linear, "GroupQueryAttention", linear, linear, linear] * 2 + [linear]


@pytest.mark.parametrize(
    ("dtype", "quantized", "fused", "tolerance"),
    [("float32", True, True, 1e-5), ("float32", True, False, 1e-5), ("float16", False, True, 5e-3)],
)
def test_a_tiny_decoder(dtype, quantized, fused, tolerance, device):
    source = tiny_decoder(dtype, quantized)
    expected = list(logits_with_a_growing_cache(reference_session(source), STEPS))
    session = InferenceSession(source, device=device, fused=fused)
    assert largest_error(logits_with_a_growing_cache(session, STEPS), expected) < tolerance
    assert largest_error(logits_with_a_bound_cache(session, STEPS, device), expected) < tolerance


def test_further_tokens_replay_one_graph_that_copies_no_cache(device, monkeypatch):
    session = InferenceSession(tiny_decoder(), device=device)
    logits = logits_with_a_bound_cache(session, [[1], [2]], device)
    next(logits)
    monkeypatch.setattr(ops, "Graph", None)
    with ops.profile() as profile:
        next(logits)
    assert not [each.name for each in profile.passes if "copy" in each.name.lower()]


@pytest.mark.long
@pytest.mark.parametrize(
    ("precision", "rounds", "tolerance"),
    [("int4", True, 5e-2), ("int4", False, 1e-2), ("fp16", False, 1e-2)],
)
def test_smollm2(precision, rounds, tolerance, device, cache):
    """As built, the int4 file has activations rounded to 8 bits, and near ties go either way."""
    path = built_decoder(cache, "HuggingFaceTB/SmolLM2-135M-Instruct", precision)
    if precision == "int4" and not rounds:
        model = onnx.load(path, load_external_data=False)
        for attribute in (each for node in model.graph.node for each in node.attribute):
            if attribute.name == "accuracy_level":
                attribute.i = 0
        onnx.save(model, path := path.with_stem("unrounded"))
    steps = [[504, 3575, 282, 4649, 314], [7042], [30], [198]]  # The capital of France is Paris.
    expected = list(logits_with_a_growing_cache(reference_session(path), steps, 64))
    session = InferenceSession(path, device=device)
    for run, more in ((logits_with_a_growing_cache, ()), (logits_with_a_bound_cache, (device,))):
        found = list(run(session, steps, *more, 64))
        print(f"error {(error := largest_error(found, expected)):.1e}")
        assert error < tolerance
        assert found[0][0, -1].argmax() == expected[0][0, -1].argmax()
