"""Dispatches with their buffers bound, and the cache that lets calls reuse them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from operator import attrgetter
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
        self.dependents: dict[int, Hashable] = {}
        """The keys of the cached work that binds this block, by id: a graph's is slow to hash."""
        self.writers = 0
        """Counts the work made to write to its tensor. Work found in the cache does not count."""


_SHARED, _POOLED, _HOLDS_FAULTS = map(attrgetter, ("shared", "pooled", "holds_faults"))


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
        self.urgent = bool(pauses) or any(map(_SHARED, self.blocks))
        """Work on a shared buffer cannot wait: its other holder does not know of our queue."""
        self.checks = any(map(_HOLDS_FAULTS, self.blocks))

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
        if not all(map(_POOLED, value.blocks)):
            return value
        number = id(key)
        for block in value.blocks:
            block.dependents[number] = key
        return super().add(key, value)

    def discard(self, key: Hashable) -> None:
        """`key` is the very object that was added."""
        for block in self.pop(key).blocks:
            block.dependents.pop(id(key), None)

    def forget(self, block: Block) -> None:
        for key in list(block.dependents.values()):
            self.discard(key)
