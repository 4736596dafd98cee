"""A problem as an ONNX model, for ONNX Runtime to run."""

from collections.abc import Collection, Iterable
from typing import Any

import onnx
from onnx import helper

from support.problems import OP_IDS, Problem


def onnx_graph(problem: Problem, outputs: Collection[str]) -> onnx.ModelProto:
    def names(ports: Iterable[Any], present: Collection[str]) -> list[str]:
        listed = [port.name if port.name in present else "" for port in ports]
        return " ".join(listed).rstrip().split(" ")

    node = helper.make_node(
        problem.op,
        names(problem.definition.inputs, problem.inputs),
        names(problem.definition.outputs, outputs),
        domain="com.microsoft" if OP_IDS[problem.op].startswith("com.microsoft") else "",
        **problem.attrs,
    )
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in problem.inputs.items()
    ]
    results = [helper.make_empty_tensor_value_info(name) for name in outputs]
    opsets = [helper.make_opsetid("", 23), helper.make_opsetid("com.microsoft", 1)]
    graph = helper.make_graph([node], problem.op, inputs, results)
    return helper.make_model(graph, opset_imports=opsets, ir_version=11)
