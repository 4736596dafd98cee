"""Dispatches with their buffers bound, and the cache that lets calls reuse them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple

from .cache import Cache
from .webgpu import GPUBindGroup, GPUBuffer, GPUComputePipeline


class Block:
    """Where a tensor or scratch array lives: the bytes of `buffer` from `offset` on."""

    __slots__ = (
        "buffer",
        "claim",
        "dependents",
        "holds_faults",
        "offset",
        "pooled",
        "release",
        "shared",
        "watcher",
        "writers",
    )

    def __init__(self, buffer: GPUBuffer, offset: int = 0, *, shared: bool = False) -> None:
        self.buffer = buffer
        self.offset = offset
        self.shared = shared
        """Whether code outside this package holds the buffer, and may write or destroy it."""
        self.pooled = not shared
        self.holds_faults = False
        """Whether this is the record in which checks leave what they find."""
        self.watcher: object = None
        """A weak reference to the present lease, whose callback is `release`."""
        self.release: Callable[[object], None] | None = None
        self.claim = object()
        """Held by the present lease too, so its reference count tells whether that is gone."""
        self.dependents: set[Hashable] = set()
        """The keys of the cached work that binds this block."""
        self.writers = 0
        """Counts the work made to write to its tensor. Work found in the cache does not count."""


class Label(NamedTuple):
    op: str
    name: str


# A plain tuple, which unpacks fastest: pipeline, bind group, x, y, z, and the profiler's label.
Command = tuple[GPUComputePipeline, GPUBindGroup, int, int, int, Label | None]


class Work:
    """Commands that are ready for the queue."""

    __slots__ = ("blocks", "checks", "commands", "pauses", "urgent", "weight")

    def __init__(
        self,
        commands: Sequence[Command],
        weight: int,
        blocks: Iterable[Block],
        pauses: Sequence[int] = (),
    ) -> None:
        self.commands = commands
        self.weight = weight
        """A rough measure of GPU time, by which the queue decides when to submit."""
        self.blocks = frozenset(blocks)
        self.pauses = pauses
        """The numbers of commands after which to submit and wait."""
        self.urgent = bool(pauses) or any(block.shared for block in self.blocks)
        """Work on a shared buffer cannot wait: its other holder does not know of our queue."""
        self.checks = any(block.holds_faults for block in self.blocks)

    @staticmethod
    def join(parts: Sequence[Work]) -> Work:
        if len(parts) == 1:
            return parts[0]
        commands: list[Command] = []
        pauses: list[int] = []
        for part in parts:
            pauses += [len(commands) + pause for pause in part.pauses]
            commands += part.commands
        blocks = frozenset[Block]().union(*(part.blocks for part in parts))
        return Work(commands, sum(part.weight for part in parts), blocks, pauses)


class WorkCache(Cache[Hashable, Work]):
    """A bind group keeps its buffers alive, so an entry goes when one of its blocks does."""

    def add(self, key: Hashable, value: Work) -> Work:
        # Only making a bind group notices, without aborting, that a shared buffer was destroyed.
        if not all(block.pooled for block in value.blocks):
            return value
        for block in value.blocks:
            block.dependents.add(key)
        return super().add(key, value)

    def discard(self, key: Hashable) -> None:
        for block in self.pop(key).blocks:
            block.dependents.discard(key)

    def forget(self, block: Block) -> None:
        for key in list(block.dependents):
            self.discard(key)
