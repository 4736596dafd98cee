"""Which calls of a graph run, and where each piece of memory lives."""

from collections import Counter
from collections.abc import Collection, Sequence

from .dataflow import Dataflow, Memory, Node
from .placement import Lifetime, place


class Schedule:
    """The calls that a run makes, and the memory that it needs. It prints as a listing.

    Sizes are in bytes, before the pool rounds them. Dispatches and scratch are those of the plans,
    without the clears, conversions and checks that some ports need around them.
    """

    def __init__(self, flow: Dataflow, outputs: Sequence[Memory], *, prune: bool = True) -> None:
        self.inputs = tuple(flow.inputs)
        self.nodes = tuple(_live(flow, outputs) if prune else flow.nodes)
        """In the order in which they run."""
        used = dict.fromkeys([*(m for node in self.nodes for m in node.given), *outputs])
        self.constants = tuple(memory for memory in used if memory.is_constant)
        given = {*self.inputs, *self.constants}
        self.results = tuple(memory for memory in dict.fromkeys(outputs) if memory not in given)
        """What each run creates and returns."""

        tensors = (*self.inputs, *self.constants, *self.results)
        self.positions = {memory: position for position, memory in enumerate(tensors)}
        """Each memory's place in a row of the inputs, constants, results and `buffers`."""
        lifetimes = _lifetimes(self.nodes, self.positions)
        homes, sizes = place(list(lifetimes.values()))
        self.buffers = tuple(sizes)
        """The sizes of the buffers that intermediates share."""
        for memory, home in zip(lifetimes, homes, strict=True):
            self.positions[memory] = len(tensors) + home

    @property
    def dispatches(self) -> int:
        return sum(node.dispatches for node in self.nodes)

    @property
    def constant_bytes(self) -> int:
        return sum(memory.spec.nbytes for memory in self.constants)

    @property
    def result_bytes(self) -> int:
        return sum(memory.spec.nbytes for memory in self.results)

    @property
    def intermediate_bytes(self) -> int:
        return sum(self.buffers)

    @property
    def scratch_bytes(self) -> int:
        """What plans keep between their own passes. Calls share the arrays of equal size."""
        arrays = Counter[int]()
        for plan in {node.plan for node in self.nodes if node.plan}:
            arrays |= Counter(scratch.nbytes for scratch in plan.scratch)
        return sum(arrays.elements())

    def __str__(self) -> str:
        totals = (
            f"calls: {len(self.nodes)}, dispatches: {self.dispatches}",
            f"bytes: {self.constant_bytes:,} constant, {self.intermediate_bytes:,} intermediate, "
            f"{self.scratch_bytes:,} scratch, {self.result_bytes:,} result",
        )
        return "\n".join([*map(repr, self.nodes), *totals])


def _live(flow: Dataflow, outputs: Sequence[Memory]) -> list[Node]:
    """The calls that lead to an output, or to an update of an input or a constant."""
    needed, live = {*outputs, *flow.inputs}, []
    for node in reversed(flow.nodes):
        if any(m in needed or m.is_constant for m in (*node.created, *node.written)):
            # What it writes to as well, since it may write only a part.
            needed.update(node.given)
            live.append(node)
    return live[::-1]


def _lifetimes(nodes: Sequence[Node], placed: Collection[Memory]) -> dict[Memory, Lifetime]:
    last = {memory: step for step, node in enumerate(nodes) for memory in node.memories}
    return {
        memory: Lifetime(step, last[memory], memory.spec.nbytes)
        for step, node in enumerate(nodes)
        for memory in node.created
        if memory not in placed
    }
