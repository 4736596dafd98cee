"""Gives values the dtypes and ranks that hold in every run, as far as onnx can infer them."""

import onnx_ir as ir
from onnx_ir.passes import common

from ..nodes import op_id, subgraphs


def infer_ranks(model: ir.Model) -> None:
    """A file states the ranks of the run that it was traced in. Those that may vary are dropped."""
    unsure = set[ir.Value]()
    for node in model.graph.all_nodes():
        if _rank_may_vary(node) or not unsure.isdisjoint(node.inputs):
            unsure.update(node.outputs)
            for graph in subgraphs(node):
                unsure.update(graph.inputs)
    for value in unsure:
        value.shape = None
    common.ShapeInferencePass(check_type=False, strict_mode=False)(model)


def _rank_may_vary(node: ir.Node) -> bool:
    if op_id(node) == "ai.onnx.Squeeze":
        return "axes" not in node.attributes and not any(node.inputs[1:])
    return op_id(node) == "ai.onnx.If"
