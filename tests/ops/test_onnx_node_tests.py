"""The node tests of the onnx package, each at its own tolerance."""

import importlib

import numpy as np
import onnx
import pytest
from onnx.backend.test.case import node

import wgpu_ops as ops
from reference.problems import OP_IDS, Problem

# Importing a module registers its cases; importing all of them would take half a minute.
for module in (
    "batch_normalization",
    "groupnormalization",
    "instance_normalization",
    "layernormalization",
    "logsoftmax",
    "lpnormalization",
    "lrn",
    "meanvariancenormalization",
    "rmsnormalization",
    "softmax",
):
    with np.errstate(invalid="ignore"):
        importlib.import_module(f"{node.__name__}.{module}")

CASES = [
    case
    for case in node._NodeTestCases
    if "_expanded" not in case.name
    and case.model.graph.node[0].op_type in OP_IDS
    and case.data_sets[0][0][0].dtype in (np.float32, np.float16)
]


def test_all_cases_are_found():
    assert len(CASES) >= 82


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_node(case, device):
    (call,) = case.model.graph.node
    ((inputs, expected),) = case.data_sets
    definition = getattr(ops, call.op_type).definition
    outputs = definition.outputs[: len(expected)]
    problem = Problem(
        call.op_type,
        {port.name: data for port, data in zip(definition.inputs, inputs, strict=False)},
        {each.name: onnx.helper.get_attribute_value(each) for each in call.attribute},
        tuple(port.name for port in outputs if port.optional),
    )
    for actual, wanted in zip(problem.run(device).values(), expected, strict=True):
        np.testing.assert_allclose(actual, wanted, case.rtol, case.atol, strict=True)
