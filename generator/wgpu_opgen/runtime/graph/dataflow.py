"""Calls in the order in which they were made, and the memory that they pass between them."""

from __future__ import annotations

import numbers
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, SupportsIndex

from ..language.errors import ArgumentError
from ..planning.spec import Shape, TensorSpec, reshaped

if TYPE_CHECKING:  # Importing a package does not load it.
    from ..planning.plan import Plan


@dataclass(eq=False, slots=True)
class Memory:
    """What a value and its reshapes share, and what calls may update in place."""

    spec: TensorSpec
    is_constant: bool = False
    """Whether it lasts from run to run: no run creates it or is given it."""


@dataclass(frozen=True, eq=False, slots=True)
class Node:
    """One call."""

    name: str
    """An op's id, "copy" or "clear"."""
    plan: Plan | None
    """None for a copy or a clear."""
    given: Sequence[Memory]
    specs: Sequence[TensorSpec]
    """Those with which it takes `given`, which may have been reshaped."""
    created: Sequence[Memory]
    written: Collection[Memory]
    """Those of `given` that it updates in place."""
    action: Any
    """What runs it, which only the graph's builder understands."""

    @property
    def memories(self) -> tuple[Memory, ...]:
        return (*self.given, *self.created)

    @property
    def dispatches(self) -> int:
        if self.plan is None:
            return sum(memory.spec.nbytes > 0 for memory in self.created)
        return sum(step.runs for step in self.plan.passes)

    def __repr__(self) -> str:
        given = ", ".join(map(str, self.specs))
        created = ", ".join(str(memory.spec) for memory in self.created)
        variant = f" {self.plan.variant}" if self.plan else ""
        return f"{self.name}{variant} ({given})" + f" -> {created}" * bool(created)


@dataclass(frozen=True, eq=False)
class Scalar:
    """A number that each run may give anew."""

    name: str
    default: float


def as_number(name: str, value: object) -> float:
    """A scalar's value as a Python number. numpy's are taken too."""
    if isinstance(value, bool):
        return value
    if not isinstance(value, numbers.Real):
        raise ArgumentError(f"{name} must be a number, got {type(value).__name__}")
    return int(value) if isinstance(value, numbers.Integral) else float(value)


class Dataflow:
    """What `Graph` and `record` both build, and `Schedule` takes."""

    def __init__(self) -> None:
        self.inputs: list[Memory] = []
        self.contents: dict[Memory, Any] = {}
        """What holds each constant. Not the memory itself, which caches keep long after its use."""
        self.scalars: dict[str, Scalar] = {}
        self.nodes: list[Node] = []

    def add_input(self, spec: TensorSpec) -> Memory:
        self.inputs.append(memory := Memory(spec))
        return memory

    def add_constant(self, spec: TensorSpec, content: object) -> Memory:
        self.contents[memory := Memory(spec, is_constant=True)] = content
        return memory

    def add_node(
        self,
        name: str,
        plan: Plan | None,
        given: Sequence[Memory],
        specs: Sequence[TensorSpec],
        created: Iterable[TensorSpec],
        written: Iterable[int],
        action: object,
    ) -> Node:
        """`written` has positions in `given`."""
        new = tuple(map(Memory, created))
        node = Node(name, plan, given, specs, new, {given[at] for at in written}, action)
        self.nodes.append(node)
        return node


class Value:
    """Stands for a tensor in a `Graph`. It has a shape and a dtype, and no data."""

    __slots__ = ("_flow", "_memory", "spec")

    def __init__(self, flow: Dataflow, memory: Memory, spec: TensorSpec | None = None) -> None:
        self._flow = flow
        self._memory = memory
        self.spec = spec or memory.spec

    @property
    def shape(self) -> Shape:
        return self.spec.shape

    @property
    def dtype(self) -> str:
        return self.spec.dtype

    def reshape(self, shape: Iterable[SupportsIndex] | int, *more: int) -> Value:
        """The same memory with another shape, in which one size may be -1."""
        spec = TensorSpec(reshaped(self.shape, (shape, *more) if more else shape), self.dtype)
        return Value(self._flow, self._memory, spec)

    def __bool__(self) -> bool:
        # A tensor's truth is its element's, so code written for tensors would take one branch.
        raise ArgumentError(
            "a value has no data until the graph runs, so it is neither true nor false; "
            'to test whether there is a value, use "is not None"'
        )

    def __repr__(self) -> str:
        return f"<Value {self.spec}>"
