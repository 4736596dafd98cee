"""Follows shapes through a graph, from those of its inputs alone.

onnx's inference loses a size at the first Reshape or Conv of a dynamic axis, and believes the
sizes that a file states for inner values, which are often stale. Only its ranks are used here.
"""

from collections.abc import Hashable, Iterable
from contextlib import suppress

import numpy as np
import onnx_ir as ir

from ... import folding
from ...nodes import Array, attributes, constant, op_id
from .moving_shapes import parts
from .op_shapes import BY_OP
from .shapes import LONGEST_SHAPE, SKIP_NORMS, entries, shape_of, sizes_in
from .sizes import Shape, Size, Unknowns

_MOVES_SIZES = {"Concat", "Gather", "Mul", "Reshape", "Slice", "Squeeze", "Unsqueeze"}
_CHANGES_DTYPE = {
    *("Cast", "CastLike", "DequantizeLinear", "DynamicQuantizeLinear", "Equal", "Greater", "IsNaN"),
    *("ConstantOfShape", "GreaterOrEqual", "Less", "LessOrEqual", "MatMulInteger"),
    *("QuantizeLinear", "Shape", "Where"),
}


class Inference:
    def __init__(self, model: ir.Model, trusts_names: bool) -> None:
        """With `trusts_names`, the inputs' axes that have one name are taken to have one size."""
        self.unknowns = Unknowns()
        self.joined: dict[Hashable, tuple[Array, object]] = {}
        """The weights that rules have joined, each with the parts that keep its key valid."""
        for graph in model.graphs():
            for value in graph.inputs:
                self._from_rank(value)
        for value in model.graph.inputs:
            if value.shape is not None and isinstance(value.type, ir.TensorType):
                value.meta["sizes"] = tuple(self._declared(s, trusts_names) for s in value.shape)

    def visit(self, node: ir.Node) -> None:
        """Its inputs have been visited."""
        for value in node.outputs:
            self._from_rank(value)
            value.meta["is_data"] = _gives_data(node)
        if op_id(node) == "ai.onnx.Split":
            self._split(node)
        infer = BY_OP.get(op_id(node) if node.domain else node.op_type)
        if infer is None or not node.inputs or node.inputs[0] is None:
            return
        output = node.outputs[0]
        if node.op_type == "DynamicQuantizeLinear":
            for value in node.outputs[1:]:
                value.meta["sizes"] = ()
        alike = [output, *(node.outputs[3:] if node.op_type in SKIP_NORMS else ())]
        for value in alike:
            if value.dtype is None and node.op_type not in _CHANGES_DTYPE:
                typed = node.inputs[2:3] if node.op_type == "GatherBlockQuantized" else node.inputs
                value.type = next((each.type for each in typed if each is not None), None)
        try:
            if (shape := infer(self.unknowns, node, *map(shape_of, node.inputs))) is not None:
                sizes = self._filled(shape)
                for value in alike:
                    value.meta["sizes"] = sizes
            if (held := _held(node)) is not None:
                output.meta["holds"] = held
        except (*folding.ERRORS, KeyError):
            pass  # A shape that it needs is None, or the node is wrong and a run will say how.

    def _split(self, node: ir.Node) -> None:
        whole = node.inputs[0]
        if whole is not None and (shape := shape_of(whole)):
            with suppress(*folding.ERRORS):
                for value, part in zip(node.outputs, parts(node, shape), strict=True):
                    value.type, value.meta["sizes"] = value.type or whole.type, self._filled(part)

    def _filled(self, sizes: Iterable[Size | None]) -> Shape:
        return tuple(self.unknowns.new() if size is None else size for size in sizes)

    def _declared(self, size: int | ir.SymbolicDim, trusts_names: bool) -> Size:
        if isinstance(size, int):
            return size if size > 0 else self.unknowns.new()
        return (
            self.unknowns.named(size.value) if trusts_names and size.value else self.unknowns.new()
        )

    def _from_rank(self, value: ir.Value) -> None:
        if value.shape is not None and isinstance(value.type, ir.TensorType):
            value.meta["sizes"] = tuple(self.unknowns.new() for _ in value.shape)


def _gives_data(node: ir.Node) -> bool:
    """Whether the GPU is sure to compute it, so that it is no shape arithmetic."""
    if node.op_type in ("Shape", "Size", "If", "Loop"):
        return False
    if any(value is not None and value.meta.get("is_data") for value in node.inputs):
        return True
    return node.op_type != "Identity" and folding.folder(node) is None


def _held(node: ir.Node) -> Array | None:
    if node.op_type == "Shape":
        stated, shape = attributes(node), shape_of(node.inputs[0])
        return (
            None
            if shape is None
            else np.array(shape[stated.get("start") : stated.get("end")], object)
        )
    if not any(value is not None and "holds" in value.meta for value in node.inputs):
        return None
    if node.op_type == "Identity" or (
        node.op_type == "Cast" and attributes(node)["to"] == ir.DataType.INT64
    ):
        return sizes_in(node.inputs[0])
    if node.op_type == "Where":
        return _without_wildcards(*node.inputs)
    if node.op_type not in _MOVES_SIZES or (fold := folding.folder(node)) is None:
        return None
    moved = node.inputs if node.op_type in ("Concat", "Mul") else node.inputs[:1]
    steering = node.inputs[len(moved) :]
    if any(value is not None and constant(value) is None for value in steering):
        return None
    result = fold([*map(entries, moved), *map(constant, steering)], LONGEST_SHAPE)
    return None if result is None else result.astype(object)


def _without_wildcards(*inputs: ir.Value | None) -> Array | None:
    """`Where(sizes == -1, 1, sizes)`, by which PyTorch's older exporter expands."""
    condition, chosen, sizes = inputs
    equal = condition and condition.producer()
    if not equal or op_id(equal) != "ai.onnx.Equal" or equal.inputs[0] is not sizes:
        return None
    wildcard, ones = constant(equal.inputs[1]), constant(chosen)
    if wildcard is None or ones is None or (wildcard >= 0).any():
        return None
    return np.where((held := entries(sizes)) == wildcard, ones.astype(object), held)
