"""What onnx's runner does not call of `wgpu_models.backend`."""

import numpy as np
import onnx
import pytest
from onnx.helper import make_node

from support.small_models import small_model
from wgpu_models import FeedError, backend

X = np.float32([[[0, 0], [0, 0]]])


@pytest.mark.parametrize(("options", "share"), [({}, 0.5), ({"opset_version": 11}, 0.25)])
def test_a_node_runs_in_its_opset(options, share):
    (y,) = backend.run_node(make_node("Softmax", ["x"], ["y"]), [X], **options)
    np.testing.assert_array_equal(y, X + share, strict=True)


def test_a_node_may_leave_an_input_out():
    (y,) = backend.run_node(make_node("Clip", ["x", "", "most"], ["y"]), [X, np.float32(-1)])
    np.testing.assert_array_equal(y, X - 1, strict=True)


def test_a_wrong_count_of_inputs():
    model = onnx.load_from_string(small_model("y = Neg(x)", {"x": X.shape}))
    with pytest.raises(FeedError, match=r"the inputs \['x'\], and got 2"):
        backend.run_model(model, [X, X])
    with pytest.raises(FeedError, match=r"the inputs \['x'\], and got 0"):
        backend.run_node(model.graph.node[0], [])


@pytest.mark.parametrize(("op_type", "runs"), [("Neg", True), ("StringNormalizer", False)])
def test_what_is_compatible(op_type, runs):
    model = onnx.load_from_string(small_model(f"y = {op_type}(x)", {"x": X.shape}))
    assert backend.is_compatible(model) is runs
