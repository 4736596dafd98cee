"""What a session works out without its ops, values and shapes, is held to onnx's node tests too."""

import warnings

import numpy as np
import onnx
import onnx_ir as ir
import pytest
from onnx.backend.test.case.node import collect_testcases

from wgpu_models.sessions import folding
from wgpu_models.sessions.nodes import constant
from wgpu_models.sessions.preparing.fusion.inference import Inference
from wgpu_models.sessions.preparing.fusion.shapes import shape_of
from wgpu_models.sessions.preparing.upgrading import upgrade


def unpacked(data):
    return onnx.numpy_helper.to_array(data) if isinstance(data, onnx.TensorProto) else data


@pytest.fixture(scope="module")
def cases(all_node_tests):
    """The name, model, node and right outputs of each test. Its inputs are made constants."""
    names, found = {test.name for test in all_node_tests}, []
    with warnings.catch_warnings(action="ignore"):
        collected = [case for case in collect_testcases(None) if case.name in names]
    for case in collected:
        inputs, outputs = ([*map(unpacked, side)] for side in case.data_sets[0])
        if all(isinstance(each, np.ndarray | np.generic) for each in (*inputs, *outputs)):
            model = ir.from_proto(onnx.ModelProto.FromString(case.model.SerializeToString()))
            for value, data in zip(model.graph.inputs, inputs, strict=True):
                value.const_value = ir.Tensor(np.asarray(data))
            upgrade(model)
            if len(model.graph) == 1:
                found.append((case.name, model, model.graph[0], outputs))
    return found


def test_folding_gives_the_values(cases):
    folded = set()
    for name, _, node, outputs in cases:
        for at, right in enumerate(outputs):
            fold = folding.folder(node, at)
            if fold and (found := fold([*map(constant, node.inputs)], 2**20)) is not None:
                np.testing.assert_allclose(found, right, 1e-6, err_msg=name, strict=True)
                folded.add(node.op_type)
    assert folded == folding._FUNCTIONS.keys()


def test_following_gives_the_shapes(cases):
    known = 0
    for name, model, node, outputs in cases:
        Inference(model, trusts_names=True).visit(node)
        for value, right in zip(model.graph.outputs, outputs, strict=True):
            for size, right_size in zip(shape_of(value), right.shape, strict=True):
                assert not isinstance(size, int) or size == right_size, name
                known += isinstance(size, int)
    assert known > 1000
