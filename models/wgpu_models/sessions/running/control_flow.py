"""If, whose branch joins the segment around it, and the loops, which run their body's segments."""

import itertools
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

import numpy as np
import onnx_ir as ir

import wgpu_ops as ops

from ..nodes import attributes
from .items import Item
from .scopes import Scope
from .sequences import stacked, unstacked
from .step import Block, Step

MakeBlock = Callable[[ir.Graph, Sequence[ir.Value]], Block]


class If(Step):
    def __init__(self, node: ir.Node, wanted: Collection[ir.Value], make_block: MakeBlock) -> None:
        super().__init__(node, wanted)
        kept = [at for at, value in enumerate(self.outputs) if value in wanted]
        self.outputs = tuple(self.outputs[at] for at in kept)
        graphs = [node.attributes[name].as_graph() for name in ("then_branch", "else_branch")]
        self._branches = [make_block(g, [g.outputs[at] for at in kept]) for g in graphs]
        for branch in self._branches:
            branch.bound_to = self.outputs

    @property
    def reads(self) -> Iterable[ir.Value | None]:
        return [*self.inputs, *(value for branch in self._branches for value in branch.live(0))]

    @property
    def steered_by(self) -> Iterable[ir.Value | None]:
        return self.inputs

    @property
    def blocks(self) -> Sequence[Block]:
        return self._branches

    def host_sources(self, output: ir.Value) -> Iterable[ir.Value]:
        return [branch.results[self.outputs.index(output)] for branch in self._branches]

    def run(self, scope: Scope, runner: Any) -> Block:
        (condition,) = scope.on_host(*self.inputs)
        return self._branches[0 if condition.item() else 1]


class _Repeat(Step):
    is_eager = True

    def __init__(self, node: ir.Node, wanted: Collection[ir.Value], make_block: MakeBlock) -> None:
        super().__init__(node, wanted)
        graph = node.attributes["body"].as_graph()
        self._parameters = tuple(graph.inputs)
        self._body = make_block(graph, graph.outputs)
        self._captured = [value for value in self._body.live(0) if value not in self._parameters]

    @property
    def reads(self) -> Iterable[ir.Value | None]:
        return [*self.inputs, *self._captured]

    @property
    def blocks(self) -> Sequence[Block]:
        return [self._body]

    def _once(self, scope: Scope, runner: Any, arguments: Iterable[Item]) -> list[Item]:
        items = {value: scope[value] for value in self._captured}
        for parameter, argument in zip(self._parameters, arguments, strict=True):
            # Each new value on the host would be traced anew, so only what steers stays there.
            items[parameter] = (
                argument if parameter in runner.steering else scope.uploaded(argument)
            )
        results: list[Item] = runner.run(self._body, items)
        return results

    def _stacked(self, scope: Scope, layers: Sequence[Item], result: ir.Value, axis: int) -> Item:
        """With no layer, only the model's own word for the body's `result` gives a shape."""
        if layers:
            return stacked(scope, [scope.uploaded(layer) for layer in layers], axis)
        shape = [size if isinstance(size, int) else 0 for size in result.shape or ()]
        shape.insert(axis % (len(shape) + 1), 0)
        dtype = result.dtype.numpy() if result.dtype else np.float32
        return ops.zeros(shape, dtype, device=scope.weights.device)


class Loop(_Repeat):
    @property
    def steered_by(self) -> Iterable[ir.Value | None]:
        return [*self.inputs[:2], self._body.results[0]]

    def run(self, scope: Scope, runner: Any) -> None:
        trips, condition = scope.on_host(*(*self.inputs, None, None)[:2])
        carried = [scope[value] for value in self.inputs[2:]]
        scanned = self._body.results[1 + len(carried) :]
        layers: list[list[Item]] = [[] for _ in scanned]
        going = np.array(True) if condition is None else condition
        for trip in itertools.count() if trips is None else range(trips.item()):
            if not going.item():
                break
            verdict, *results = self._once(
                scope, runner, [np.array(trip, np.int64), going, *carried]
            )
            # With no condition ONNX would ignore the body's, but that is how onnxscript breaks.
            going = np.asarray(verdict)
            carried, new = results[: len(carried)], results[len(carried) :]
            for earlier, layer in zip(layers, new, strict=True):
                earlier.append(layer)
        stacks = (self._stacked(scope, *pair, 0) for pair in zip(layers, scanned, strict=True))
        self.set_outputs(scope, [*carried, *stacks])


class Scan(_Repeat):
    def run(self, scope: Scope, runner: Any) -> None:
        inputs = [scope.on_gpu(value) for value in self.inputs]
        if not self.node.meta.get("scans_a_batch"):
            self.set_outputs(scope, self._scan(scope, runner, inputs))
            return
        if inputs[0] is not None:
            raise ValueError("sequence_lens is not supported")
        rows = zip(*(unstacked(scope, each, 0) for each in inputs[1:]), strict=True)
        results = zip(*(self._scan(scope, runner, row) for row in rows), strict=True)
        self.set_outputs(scope, [stacked(scope, each, 0) for each in results])

    def _scan(self, scope: Scope, runner: Any, inputs: Sequence[Item]) -> list[Item]:
        stated = attributes(self.node)
        states = list(inputs[: -stated["num_scan_inputs"]])

        def each(*names: str) -> Iterable[int]:
            return next((stated[name] for name in names if name in stated), itertools.repeat(0))

        ways = each("scan_input_axes"), each("scan_input_directions", "directions")
        sequences = [
            unstacked(scope, tensor, axis)[:: -1 if backwards else 1]
            for tensor, axis, backwards in zip(inputs[len(states) :], *ways, strict=False)
        ]
        scanned = self._body.results[len(states) :]
        layers: list[list[Item]] = [[] for _ in scanned]
        for entries in zip(*sequences, strict=True):
            results = self._once(scope, runner, [*states, *entries])
            states, new = results[: len(states)], results[len(states) :]
            for earlier, layer in zip(layers, new, strict=True):
                earlier.append(layer)
        ways = each("scan_output_axes"), each("scan_output_directions")
        return [scope.uploaded(state) for state in states] + [
            self._stacked(scope, own[:: -1 if backwards else 1], result, axis)
            for own, result, axis, backwards in zip(layers, scanned, *ways, strict=False)
        ]


class SequenceMap(_Repeat):
    def run(self, scope: Scope, runner: Any) -> None:
        inputs = [scope.on_gpu(value) for value in self.inputs]
        columns = [each if isinstance(each, tuple) else (each,) * len(inputs[0]) for each in inputs]
        rows = [self._once(scope, runner, row) for row in zip(*columns, strict=True)]
        results = (
            tuple(scope.uploaded(row[at]) for row in rows) for at in range(len(self.outputs))
        )
        self.set_outputs(scope, results)
