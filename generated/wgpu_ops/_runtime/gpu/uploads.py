"""Small uploads, which wait on the host and travel together with the next submit."""

from collections import deque

from ..planning.buffers import padded
from .webgpu import BufferUsage, Copy, Driver, GPUBuffer, GPUDevice, MapMode

STAGING = BufferUsage.MAP_WRITE | BufferUsage.COPY_SRC
_PAGE_BYTES = 2**18
_PAGES = 4


class Uploads:
    """They pass through a few pages, used in turn so that the host can work ahead of the GPU.

    wgpu's `write_buffer` allocates each time, which can take milliseconds once large buffers exist.
    """

    def __init__(self, gpu: GPUDevice, driver: Driver) -> None:
        self._gpu = gpu
        self._driver = driver
        self.capacity = min(_PAGE_BYTES, gpu.limits["max-buffer-size"] // 4 * 4)
        self.waiting: list[tuple[GPUBuffer, int, bytes]] = []
        self.room = self.capacity
        self.pages = deque[GPUBuffer](maxlen=_PAGES)

    def add(self, buffer: GPUBuffer, data: memoryview, offset: int = 0) -> None:
        """There should be `room`. It does not touch wgpu, and an interrupt cannot spoil it."""
        self._driver.refuse_destroyed()
        words = bytes(data).ljust(padded(len(data)), b"\0")
        self.room -= len(words)
        self.waiting.append((buffer, offset, words))

    def stage(self) -> list[Copy]:
        """Writes all that wait to a page, and gives the copies that deliver them."""
        data = b"".join([words for _, _, words in self.waiting])
        # Uniforms do not ask for room, and a signal handler's submit in `add` leaves it too large.
        if len(self.pages) < _PAGES or len(data) > self.capacity:
            page = self._gpu.create_buffer(size=max(self.capacity, len(data)), usage=STAGING)
        else:
            page = self.pages.popleft()  # A failure leaves its mapping unknown, so it stays out.
        copies, end = [], 0
        for buffer, offset, words in self.waiting:
            copies.append((page, end, buffer, offset, len(words)))
            end += len(words)
        mapped = self._driver.map(page, MapMode.WRITE, 0, end)
        mapped[:] = data
        self._driver.unmap(page, mapped)
        if page.size == self.capacity:
            self.pages.append(page)
        return copies

    def note_sent(self) -> None:
        self.waiting.clear()
        self.room = self.capacity
