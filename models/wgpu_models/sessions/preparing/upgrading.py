"""Rewrites the nodes of older opsets to mean the same in the newest, which the ops follow."""

from collections.abc import Callable

import numpy as np
import onnx_ir as ir

import wgpu_ops as ops

from ..kernels import spelling
from ..nodes import attributes, constant, op_id
from .editing import Editor


def upgrade(model: ir.Model) -> None:
    opset = model.opset_imports.get("", NEWEST_OPSET)
    for node in list(model.graph.all_nodes()):
        if op_id(node) in ops.OPS and not node.domain:
            until, rewrite = _CHANGES.get(node.op_type, (0, None))
            if rewrite and opset < until:
                rewrite(Editor(node), opset)
            if node.attributes:
                _attributes_to_inputs(node)
        elif op_id(node) == "ai.onnx.Scan" and opset < 9:
            node.meta["scans_a_batch"] = True
    model.opset_imports[""] = max(opset, NEWEST_OPSET)


def _attributes_to_inputs(node: ir.Node) -> None:
    """Later opsets made inputs of many attributes, under the same names."""
    definition = ops.load(op_id(node)).definition
    declared = {spelling(each.name) for each in definition.attributes}
    positions = {spelling(port.name): at for at, port in enumerate(definition.inputs)}
    for name in [name for name in node.attributes if spelling(name) in positions.keys() - declared]:
        editor, position = Editor(node), positions[spelling(name)]
        data = np.asarray(node.attributes.pop(name).value)
        value = editor.value(
            data.astype(np.float32 if data.dtype.kind == "f" and data.size else np.int64)
        )
        if definition.inputs[position].dtype == definition.inputs[0].dtype:
            value = editor.add("CastLike", value, node.inputs[0])
        editor.set_input(position, value)


def _over_trailing_axes(editor: Editor, opset: int) -> None:
    """Softmax and its like took all axes from `axis` on as one."""
    node = editor.node
    (x,), axis = node.inputs, attributes(node).get("axis", 1)
    editor.set_attribute("axis", -1)
    if axis != -1 and not (x is not None and x.shape is not None and axis == len(x.shape) - 1):
        rows = editor.add(node.op_type, editor.add("Flatten", x, axis=axis), axis=-1)
        editor.replace_with(editor.add("Reshape", rows, editor.add("Shape", x), allowzero=1))


def _resize(editor: Editor, opset: int) -> None:
    node = editor.node
    if opset >= 11:
        # `roi` and `scales` could not be left out, so they were given empty.
        for position, value in enumerate(node.inputs):
            if (data := constant(value)) is not None and not data.size and position:
                editor.set_input(position, None)
        return
    (x, scales), stated = node.inputs, attributes(node)
    stated["coordinate_transformation_mode"] = "asymmetric"
    known = constant(scales)
    if stated.get("mode", "nearest") == "nearest" and (known is None or known.min() < 1):
        # It rounded up along the axes that shrink.
        shrinking = editor.add("Min", scales, np.float32(1))
        x = editor.add("Resize", x, None, shrinking, nearest_mode="ceil", **stated)
        scales = editor.add("Max", scales, np.float32(1))
    editor.replace_with(editor.add("Resize", x, None, scales, nearest_mode="floor", **stated))


def _scales_by_group(editor: Editor, opset: int) -> None:
    x, *operands = editor.node.inputs
    groups = attributes(editor.node)["num_groups"]
    repeats = editor.add("Div", editor.add("Shape", x, start=1, end=2), [groups])
    for position, operand in enumerate(operands, 1):
        rows = editor.add("Expand", editor.add("Reshape", operand, [-1, 1]), repeats)
        editor.set_input(position, editor.add("Reshape", rows, [-1]))


def _split(editor: Editor, opset: int) -> None:
    node = editor.node
    if "split" not in node.attributes and not any(node.inputs[1:]):
        editor.set_attribute("num_outputs", len(node.outputs))


def _pad(editor: Editor, opset: int) -> None:
    if value := editor.node.attributes.pop("value", None):
        editor.set_attribute("constant_value", value.value)


def _batch_normalization(editor: Editor, opset: int) -> None:
    if attributes(editor.node).get("spatial") == 1:
        del editor.node.attributes["spatial"]
    if sum(bool(value.name) for value in editor.node.outputs) > 1:
        editor.set_attribute("training_mode", 1)


def _grid_sample(editor: Editor, opset: int) -> None:
    editor.set_attribute("mode", attributes(editor.node).get("mode", "linear").removeprefix("bi"))


def _default(name: str, value: object) -> Callable[[Editor, int], None]:
    return lambda editor, _: editor.set_attribute(name, attributes(editor.node).get(name, value))


NEWEST_OPSET = 29
_CHANGES: dict[str, tuple[int, Callable[[Editor, int], None] | None]] = {
    "BatchNormalization": (14, _batch_normalization),
    "DFT": (20, _default("axis", 1)),
    "GridSample": (20, _grid_sample),
    "GroupNormalization": (21, _scales_by_group),
    "Hardmax": (13, _over_trailing_axes),
    "LogSoftmax": (13, _over_trailing_axes),
    "Pad": (11, _pad),
    "Resize": (NEWEST_OPSET + 1, _resize),
    "RoiAlign": (16, _default("coordinate_transformation_mode", "output_half_pixel")),
    "Softmax": (13, _over_trailing_axes),
    "Split": (18, _split),
}
"""By op: the opset from which its nodes need no change, and what changes the others."""
