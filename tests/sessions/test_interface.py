"""A program that was written for onnxruntime, with the import changed."""

import numpy as np
import onnxruntime
import pytest

import wgpu_models
from support.small_models import small_model

MODEL = small_model("h = Neg(x) y = Abs(h)", {"x": ["n", -1, 2]})


def opened(ort, level="ORT_ENABLE_ALL"):
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    options.execution_mode = ort.ExecutionMode.ORT_SEQUENTIAL
    options.graph_optimization_level = getattr(ort.GraphOptimizationLevel, level)
    providers = ort.get_available_providers()[-1:]
    return ort.InferenceSession(MODEL, sess_options=options, providers=providers)


@pytest.mark.parametrize("ort", [onnxruntime, wgpu_models], ids=lambda module: module.__name__)
def test_a_feed_made_from_the_declared_shape(ort):
    session = opened(ort)
    shape = session.get_inputs()[0].shape
    shape[:2] = 1, 1
    (y,) = session.run(output_names=["y"], input_feed={"x": np.full(shape, -3, np.float32)})
    assert y.tolist() == [[[3, 3]]]
    (x,) = session.get_inputs()
    assert (x.name, x.type, x.shape) == ("x", "tensor(float)", ["n", None, 2])


@pytest.mark.parametrize(("level", "nodes"), [("ORT_DISABLE_ALL", 2), ("ORT_ENABLE_BASIC", 1)])
def test_the_level_of_optimization_decides_on_fusion(level, nodes):
    assert len(opened(wgpu_models, level).profile(None, {"x": [[[1, 2]]]}).nodes) == nodes
