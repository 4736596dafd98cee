"""Adds constants and nodes to a graph, in front of one of its nodes."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx_ir as ir

_numbers = itertools.count()


def add_constant(graph: ir.Graph | ir.Function | None, data: Any) -> ir.Value:
    assert isinstance(graph, ir.Graph)
    tensor = ir.Tensor(np.asarray(data), name=f"constant#{next(_numbers)}")
    value = ir.val(tensor.name, tensor.dtype, tensor.shape, const_value=tensor)
    graph.register_initializer(value)
    return value


class Editor:
    def __init__(self, node: ir.Node) -> None:
        assert node.graph is not None
        self.node, self._graph = node, node.graph

    def value(self, given: Any) -> ir.Value:
        return given if isinstance(given, ir.Value) else add_constant(self._graph, given)

    def add(self, op_type: str, *inputs: Any, **attributes: Any) -> ir.Value:
        """Inputs are values, data for constants, or None. `op_type` may begin with a domain."""
        return self.add_outputs(1, op_type, *inputs, **attributes)[0]

    def add_outputs(
        self, count: int, op_type: str, *inputs: Any, **attributes: Any
    ) -> Sequence[ir.Value]:
        domain, _, op_type = op_type.rpartition(".")
        values = [None if given is None else self.value(given) for given in inputs]
        name = f"{self.node.name or self.node.op_type}#{next(_numbers)}"
        node = ir.node(op_type, values, attributes, domain=domain, name=name, num_outputs=count)
        for at, output in enumerate(node.outputs):
            output.name = f"{name}.{at}" if at else name
        self._graph.insert_before(self.node, node)
        return node.outputs

    def set_input(self, position: int, given: Any) -> None:
        self.node.resize_inputs(max(len(self.node.inputs), position + 1))
        self.node.replace_input_with(position, None if given is None else self.value(given))

    def set_attribute(self, name: str, value: Any) -> None:
        self.node.attributes[name] = ir.convenience.convert_attribute(name, value)

    def become(self, op_type: str, *inputs: ir.Value | None) -> None:
        """The node keeps its attributes and its outputs."""
        self.node.domain, _, self.node.op_type = op_type.rpartition(".")
        self.node.resize_inputs(len(inputs))
        for position, value in enumerate(inputs):
            self.node.replace_input_with(position, value)

    def replace_with(self, result: ir.Value) -> None:
        """The node passes `result` on, so its output keeps its name and its place."""
        self.become("Identity", result)
        self.node.attributes.clear()
