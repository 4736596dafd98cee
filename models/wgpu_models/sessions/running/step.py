"""A node, made ready to run."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import onnx_ir as ir

from .scopes import Scope


class Step(ABC):
    is_eager = False
    """Whether it must run between two segments, because no graph of fixed shapes can hold it."""

    def __init__(self, node: ir.Node, wanted: Collection[ir.Value]) -> None:
        """`wanted` has those of its outputs that something reads."""
        self.node = node
        self.inputs = tuple(node.inputs)
        self.outputs = tuple(node.outputs)

    @property
    def reads(self) -> Iterable[ir.Value | None]:
        return self.inputs

    @property
    def steered_by(self) -> Iterable[ir.Value | None]:
        """The inputs whose values it needs on the host."""
        return ()

    @property
    def blocks(self) -> Sequence[Block]:
        return ()

    def host_sources(self, output: ir.Value) -> Iterable[ir.Value | None] | None:
        """What must be on the host for `output` to be computed there. None if it never is."""
        return None

    @abstractmethod
    def run(self, scope: Scope, runner: Any) -> Block | None:
        """Sets its outputs, or gives the block to go on with, which then sets them."""

    def set_outputs(self, scope: Scope, items: Iterable[Any]) -> None:
        scope.items.update(zip(self.outputs, items, strict=False))


@dataclass(eq=False)
class Block:
    """The steps of a graph that lead to some of its outputs."""

    steps: Sequence[Step]
    results: Sequence[ir.Value]
    bound_to: Sequence[ir.Value] = ()
    """For a branch: the outputs of its If, which get the results."""
    _live: dict[int, tuple[ir.Value, ...]] = field(default_factory=dict)

    def live(self, index: int) -> tuple[ir.Value, ...]:
        """What the steps from `index` on read and do not compute, apart from constants."""
        if index not in self._live:
            steps = self.steps[index:]
            read = dict.fromkeys(
                [*(value for step in steps for value in step.reads), *self.results]
            )
            made = {value for step in steps for value in step.outputs}
            self._live[index] = tuple(
                v for v in read if v and v.const_value is None and v not in made
            )
        return self._live[index]
