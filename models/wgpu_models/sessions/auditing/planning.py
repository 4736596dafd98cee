"""Traces a model's steps with no GPU, as far as shapes alone decide them."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import onnx_ir as ir

import wgpu_ops as ops

from ..nodes import Array, name_in_file
from ..running.items import Items
from ..running.runner import blaming
from ..running.scopes import NeedsValues, Tracing
from ..running.step import Block, Step
from ..running.weights import Weights


class _Specs(Weights):
    """Gives an input of the graph for each constant, so that no data is copied."""

    def __init__(self, graph: ops.Graph) -> None:
        self._graph = graph
        self.by_value, self.by_memory = {}, {}
        self.nbytes = 0

    def _upload(self, array: Array) -> Any:
        spec = ops.TensorSpec(array.shape, array.dtype.name)
        self.nbytes += spec.nbytes
        return self._graph.input(spec)


class DryRun:
    """What a run would do with each node. `items` has a value of `graph` for each tensor."""

    def __init__(self, graph: ops.Graph, block: Block, items: Items) -> None:
        self._graph, self._constants = graph, _Specs(graph)
        self._scope = Tracing(items, self._constants, graph)
        self._causes: dict[ir.Value, str] = {}
        self._kept: list[ir.Value | None] = list(block.results)
        self.calls: dict[ir.Node, Any] = {}
        """The graph's nodes that each traced node made."""
        self.on_host = set[ir.Node]()
        self.not_taken = set[ir.Node]()
        self.waiting: dict[ir.Node, str] = {}
        """The nodes that cannot be planned, each with the node whose values it waits for."""
        self._trace(block)
        self.schedule = graph.schedule([*_tensors(items.get(v) for v in self._kept if v)])
        self.weight_bytes = self._constants.nbytes

    def _trace(self, block: Block) -> None:
        for step in block.steps:
            cause = next((self._causes[v] for v in step.inputs if v in self._causes), None)
            if cause or step.is_eager:
                self._wait(step, cause or name_in_file(step.node.name))
                continue
            first = len(self._graph.nodes)
            try:
                with blaming(step):
                    branch = step.run(self._scope, None)
            except NeedsValues:
                self._wait(step, name_in_file(step.node.name))
                continue
            self.calls[step.node] = self._graph.nodes[first:]
            if branch:
                self._take(step, branch)
            if all(isinstance(self._scope.items.get(v), np.ndarray) for v in step.outputs):
                self.on_host.add(step.node)

    def _take(self, step: Step, branch: Block) -> None:
        self.not_taken.update(_nodes(other for other in step.blocks if other is not branch))
        self._trace(branch)
        for output, result in zip(step.outputs, branch.results, strict=True):
            if result in self._causes:
                self._causes[output] = self._causes[result]
            else:
                self._scope.items[output] = self._scope[result]

    def _wait(self, step: Step, cause: str) -> None:
        self.waiting |= dict.fromkeys([step.node, *_nodes(step.blocks)], cause)
        self._causes |= dict.fromkeys(step.outputs, cause)
        self._kept += step.reads


def _nodes(blocks: Iterable[Block]) -> Iterator[ir.Node]:
    for step in (step for block in blocks for step in block.steps):
        yield step.node
        yield from _nodes(step.blocks)


def _tensors(items: Iterable[Any]) -> Iterator[ops.Value]:
    for item in items:
        if isinstance(item, tuple):
            yield from _tensors(item)
        elif isinstance(item, ops.Value):
            yield item
