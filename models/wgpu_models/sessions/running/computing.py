"""The steps that compute tensors, or tell of them."""

import math
import secrets
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
import onnx_ir as ir

import wgpu_ops as ops

from .. import folding
from ..kernels import Kernel
from ..nodes import MEASURES, attributes, op_id
from .items import Item
from .scopes import Scope
from .step import Step


class Compute(Step):
    """Runs an op, unless this is shape arithmetic whose inputs are all on the host."""

    def __init__(self, node: ir.Node, wanted: Collection[ir.Value]) -> None:
        super().__init__(node, wanted)
        self._kernel = Kernel(node, wanted)
        self._folds = [f for at in range(len(node.outputs)) if (f := folding.folder(node, at))]
        self._ports = list(zip(self._kernel.ports, self.inputs, strict=False))
        self._steering = [value for port, value in self._ports if port.host]
        self.is_eager = self._kernel.is_counted
        self._updated: dict[str, ir.Value] = {}
        """By the port of an output: the input whose tensor it goes to."""

    def update_in_place(self, source: ir.Value, output: ir.Value) -> bool:
        """Has `output` written over `source`, if nothing else could see the difference."""
        readers = [node for node in source.consumers() if op_id(node) not in MEASURES]
        is_private = readers == [self.node] and not source.is_graph_output()
        if not is_private or source in self.steered_by or output not in self._kernel.writable:
            return False
        self._updated[self._kernel.writable[output]] = source
        return True

    @property
    def steered_by(self) -> list[ir.Value | None]:
        return self._steering

    def host_sources(self, output: ir.Value) -> Iterable[ir.Value | None] | None:
        return self.inputs if self._folds else None

    def run(self, scope: Scope, runner: Any) -> None:
        if self._folds and all(map(_is_small, items := [scope[v] for v in self.inputs])):
            results = [fold(items, folding.SMALL) for fold in self._folds]
            if all(result is not None for result in results):
                self.set_outputs(scope, results)
                return
        out = {port: scope.on_gpu(value) for port, value in self._updated.items()} or None
        self.set_outputs(scope, self._kernel.call(scope.call, self._arguments(scope), out))

    def _arguments(self, scope: Scope) -> list[Item]:
        known = iter(scope.on_host(*self._steering) if self._steering else ())
        return [next(known) if port.host else scope.on_gpu(value) for port, value in self._ports]


class Draw(Compute):
    """A random op. Its input `draw` is a count that the graph itself advances at each run."""

    def __init__(self, node: ir.Node, wanted: Collection[ir.Value]) -> None:
        super().__init__(node, wanted)
        if "draws" not in node.meta:
            first = 0 if "seed" in node.attributes else secrets.randbits(32)
            node.meta["draws"] = ir.Value(const_value=ir.Tensor(np.array(first, np.uint32)))

    def _arguments(self, scope: Scope) -> list[Item]:
        arguments = super()._arguments(scope)
        if self.node.op_type == "Dropout" and not (arguments[2:] and arguments[2]):
            return arguments
        count = scope.on_gpu(self.node.meta["draws"])
        return [*arguments, scope.call(ops.Add(), count, np.array(1, np.uint32), out=count)]


def _is_small(item: object) -> bool:
    return item is None or (isinstance(item, np.ndarray) and item.size <= folding.SMALL)


class Measure(Step):
    """Shape and Size, which tracing knows."""

    def __init__(self, node: ir.Node, wanted: Collection[ir.Value]) -> None:
        super().__init__(node, wanted)
        stated = attributes(node)
        self._axes = slice(stated.get("start"), stated.get("end"))

    def host_sources(self, output: ir.Value) -> Iterable[ir.Value]:
        return ()

    def run(self, scope: Scope, runner: Any) -> None:
        shape = scope[self.inputs[0]].shape
        result = shape[self._axes] if self.node.op_type == "Shape" else math.prod(shape)
        scope.items[self.outputs[0]] = np.array(result, np.int64)


class PassOn(Step):
    """Identity, and the ops that wrap and unwrap an optional."""

    def host_sources(self, output: ir.Value) -> Iterable[ir.Value | None]:
        return self.inputs

    def run(self, scope: Scope, runner: Any) -> None:
        item = scope[self.inputs[0]] if self.inputs else None
        if item is None and self.node.op_type == "OptionalGetElement":
            raise ValueError("its input is empty")
        scope.items[self.outputs[0]] = item


class HasElement(Step):
    def host_sources(self, output: ir.Value) -> Iterable[ir.Value]:
        return ()

    def run(self, scope: Scope, runner: Any) -> None:
        self.set_outputs(scope, [np.array(any(scope[v] is not None for v in self.inputs))])
