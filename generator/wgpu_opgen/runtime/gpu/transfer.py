"""Moves bytes between the host and the GPU."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from ..planning.buffers import padded
from .memory import Pool
from .queue import Mark, Queue
from .uploads import STAGING
from .webgpu import BufferUsage, Copy, GPUBuffer, MapMode

_SMALLEST_STAGING = 2**16
_LARGEST_STAGING = 64 * 2**20
_READ = BufferUsage.MAP_READ | BufferUsage.COPY_DST
_SPARES = 4

Part = tuple[GPUBuffer, int, memoryview]
"""A buffer, an offset in it, and the host memory to fill from there."""


class Fetch(NamedTuple):
    """Parts on their way to the host."""

    staging: GPUBuffer
    parts: Sequence[Part]
    mark: Mark


class Transfers:
    """Keeps its staging buffers, since mapping fresh memory costs more than the copy."""

    def __init__(self, queue: Queue, pool: Pool) -> None:
        self._queue = queue
        self._pool = pool
        self._largest = min(_LARGEST_STAGING, pool.largest_buffer)
        self._staging: dict[int, GPUBuffer] = {}
        """By usage: the buffer for read-backs, and the one for large uploads."""
        self._spares = deque[GPUBuffer](maxlen=_SPARES)
        """Of the smallest size, for reads that are waited for later. Each has one to itself."""

    @property
    def nbytes(self) -> int:
        buffers = (*self._staging.values(), *self._spares, *self._queue.uploads.pages)
        return sum(buffer.size for buffer in buffers)

    def clear(self) -> None:
        self._queue.flush()
        self._staging.clear()
        self._spares.clear()
        self._queue.uploads.pages.clear()

    def write(self, buffer: GPUBuffer, data: memoryview) -> None:
        if not self._queue.takes_upload(len(data)):
            self._queue.flush()  # For a large one too: the GPU can work while the host copies.
        if self._queue.takes_upload(len(data)):
            self._queue.uploads.add(buffer, data)
            return
        for offset in range(0, len(data), self._largest):
            part = data[offset : offset + self._largest]
            size = padded(len(part))
            staging = self._take_staging(STAGING, size)
            self._fill(staging, part)
            self._queue.submit([(staging, 0, buffer, offset, size)])
            self._staging[STAGING] = staging

    def read(
        self, buffer: GPUBuffer, into: memoryview, rider: tuple[GPUBuffer, memoryview] | None = None
    ) -> None:
        """Fills `into`. A rider is a small buffer with its own place, to read on the same trip."""
        room = self._largest - (padded(len(rider[1])) if rider else 0)
        offset = 0
        while len(into) - offset > room:
            self._fetch([(buffer, offset, into[offset : offset + self._largest])])
            offset += self._largest
        last = [(buffer, offset, into[offset:])] if offset < len(into) else []
        if rider:
            last.append((rider[0], 0, rider[1]))
        if last:
            self._fetch(last)

    def start(self, parts: Sequence[Part]) -> Fetch:
        """Submits the pending work with a read after it, and does not wait."""
        size = _size(parts)
        if size <= _SMALLEST_STAGING and self._spares:
            staging = self._spares.pop()
        else:
            staging = self._pool.create_buffer(max(size, _SMALLEST_STAGING), _READ)
        return Fetch(staging, parts, self._queue.submit_marked(_copies(parts, staging)))

    def finish(self, fetch: Fetch) -> None:
        """Fills the parts, once. Later work is started first, and not waited for."""
        self._queue.flush()
        self._land(fetch.staging, fetch.parts, fetch.mark.driver_index)
        self._queue.note_done(fetch.mark)
        if fetch.staging.size == _SMALLEST_STAGING:
            self._spares.append(fetch.staging)

    def _fill(self, staging: GPUBuffer, data: memoryview) -> None:
        driver, size = self._queue.driver, padded(len(data))
        mapped = driver.map(staging, MapMode.WRITE, 0, size)
        mapped[: len(data)] = data
        if size > len(data):
            mapped[len(data) :] = bytes(size - len(data))
        driver.unmap(staging, mapped)

    def _fetch(self, parts: Sequence[Part]) -> None:
        """One submit and one wait, for parts that fit a staging buffer together."""
        staging = self._take_staging(_READ, _size(parts))
        self._queue.submit(_copies(parts, staging))
        self._land(staging, parts)
        self._queue.note_idle()
        self._staging[_READ] = staging

    def _land(self, staging: GPUBuffer, parts: Sequence[Part], submit: int | None = None) -> None:
        driver, start = self._queue.driver, 0
        mapped = driver.map(staging, MapMode.READ, 0, _size(parts), submit)
        for _, _, into in parts:
            into[:] = mapped[start : start + len(into)]
            start += padded(len(into))
        driver.unmap(staging, mapped)

    def _take_staging(self, usage: int, size: int) -> GPUBuffer:
        """A failure leaves the buffer's mapping unknown, so it is put back only after success."""
        buffer = self._staging.pop(usage, None)
        if buffer is None or buffer.size < size:
            size = max(_SMALLEST_STAGING, 2 ** (size - 1).bit_length())
            buffer = self._pool.create_buffer(min(size, self._largest), usage)
        return buffer


def _size(parts: Sequence[Part]) -> int:
    return sum([padded(len(into)) for _, _, into in parts])


def _copies(parts: Sequence[Part], staging: GPUBuffer) -> list[Copy]:
    copies, start = [], 0
    for buffer, offset, into in parts:
        length = padded(len(into))
        copies.append((buffer, offset, staging, start, length))
        start += length
    return copies
