"""Rules, whose patterns onnxscript's rewriter matches, and how a match is replaced."""

import math
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import onnx_ir as ir
from onnxscript.rewriter import pattern

import wgpu_ops as ops

from ...nodes import Array, attributes, constant, memory_of, subgraphs
from ..editing import Editor
from .inference import Inference

Operands = Callable[[Any, Any], Sequence[Any]]
"""Takes onnxscript's builder and a maker of named variables. Gives a node's first inputs."""
Rewrite = Callable[["Match"], ir.Value | None]
"""Gives the value to use instead, or None, and then adds nothing, if its checks fail."""

ANY_BINDING = ops.Limits().max_storage_buffer_binding_size
"""The bytes that every device binds, and so the most to which weights are joined."""
_COMMUTATIVE = {"Add", "Mul"}
_matching = threading.Lock()  # A matcher keeps its state between calls.


class Match(Editor):
    """An editor at a pattern's last node. Each variable is an attribute, None if it is unbound."""

    def __init__(self, node: ir.Node, inference: Inference, bindings: dict[str, Any]) -> None:
        super().__init__(node)
        self.output = node.outputs[0]
        self._inference, self._bindings = inference, bindings
        self.added: list[ir.Node] = []

    def __getattr__(self, name: str) -> Any:
        return self._bindings.get(name)

    def add(self, op_type: str, *inputs: Any, **attributes: Any) -> ir.Value:
        value = super().add(op_type, *inputs, **attributes)
        self.added.append(maker(value))
        self._inference.visit(maker(value))
        return value

    def joined(self, parts: Sequence[Array], axis: int) -> Array:
        """The same array for the same parts, which the branches of an If often share."""
        key = axis, *((memory_of(part), part.shape) for part in parts)
        if key not in (known := self._inference.joined):
            known[key] = np.concatenate(parts, axis), parts
        return known[key][0]

    def finish(self, result: ir.Value) -> None:
        """Gives the readers `result`, and names on its node the nodes that are gone."""
        node = self.node
        is_new = result.producer() in self.added
        if is_new:
            maker(result).name = node.name
            take_over(result, self.output)
        gone = replace(self.output, result)
        if is_new:
            maker(result).meta["replaces"] = [*maker(result).meta.get("replaces", ()), *gone]


class _Variables:
    def __getattr__(self, name: str) -> Any:
        return pattern.Var(name)


class Stage:
    """Rules that are tried on each node in turn. So each sees what was made of its inputs."""

    def __init__(self) -> None:
        self._rules = defaultdict[str, list[tuple[Any, Rewrite, bool]]](list)

    def rule(
        self, op_types: str, operands: Operands, shared: bool = False
    ) -> Callable[[Rewrite], Rewrite]:
        """For nodes of any of `op_types`. Those of Add and Mul match in either order.

        No match has an inner value that something else reads, unless `shared`. Then the nodes
        that compute it stay, for those readers.
        """

        def register(rewrite: Rewrite) -> Rewrite:
            for op_type in op_types.split():
                for order in (1, -1) if op_type in _COMMUTATIVE else (1,):
                    matcher = _matcher(op_type, operands, order)
                    self._rules[op_type.rpartition(".")[2]].append((matcher, rewrite, shared))
            return rewrite

        return register

    def apply(self, model: ir.Model, inference: Inference, nodes: Iterable[ir.Node]) -> None:
        for node in nodes:
            for matcher, rewrite, shared in self._rules.get(node.op_type, ()):
                if node.graph is None or any(map(is_read, node.outputs[1:])):
                    break
                with _matching:
                    found = matcher.match(
                        model, node.graph, node, check_nodes_are_removable=not shared
                    )
                if found and (result := rewrite(match := Match(node, inference, found.bindings))):
                    match.finish(result)
                    self.apply(model, inference, match.added)
                    break


def _matcher(op_type: str, operands: Operands, order: int) -> Any:
    domain, _, name = op_type.rpartition(".")

    def whole(op: Any) -> Any:
        inputs = operands(op, _Variables())[::order]
        return getattr(op, name)(*inputs, _domain=domain, _allow_other_inputs=True)

    return pattern.Pattern(whole)


def named(op_type: Any, name: str, *inputs: Any) -> Any:
    """In a pattern: a node with these first inputs, whose output is the variable `name`."""
    return op_type(*inputs, _outputs=[name], _allow_other_inputs=True)


def one_of(*choices: Any) -> Any:
    """In a pattern: the first that matches."""
    return pattern.OrValue(choices)


def either_order(op_type: Any, a: Any, b: Any) -> Any:
    return one_of(op_type(a, b), op_type(b, a))


def take_over(new: ir.Value, old: ir.Value) -> None:
    new.type, new.shape = old.type, old.shape
    new.meta.update(old.meta)


def replace(old: ir.Value, new: ir.Value) -> list[str]:
    """Removes the nodes that are then not needed, and gives their names in the file."""
    node = maker(old)
    for reader, position in tuple(old.uses()):
        reader.replace_input_with(position, new)
    gone, pending = [], [node]
    if old.is_graph_output():
        gone, pending = _names(node), list(node.predecessors())
        Editor(node).replace_with(new)
        node.name, node.meta["replaces"] = f"{old.name}#output", []
    while pending:
        node = pending.pop()
        if node.graph is not None and not any([*map(is_read, node.outputs), *subgraphs(node)]):
            pending += node.predecessors()
            gone = _names(node) + gone
            node.graph.remove(node, safe=True)
    return gone


def _names(node: ir.Node) -> list[str]:
    return list(node.meta.get("replaces", [node.name or node.outputs[0].name]))


def is_read(value: ir.Value) -> bool:
    return bool(value.uses()) or value.is_graph_output()


def maker(value: ir.Value) -> ir.Node:
    node = value.producer()
    assert node is not None
    return node


def stated(value: ir.Value) -> dict[str, Any]:
    """The attributes of the node that computes it."""
    return attributes(maker(value))


def operand(value: ir.Value, position: int) -> Any:
    """An input of the node that computes it, or None."""
    inputs = maker(value).inputs
    return inputs[position] if position < len(inputs) else None


def is_float(value: ir.Value) -> bool:
    return value.dtype in (ir.DataType.FLOAT, ir.DataType.FLOAT16)


def number(value: ir.Value | None) -> float | None:
    """That of a finite constant of rank 0."""
    data = constant(value)
    if data is None or data.ndim or not math.isfinite(data.item()):
        return None
    return float(data.item())


def is_number(value: ir.Value | None, expected: float) -> bool:
    """To the precision of its dtype."""
    found = number(value)
    is_half = value is not None and value.dtype == ir.DataType.FLOAT16
    return found is not None and math.isclose(found, expected, rel_tol=5e-4 if is_half else 2e-7)


def factor(scaled: ir.Value) -> float | None:
    """What a Mul or a Div by a constant multiplies by, if that is far from 0 and infinity."""
    given = number(operand(scaled, 1))
    if given is None or not 2**-20 < abs(given) < 2**20 or not is_float(scaled):
        return None
    return 1 / given if maker(scaled).op_type == "Div" else given
