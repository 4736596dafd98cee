"""Traces steps into segments, one for each set of shapes, and runs them.

A segment is one scheduled graph. It ends only where a shape or a branch needs a value that the
GPU computes, so most models are a single one.
"""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import onnx_ir as ir

import wgpu_ops as ops

from ...errors import RunError
from .. import folding
from ..garbage import collection_paused
from ..nodes import label
from .items import Item, Items, signature
from .scopes import Eager, NeedsValues, Scope, Tracing
from .step import Block, Step
from .steps import steering_values
from .weights import Weights

_KEPT_SEGMENTS = 512


class Cursor(NamedTuple):
    """The step to go on with."""

    block: Block
    position: int = 0
    after: Cursor | None = None
    """Within a branch: what follows its If."""

    @property
    def step(self) -> Step | None:
        return self.block.steps[self.position] if self.position < len(self.block.steps) else None

    @property
    def next(self) -> Cursor:
        return Cursor(self.block, self.position + 1, self.after)

    @property
    def live(self) -> tuple[ir.Value, ...]:
        own = self.block.live(self.position)
        if self.after is None:
            return own
        later = (value for value in self.after.live if value not in self.block.bound_to)
        return tuple(dict.fromkeys([*own, *later]))


@dataclass(frozen=True)
class Segment:
    recording: ops.Recording[list[Item]]
    computed: tuple[ir.Value, ...]
    """Those that the recording gives, of all that are live at the end."""
    known: Items
    """The others."""
    end: Cursor
    needed: tuple[ir.Value, ...]
    """What must be read before the step at the end can be traced."""

    def run(self, inputs: list[Item]) -> Items:
        tensors = (tensor for item in inputs for tensor in _tensors(item))
        items = self.known | dict(zip(self.computed, self.recording(*tensors), strict=True))
        return items | {value: items[value].numpy() for value in self.needed}


class Runner:
    """Runs a block and those within it. Any thread may call it."""

    def __init__(self, block: Block, weights: Weights) -> None:
        self.block = block
        self.steering = steering_values(block)
        self._weights = weights
        self._segments = OrderedDict[Hashable, Segment]()
        self._lock = threading.Lock()

    def run(self, block: Block, items: Items) -> list[Item]:
        cursor = Cursor(block)
        while (step := cursor.step) or cursor.after:
            if step and step.is_eager:
                with blaming(step):
                    step.run(Eager(items, self._weights), self)
                cursor = cursor.next
            else:
                inputs = [items[value] for value in cursor.live]
                segment = self._segment(cursor, inputs)
                items, cursor = segment.run(inputs), segment.end
        scope = Eager(items, self._weights)
        return [scope[value] for value in block.results]

    def _segment(self, start: Cursor, inputs: list[Item]) -> Segment:
        key = start, *map(signature, inputs)
        with self._lock:
            segment = self._segments.pop(key, None) or self._trace(start, inputs)
            self._segments[key] = segment
            if len(self._segments) > _KEPT_SEGMENTS:
                self._segments.popitem(last=False)
        return segment

    @collection_paused()
    def _trace(self, start: Cursor, inputs: list[Item]) -> Segment:
        graph = ops.Graph(self._weights.device)
        stand_ins = (
            _stand_in(graph, i, str(v.name)) for v, i in zip(start.live, inputs, strict=True)
        )
        scope = Tracing(dict(zip(start.live, stand_ins, strict=True)), self._weights, graph)
        end, needed = advance(scope, start)
        items = {value: scope[value] for value in end.live}
        computed = {value: item for value, item in items.items() if _tensors(item)}
        known = {value: item for value, item in items.items() if value not in computed}
        return Segment(graph.compile([*computed.values()]), tuple(computed), known, end, needed)


def advance(scope: Scope, cursor: Cursor) -> tuple[Cursor, tuple[ir.Value, ...]]:
    """Traces as far as it can. Gives where it stopped, and what must be read to go on there."""
    while True:
        step, block = cursor.step, cursor.block
        if step is None and cursor.after:
            results = [scope[value] for value in block.results]
            scope.items.update(zip(block.bound_to, results, strict=True))
            cursor = cursor.after
        elif step is None or step.is_eager:
            return cursor, ()
        else:
            try:
                with blaming(step):
                    branch = step.run(scope, None)
            except NeedsValues as need:
                return cursor, need.values
            cursor = Cursor(branch, 0, cursor.next) if branch else cursor.next


@contextmanager
def blaming(step: Step) -> Iterator[None]:
    try:
        yield
    except (ops.ArgumentError, ops.NoVariantError, ops.PlanError, *folding.ERRORS) as error:
        raise RunError(f"{label(step.node)}: {error}") from error


def _tensors(item: Item) -> tuple[Any, ...]:
    if isinstance(item, tuple):
        return item
    return () if item is None or isinstance(item, np.ndarray) else (item,)


def _stand_in(graph: ops.Graph, item: Item, name: str) -> Item:
    if isinstance(item, tuple):
        return tuple(_stand_in(graph, each, name) for each in item)
    return graph.input(item.spec, name) if isinstance(item, ops.Tensor) else item
