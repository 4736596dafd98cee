"""Moves bytes between the host and the GPU."""

from ..planning.buffers import padded
from .memory import Pool
from .queue import Queue
from .webgpu import BufferUsage, GPUBuffer, MapMode

_LARGE_UPLOAD = 4 * 2**20
_SMALLEST_STAGING = 2**16
_LARGEST_STAGING = 64 * 2**20
_READ = BufferUsage.MAP_READ | BufferUsage.COPY_DST
_WRITE = BufferUsage.MAP_WRITE | BufferUsage.COPY_SRC


class Transfers:
    """Keeps a staging buffer for each direction: mapping fresh memory costs more than the copy."""

    def __init__(self, queue: Queue, pool: Pool) -> None:
        self._queue = queue
        self._pool = pool
        self._largest = min(_LARGEST_STAGING, pool.largest_buffer)
        self.staging: dict[int, GPUBuffer] = {}

    def write(self, buffer: GPUBuffer, data: memoryview) -> None:
        queue, driver = self._queue, self._queue.driver
        # A write would overtake pending work, which may still read the block's former content.
        queue.flush()
        if len(data) < _LARGE_UPLOAD:
            if len(data) % 4:
                data = memoryview(bytes(data).ljust(padded(len(data)), b"\0"))
            driver.write(buffer, data)
            queue.release_later(max(len(data), _SMALLEST_STAGING))
            return
        for offset in range(0, len(data), self._largest):
            part = data[offset : offset + self._largest]
            size = padded(len(part))
            staging = self._take_staging(_WRITE, size)
            mapped = driver.map(staging, MapMode.WRITE, size)
            mapped[: len(part)] = part
            mapped[len(part) :] = bytes(size - len(part))
            driver.unmap(staging, mapped)
            queue.submit([(staging, 0, buffer, offset, size)])
            self.staging[_WRITE] = staging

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

    def _fetch(self, parts: list[tuple[GPUBuffer, int, memoryview]]) -> None:
        """One submit and one wait, for parts that fit a staging buffer together."""
        queue, driver = self._queue, self._queue.driver
        starts, size = [], 0
        for _, _, into in parts:
            starts.append(size)
            size += padded(len(into))
        staging = self._take_staging(_READ, size)
        copies = []
        for start, (buffer, offset, into) in zip(starts, parts, strict=True):
            copies.append((buffer, offset, staging, start, padded(len(into))))
        queue.submit(copies)
        mapped = driver.map(staging, MapMode.READ, size)
        queue.note_idle()
        for start, (_, _, into) in zip(starts, parts, strict=True):
            into[:] = mapped[start : start + len(into)]
        driver.unmap(staging, mapped)
        self.staging[_READ] = staging

    def _take_staging(self, usage: int, size: int) -> GPUBuffer:
        """A failure leaves the buffer's mapping unknown, so it is put back only after success."""
        buffer = self.staging.pop(usage, None)
        if buffer is None or buffer.size < size:
            size = max(_SMALLEST_STAGING, 2 ** (size - 1).bit_length())
            buffer = self._pool.create_buffer(min(size, self._largest), usage)
        return buffer
