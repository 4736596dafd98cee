"""Has a product read a table itself, where its weight is that table's transpose."""

import onnx_ir as ir

from ..nodes import constant, memory_of, op_id
from .editing import Editor


def tie_weights(model: ir.Model) -> None:
    """Folding leaves a transposed constant as a view, which would be uploaded as a second copy."""
    nodes = list(model.graph.all_nodes())
    read = (node.inputs[0] for node in nodes if op_id(node) == "ai.onnx.Gather")
    tables = {memory_of(data) for data in map(constant, read) if data is not None}
    for node in nodes:
        weight = constant(node.inputs[1]) if op_id(node) == "ai.onnx.MatMul" else None
        if weight is None or weight.ndim != 2 or weight.dtype.kind != "f":
            continue
        if memory_of(weight.T) in tables:
            editor, a = Editor(node), node.inputs[0]
            editor.replace_with(editor.add("com.microsoft.FusedMatMul", a, weight.T, transB=1))
