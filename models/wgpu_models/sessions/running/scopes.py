"""Where steps find their inputs and make their calls: in a graph being built, or at once."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import onnx_ir as ir

import wgpu_ops as ops

from .items import Item, Items, upload
from .weights import Weights


class NeedsValues(Exception):
    """Tracing cannot go on until these have been computed and read."""

    def __init__(self, *values: ir.Value) -> None:
        self.values = values


class Scope(ABC):
    def __init__(self, items: Items, weights: Weights) -> None:
        self.items = items
        self.weights = weights

    def __getitem__(self, value: ir.Value | None) -> Item:
        if value is None:
            return None
        if value not in self.items:
            assert value.const_value is not None, f"{value.name} is read before it is computed"
            self.items[value] = value.const_value.numpy()
        return self.items[value]

    def on_gpu(self, value: ir.Value | None) -> Item:
        if (weight := self.weights.by_value.get(value)) is not None:
            return weight
        item = self[value]
        return self.weights.tensor(value, item) if value and isinstance(item, np.ndarray) else item

    def uploaded(self, item: Item) -> Item:
        return upload(item, self.weights.device) if isinstance(item, np.ndarray) else item

    @abstractmethod
    def on_host(self, *values: ir.Value | None) -> list[Any]:
        """Arrays, with None for what is absent."""

    @abstractmethod
    def call(self, op: Any, /, *inputs: Any, **keywords: Any) -> Any:
        """As `Graph.call`."""


class Tracing(Scope):
    def __init__(self, items: Items, weights: Weights, graph: ops.Graph) -> None:
        super().__init__(items, weights)
        self.graph = graph

    def on_host(self, *values: ir.Value | None) -> list[Any]:
        items = [self[value] for value in values]
        pairs = zip(values, items, strict=True)
        if unknown := [v for v, item in pairs if v and isinstance(item, ops.Value | ops.Tensor)]:
            raise NeedsValues(*unknown)
        return items

    def call(self, op: Any, /, *inputs: Any, **keywords: Any) -> Any:
        return self.graph.call(op, *inputs, **keywords)


class Eager(Scope):
    def on_host(self, *values: ir.Value | None) -> list[Any]:
        return [None if self[value] is None else np.asarray(self[value]) for value in values]

    def call(self, op: Any, /, *inputs: Any, **keywords: Any) -> Any:
        return (op.run if "outputs" in keywords else op)(*inputs, **keywords)
