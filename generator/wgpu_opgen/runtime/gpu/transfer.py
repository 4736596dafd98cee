"""Moves bytes between the host and the GPU."""

from collections.abc import Iterator
from contextlib import contextmanager

from ..planning.buffers import padded
from .memory import Pool
from .queue import Queue
from .webgpu import READ_SUBMITTED, BufferUsage, GPUBuffer, MapMode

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
        queue = self._queue
        # A write would overtake pending work, which may still read the block's former content.
        queue.flush()
        if len(data) < _LARGE_UPLOAD:
            if len(data) % 4:
                data = memoryview(bytes(data).ljust(padded(len(data)), b"\0"))
            queue.gpu.queue.write_buffer(buffer, 0, data)
            queue.release_later(max(len(data), _SMALLEST_STAGING))
            return
        for offset, part in self._parts(data):
            size = padded(len(part))
            with self._staging(_WRITE, size) as staging:
                queue.complete(staging.map_async, MapMode.WRITE, 0, size)
                staging.write_mapped(part, 0)
                staging.unmap()
                encoder = queue.encoder()
                encoder.copy_buffer_to_buffer(staging, 0, buffer, offset, size)
                queue.submit(encoder)

    def read(self, buffer: GPUBuffer, into: memoryview) -> None:
        queue = self._queue
        for offset, part in self._parts(into):
            size = padded(len(part))
            with self._staging(_READ, size) as staging:
                encoder = queue.encoder()
                encoder.copy_buffer_to_buffer(buffer, offset, staging, 0, size)
                queue.submit(encoder)
                queue.complete(staging.map_async, READ_SUBMITTED, 0, size)
                part[:] = memoryview(staging.read_mapped(0, size, copy=False))[: len(part)]
                staging.unmap()

    @contextmanager
    def _staging(self, usage: int, size: int) -> Iterator[GPUBuffer]:
        """A failure leaves the buffer's mapping unknown, so it is kept only after success."""
        buffer = self.staging.pop(usage, None)
        if buffer is None or buffer.size < size:
            size = max(_SMALLEST_STAGING, 2 ** (size - 1).bit_length())
            buffer = self._pool.create_buffer(min(size, self._largest), usage)
        yield buffer
        self.staging[usage] = buffer

    def _parts(self, data: memoryview) -> Iterator[tuple[int, memoryview]]:
        for offset in range(0, len(data), self._largest):
            yield offset, data[offset : offset + self._largest]
