"""Rewrites the nodes of older opsets to mean the same in the newest, which the ops follow."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx_ir as ir

import wgpu_ops as ops

from ..kernels import spelling
from ..nodes import attributes, constant, op_id
from .editing import Editor


def upgrade(model: ir.Model) -> None:
    imports = model.opset_imports
    opset = imports.get("") or imports.get("ai.onnx", NEWEST_OPSET)
    for node in list(model.graph.all_nodes()):
        if op_id(node) in ops.OPS and not node.domain:
            until, rewrite = _CHANGES.get(node.op_type, (0, None))
            if rewrite and (own := node.meta.get("opset", opset)) < until:
                rewrite(Editor(node), own)
            if node.attributes:
                _attributes_to_inputs(node)
        elif op_id(node) == "ai.onnx.Scan" and opset < 9:
            node.meta["scans_a_batch"] = True
    imports[""] = max(opset, NEWEST_OPSET)


def _attributes_to_inputs(node: ir.Node) -> None:
    """Later opsets made inputs of many attributes, under the same names."""
    definition = ops.load(op_id(node)).definition
    declared = {spelling(each.name) for each in definition.attributes}
    positions = {spelling(port.name): at for at, port in enumerate(definition.inputs)}
    for name in [name for name in node.attributes if spelling(name) in positions.keys() - declared]:
        editor, position = Editor(node), positions[spelling(name)]
        data = np.asarray(node.attributes.pop(name).value)
        data = data.astype(np.float32 if data.dtype.kind == "f" and data.size else np.int64)
        is_like = definition.inputs[position].dtype == definition.inputs[0].dtype
        editor.set_input(position, _like_the_input(editor, data) if is_like else data)


def _like_the_input(editor: Editor, data: Any) -> ir.Value:
    """A constant, if the dtype of the node's first input is known."""
    x = editor.node.inputs[0]
    if x is not None and x.dtype:
        return editor.add("Cast", data, to=x.dtype.value)
    return editor.add("CastLike", data, x)


def _over_trailing_axes(editor: Editor, opset: int) -> None:
    """Softmax and its like took all axes from `axis` on as one."""
    node = editor.node
    (x,), axis = node.inputs, attributes(node).get("axis", 1)
    editor.set_attribute("axis", -1)
    if axis != -1 and not (x is not None and x.shape is not None and axis == len(x.shape) - 1):
        rows = editor.add(node.op_type, editor.add("Flatten", x, axis=axis), axis=-1)
        editor.replace_with(_shaped_like(editor, rows, x))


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
    node = editor.node
    spatial = node.attributes.pop("spatial", None)
    if sum(bool(value.name) for value in node.outputs) > 1:
        editor.set_attribute("training_mode", 1)
        if spatial and not spatial.value:
            node.attributes.add(spatial)  # To be refused.
    elif spatial and not spatial.value:
        # Each element of a sample was a channel.
        x, *operands = node.inputs
        flat = (editor.add("Reshape", operand, [-1]) for operand in operands)
        rows = editor.add(node.op_type, editor.add("Flatten", x), *flat, **attributes(node))
        editor.replace_with(_shaped_like(editor, rows, x))


def _shaped_like(editor: Editor, value: ir.Value, like: ir.Value | None) -> ir.Value:
    return editor.add("Reshape", value, editor.add("Shape", like), allowzero=1)


def _dropout(editor: Editor, opset: int) -> None:
    """The mask had the data's dtype, and nothing was dropped outside training."""
    x, masks = editor.node.inputs[0], editor.node.outputs[1:]
    if masks and masks[0].name:
        ones = editor.add("Expand", _like_the_input(editor, np.float32(1)), editor.add("Shape", x))
        ir.convenience.replace_all_uses_with(masks[0], ones, replace_graph_outputs=True)
        editor.node.resize_outputs(1)


def _one_hot(editor: Editor, opset: int) -> None:
    """A negative index marked nothing, as `depth` does."""
    indices, depth = (editor.add("Cast", v, to=ir.DataType.INT64) for v in editor.node.inputs[:2])
    beyond = editor.add("Reshape", depth, np.zeros(0, np.int64))
    editor.set_input(0, editor.add("Where", editor.add("Less", indices, 0), beyond, indices))


def _hamming_window(editor: Editor, opset: int) -> None:
    editor.set_attribute("alpha", 25 / 46)
    editor.set_attribute("beta", 21 / 46)


def _top_k(editor: Editor, opset: int) -> None:
    editor.set_input(1, [editor.node.attributes.pop("k").value])


def _grid_sample(editor: Editor, opset: int) -> None:
    editor.set_attribute("mode", attributes(editor.node).get("mode", "linear").removeprefix("bi"))


def _default(name: str, value: object) -> Callable[[Editor, int], None]:
    return lambda editor, _: editor.set_attribute(name, attributes(editor.node).get(name, value))


NEWEST_OPSET = 29
_CHANGES: dict[str, tuple[int, Callable[[Editor, int], None] | None]] = {
    "BatchNormalization": (14, _batch_normalization),
    "DFT": (20, _default("axis", 1)),
    "Dropout": (10, _dropout),
    "GridSample": (20, _grid_sample),
    "GroupNormalization": (21, _scales_by_group),
    "HammingWindow": (29, _hamming_window),
    "Hardmax": (13, _over_trailing_axes),
    "LogSoftmax": (13, _over_trailing_axes),
    "OneHot": (11, _one_hot),
    "Pad": (11, _pad),
    "Resize": (NEWEST_OPSET + 1, _resize),
    "RoiAlign": (16, _default("coordinate_transformation_mode", "output_half_pixel")),
    "Softmax": (13, _over_trailing_axes),
    "Split": (18, _split),
    "TopK": (10, _top_k),
}
"""By op: the opset from which its nodes need no change, and what changes the others."""
