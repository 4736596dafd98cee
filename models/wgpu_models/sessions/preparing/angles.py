"""Gives the origin the angle 0 where an exporter spelt atan2 out.

PyTorch's older exporter writes `Atan(y / x)` and mends the quadrants, which is NaN at the origin,
where atan2 is 0. Models that take the phases of a spectrum get away with that only while rounding
errors keep every bin from being exactly 0, and our transforms are too accurate for that.
"""

import onnx_ir as ir

from ..nodes import constant, op_id
from .editing import Editor


def mend_angles(model: ir.Model) -> None:
    """Finds `Where(x < 0, ..., Atan(y / x))`. Other readers of the Atan keep its NaN."""
    for node in list(model.graph.all_nodes()):
        if op_id(node) != "ai.onnx.Where":
            continue
        less, atan = _maker(node.inputs[0], "Less"), _maker(node.inputs[2], "Atan")
        if less is None or atan is None or (div := _maker(atan.inputs[0], "Div")) is None:
            continue
        (y, x), zero = div.inputs, constant(less.inputs[1])
        if less.inputs[0] is x and zero is not None and zero.size == 1 and not zero.any():
            editor, zero = Editor(node), zero.reshape(())
            at_origin = editor.add("And", *(editor.add("Equal", each, zero) for each in (y, x)))
            editor.set_input(2, editor.add("Where", at_origin, zero, atan.outputs[0]))


def _maker(value: ir.Value | None, op_type: str) -> ir.Node | None:
    node = value and value.producer()
    return node if node and op_id(node) == f"ai.onnx.{op_type}" else None
