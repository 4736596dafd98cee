"""Computes, once, the nodes that no input reaches."""

import numpy as np
import onnx_ir as ir

from .. import folding
from ..nodes import Array, attributes, constant, op_id
from .editing import Editor

_MOST_GROWTH = 2**20
"""A constant is made at load if it has no more elements than its inputs, or than this."""
_DTYPES = {
    "value_float": "float32",
    "value_floats": "float32",
    "value_int": "int64",
    "value_ints": "int64",
}


def fold_constants(model: ir.Model) -> None:
    """An Identity stays in the place of each, for the outputs of graphs."""
    for node in list(model.graph.all_nodes()):
        if (result := constant_result(node)) is not None:
            editor = Editor(node)
            value = editor.value(result)
            editor.replace_with(value)
            for user, position in node.outputs[0].uses():
                user.replace_input_with(position, value)


def constant_result(node: ir.Node) -> Array | ir.Value | None:
    if op_id(node) == "ai.onnx.Constant":
        return _stated(node)
    if not node.inputs or any(v is not None and v.const_value is None for v in node.inputs):
        return None
    if op_id(node) == "ai.onnx.Identity":
        return node.inputs[0]
    if len(node.outputs) > 1 or (fold := folding.folder(node)) is None:
        return None
    inputs = [constant(value) for value in node.inputs]
    try:
        return fold(inputs, max(_MOST_GROWTH, sum(a.size for a in inputs if a is not None)))
    except folding.ERRORS:
        return None  # It may stand in a branch that is never taken.


def _stated(node: ir.Node) -> Array | None:
    for name, value in attributes(node).items():
        if name == "value" or name in _DTYPES:
            return np.asarray(value, _DTYPES.get(name))
    return None
