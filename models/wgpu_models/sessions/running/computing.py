"""The steps that compute tensors, or tell of them."""

import math
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
import onnx_ir as ir

from .. import folding
from ..kernels import Kernel
from ..nodes import attributes
from .scopes import Scope
from .step import Step


class Compute(Step):
    """Runs an op, unless this is shape arithmetic whose inputs are all on the host."""

    def __init__(self, node: ir.Node, wanted: Collection[ir.Value]) -> None:
        super().__init__(node, wanted)
        self._kernel = Kernel(node, wanted)
        self._fold = folding.folder(node)
        self._ports = list(zip(self._kernel.ports, self.inputs, strict=False))
        self.is_eager = self._kernel.is_counted

    @property
    def steered_by(self) -> list[ir.Value | None]:
        return [value for port, value in self._ports if port.host]

    def host_sources(self, output: ir.Value) -> Iterable[ir.Value | None] | None:
        return self.inputs if self._fold else None

    def run(self, scope: Scope, runner: Any) -> None:
        if self._fold:
            items = [scope[value] for value in self.inputs]
            if (
                all(map(_is_small, items))
                and (result := self._fold(items, folding.SMALL)) is not None
            ):
                scope.items[self.outputs[0]] = result
                return
        known = iter(scope.on_host(*self.steered_by))
        inputs = [next(known) if port.host else scope.on_gpu(value) for port, value in self._ports]
        self.set_outputs(scope, self._kernel.call(scope.call, inputs))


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
