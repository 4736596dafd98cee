"""Moves bytes between the host and the GPU."""

from ..planning.buffers import padded
from .memory import Pool
from .queue import Queue
from .uploads import STAGING
from .webgpu import BufferUsage, GPUBuffer, MapMode

_SMALLEST_STAGING = 2**16
_LARGEST_STAGING = 64 * 2**20
_READ = BufferUsage.MAP_READ | BufferUsage.COPY_DST


class Transfers:
    """Keeps its staging buffers, since mapping fresh memory costs more than the copy."""

    def __init__(self, queue: Queue, pool: Pool) -> None:
        self._queue = queue
        self._pool = pool
        self._largest = min(_LARGEST_STAGING, pool.largest_buffer)
        self._staging: dict[int, GPUBuffer] = {}
        """By usage: the buffer for read-backs, and the one for large uploads."""

    @property
    def nbytes(self) -> int:
        return sum(buffer.size for buffer in (*self._staging.values(), *self._queue.uploads.pages))

    def clear(self) -> None:
        self._queue.flush()
        self._staging.clear()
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

    def _fill(self, staging: GPUBuffer, data: memoryview) -> None:
        driver, size = self._queue.driver, padded(len(data))
        mapped = driver.map(staging, MapMode.WRITE, 0, size)
        mapped[: len(data)] = data
        if size > len(data):
            mapped[len(data) :] = bytes(size - len(data))
        driver.unmap(staging, mapped)

    def _fetch(self, parts: list[tuple[GPUBuffer, int, memoryview]]) -> None:
        """One submit and one wait, for parts that fit a staging buffer together."""
        queue, driver = self._queue, self._queue.driver
        size = sum([padded(len(into)) for _, _, into in parts])
        staging = self._take_staging(_READ, size)
        copies, places, start = [], [], 0
        for buffer, offset, into in parts:
            length = padded(len(into))
            copies.append((buffer, offset, staging, start, length))
            places.append((into, start))
            start += length
        queue.submit(copies)
        mapped = driver.map(staging, MapMode.READ, 0, size)
        queue.note_idle()
        for into, start in places:
            into[:] = mapped[start : start + len(into)]
        driver.unmap(staging, mapped)
        self._staging[_READ] = staging

    def _take_staging(self, usage: int, size: int) -> GPUBuffer:
        """A failure leaves the buffer's mapping unknown, so it is put back only after success."""
        buffer = self._staging.pop(usage, None)
        if buffer is None or buffer.size < size:
            size = max(_SMALLEST_STAGING, 2 ** (size - 1).bit_length())
            buffer = self._pool.create_buffer(min(size, self._largest), usage)
        return buffer
