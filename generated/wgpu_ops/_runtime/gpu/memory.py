"""The pool that tensors and scratch arrays take their buffers from.

Dispatches run in the order of the calls, so a block may serve a new call while older ones that use
it are still pending. The pool never destroys a buffer, since submitting a destroyed one aborts the
process: it lets go, and wgpu frees the buffer after its last use.

A block goes back on its shelf when a weak reference to its lease is cleared. For a lease in a
reference cycle that is before the cycle's finalizers run, which may still use the tensor or even
keep it. So a shelved block is reused only if its lease has also let go of the block's claim.
"""

from __future__ import annotations

import functools
import gc
import weakref
from collections import Counter
from collections.abc import Iterable
from sys import getrefcount

from ..language.device_info import Limits
from ..language.errors import DeviceError
from .queue import Queue
from .webgpu import BufferUsage, GPUBuffer, GPUError, is_out_of_memory
from .work import Block, WorkCache

SMALLEST_BLOCK = 256
_USAGE = BufferUsage.STORAGE | BufferUsage.COPY_SRC | BufferUsage.COPY_DST
# Other uses let `Tensor.gpu_buffer` feed a render pipeline without a copy.
_USAGE |= BufferUsage.VERTEX | BufferUsage.INDEX
_UNCLAIMED = 2
"""The references to a free block's claim: the block's own, and `getrefcount`'s."""


class Lease:
    """The use of a block. A tensor and its reshapes hold one, and the block is free without it."""

    __slots__ = ("__weakref__", "block", "claim", "parent")
    block: Block
    claim: object
    parent: Lease

    def alias(self) -> Lease:
        """The same memory under another identity."""
        lease = Lease()
        lease.block, lease.parent = self.block, self
        return lease


class Shelf:
    """The idle blocks of one size."""

    __slots__ = ("idle", "last_used", "size")

    def __init__(self, size: int) -> None:
        self.size = size
        self.idle: dict[Block, object] = {}
        """An ordered set. The newest goes first, so that calls meet blocks they have bound."""
        self.last_used = 0


class Pool:
    """Callers hold the device's lock."""

    def __init__(self, queue: Queue, cache: WorkCache, limits: Limits) -> None:
        self.limit = min(2**30, 2 * limits.max_storage_buffer_binding_size)
        """The most idle bytes to keep."""
        self.blocks: set[Block] = set()
        self._nbytes = 0
        """In all of `blocks`."""
        self._queue = queue
        self._cache = cache
        self.largest_buffer = limits.max_buffer_size // 4 * 4
        self._shelves: dict[int, Shelf] = {}
        self._scratch: dict[tuple[int, int, int], tuple[int, Block]] = {}
        """By level, size and ordinal: the time of its last use, and the block."""
        self.clock = 0
        """Counts the uses of the device. Scratch memory of the present one is not trimmed."""

    def shelf(self, nbytes: int) -> Shelf:
        size = self._rounded(nbytes)
        return self._shelves.setdefault(size, Shelf(size))

    def reuse(self, shelf: Shelf) -> Lease | None:
        """Takes the newest idle block, if that is all there is to do. It does not touch wgpu."""
        lease = Lease()
        try:
            block = shelf.idle.popitem()[0]
        except KeyError:
            return None
        if getrefcount(block.claim) > _UNCLAIMED:
            shelf.idle[block] = None
            return None
        shelf.last_used = self.clock
        lease.block, lease.claim = block, block.claim
        block.watcher = weakref.ref(lease, block.release)
        return lease

    def lease(self, shelf: Shelf) -> Lease:
        """Takes an idle block or a new one."""
        while (lease := self.reuse(shelf)) is None:
            if shelf.idle:
                # Still claimed, and nothing will tell when that ends: it stays with its lease.
                self._retire(shelf.idle.popitem()[0])
                continue
            self.trim()
            block = self._new_block(shelf.size)
            # No Python code runs when a lease dies. A `__del__` would swallow Ctrl-C, and would
            # run in whichever thread collects garbage, in the middle of anything.
            block.release = functools.partial(shelf.idle.__setitem__, block)
            shelf.idle[block] = None
        return lease

    def scratch(self, sizes: Iterable[int], level: int = 0) -> list[Block]:
        """Distinct blocks for the length of one call. All calls of one level get the same ones."""
        taken = Counter[int]()
        blocks = []
        for size in map(self._rounded, sizes):
            key = (level, size, taken[size])
            taken[size] += 1
            if key in self._scratch:
                block = self._scratch[key][1]
            else:
                self.trim()
                block = self._new_block(size)
            self._scratch[key] = (self.clock, block)
            blocks.append(block)
        return blocks

    def give_away(self, block: Block) -> None:
        """Takes a block out of the pool for good, because its buffer is being handed out."""
        if block.pooled:
            self._shelves[block.buffer.size].idle.pop(block, None)
            self._retire(block)
        block.shared = True

    @property
    def idle_bytes(self) -> int:
        shelved = sum(len(shelf.idle) * shelf.size for shelf in list(self._shelves.values()))
        return shelved + sum(size for _, size, _ in self._scratch)

    def trim(self, limit: int | None = None) -> None:
        """Frees idle blocks, those unused for longest first, until they fit the limit."""
        limit = self.limit if limit is None else limit
        if self._nbytes <= limit or (excess := self.idle_bytes - limit) <= 0:
            return
        places: list[tuple[int, Shelf | tuple[int, int, int]]]
        places = [(shelf.last_used, shelf) for shelf in list(self._shelves.values())]
        places += [(used, key) for key, (used, _) in self._scratch.items() if used < self.clock]
        freed = 0
        for _, place in sorted(places, key=lambda entry: entry[0]):
            if isinstance(place, Shelf):
                while place.idle and freed < excess:
                    freed += self._retire(place.idle.popitem()[0])
            elif freed < excess:
                freed += self._retire(self._scratch.pop(place)[1])
        self._queue.release_later(freed)

    def empty(self) -> None:
        self.trim(0)
        self._queue.wait()

    def create_buffer(self, size: int, usage: int) -> GPUBuffer:
        """A buffer, for which the pool is emptied if memory is short."""
        for last_try in (False, True):
            try:
                return self._queue.gpu.create_buffer(size=size, usage=usage)
            except GPUError as error:
                if not is_out_of_memory(error):
                    raise
            if not last_try:
                gc.collect()
                self.empty()
        raise DeviceError(
            f"out of GPU memory: cannot allocate {size:,} bytes, even with the pool emptied; "
            f"tensors hold {sum(block.buffer.size for block in self.blocks):,} bytes"
        )

    def _rounded(self, nbytes: int) -> int:
        """Eight sizes to each doubling, so that near sizes share blocks and little is wasted."""
        step = max(SMALLEST_BLOCK, 2 ** nbytes.bit_length() // 16)
        return min(max(-(-nbytes // step), 1) * step, self.largest_buffer)

    def _new_block(self, size: int) -> Block:
        block = Block(self.create_buffer(size, _USAGE))
        self.blocks.add(block)
        self._nbytes += size
        return block

    def _retire(self, block: Block) -> int:
        self._cache.forget(block)
        if block in self.blocks:
            self.blocks.remove(block)
            self._nbytes -= block.buffer.size
        block.pooled, block.watcher, block.release = False, None, None
        return int(block.buffer.size)
