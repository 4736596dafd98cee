"""Places uniforms side by side in pages, since a buffer for each would cost more than its plan."""

from typing import NamedTuple

from .uploads import Uploads
from .webgpu import BufferUsage, GPUBuffer, GPUDevice

_ALIGNMENT = 256
"""The most that a device may ask for."""
_PAGE = 64 * _ALIGNMENT


class UniformRange(NamedTuple):
    buffer: GPUBuffer
    offset: int
    size: int


class Uniforms:
    """A range is never written again, and its page is freed with the last step that uses it."""

    def __init__(self, gpu: GPUDevice, uploads: Uploads) -> None:
        self._gpu = gpu
        self._uploads = uploads
        self._page: GPUBuffer | None = None
        self._used = 0
        self._unwritten = bytearray()
        """The last of the used bytes."""

    def add(self, data: bytes) -> UniformRange:
        padded = data + bytes(-len(data) % _ALIGNMENT)
        if self._page is None or self._used + len(padded) > self._page.size:
            self.write()
            usage = BufferUsage.UNIFORM | BufferUsage.COPY_DST
            self._page = self._gpu.create_buffer(size=max(_PAGE, len(padded)), usage=usage)
            self._used = 0
        self._unwritten += padded
        self._used += len(padded)
        return UniformRange(self._page, self._used - len(padded), len(data))

    def write(self) -> None:
        """Makes an upload of what has been added. It must come before each submit."""
        if self._unwritten and self._page is not None:
            start = self._used - len(self._unwritten)
            self._uploads.add(self._page, memoryview(self._unwritten), start)
            self._unwritten = bytearray()
