"""Measures what a model's local functions expand to, without expanding them."""

from collections.abc import Iterable
from typing import NamedTuple

import onnx

from ...errors import ModelError

MOST_NODES = 250_000
MOST_DEPTH = 24
"""Of subgraphs and calls of local functions, together."""

_Key = tuple[str, str, str]


class _Extent(NamedTuple):
    nodes: int = 0
    depth: int = 0
    slots: int = 0
    """The places where it puts a graph that its caller gives as an attribute."""


def refuse_unbounded(model: onnx.ModelProto) -> None:
    _Measurer(model.functions).nodes(model.graph.node, 0, ())


class _Measurer:
    def __init__(self, functions: Iterable[onnx.FunctionProto]) -> None:
        self._functions = {(each.domain, each.name, each.overload): each for each in functions}
        self._known: dict[_Key, _Extent] = {}

    def nodes(
        self, nodes: Iterable[onnx.NodeProto], level: int, callers: tuple[_Key, ...]
    ) -> _Extent:
        _refuse_beyond(0, level)
        total = _side_by_side(self._node(node, level, callers) for node in nodes)
        _refuse_beyond(total.nodes, level + total.depth)
        return total

    def _node(self, node: onnx.NodeProto, level: int, callers: tuple[_Key, ...]) -> _Extent:
        key = node.domain, node.op_type, node.overload
        given = self._graphs(node.attribute, level, callers)
        if key not in self._functions:
            return given._replace(nodes=given.nodes + 1)
        if key in callers:
            names = (str(name) for _, name, _ in (*callers[callers.index(key) :], key))
            raise ModelError(f"its local functions form a cycle: {' -> '.join(names)}")
        function, callers = self._functions[key], (*callers, key)
        if key not in self._known:
            body = self.nodes(function.node, level + 1, callers)
            defaults = self._graphs(function.attribute_proto, level, callers)
            self._known[key] = _filled(body, defaults)._replace(slots=body.slots)
        call = _filled(self._known[key], given)
        return call._replace(nodes=call.nodes + 1, depth=call.depth + 1)

    def _graphs(
        self, attributes: Iterable[onnx.AttributeProto], level: int, callers: tuple[_Key, ...]
    ) -> _Extent:
        extents = []
        for attribute in attributes:
            if attribute.ref_attr_name and attribute.type == attribute.GRAPH:
                extents.append(_Extent(slots=1))
            for graph in [attribute.g] if attribute.HasField("g") else attribute.graphs:
                inner = self.nodes(graph.node, level + 1, callers)
                extents.append(inner._replace(depth=inner.depth + 1))
        return _side_by_side(extents)


def _side_by_side(extents: Iterable[_Extent]) -> _Extent:
    nodes, depths, slots = zip(_Extent(), *extents, strict=True)
    return _Extent(sum(nodes), max(depths), sum(slots))


def _filled(body: _Extent, given: _Extent) -> _Extent:
    """At most: as if each of its slots got all that is given."""
    nodes = body.nodes + body.slots * given.nodes
    return _Extent(nodes, body.depth + given.depth, body.slots * given.slots)


def _refuse_beyond(nodes: int, depth: int) -> None:
    if nodes > MOST_NODES:
        raise ModelError(f"it has over {MOST_NODES:,} nodes once its local functions are expanded")
    if depth > MOST_DEPTH:
        raise ModelError(f"its subgraphs and local functions nest over {MOST_DEPTH} deep")
