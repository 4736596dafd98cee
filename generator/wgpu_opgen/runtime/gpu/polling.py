"""Stays awake through short waits for the GPU.

wgpu waits in a thread of its own, while the caller sleeps. Waking the two can take as long as a
small model's whole run, so the caller first polls the device itself. wgpu has no public way to do
that. Its private ways are used only in the release that they were tested with, and only for speed.
"""

from time import perf_counter
from typing import Any

from .webgpu import MapMode, wgpu

_TESTED = wgpu.version_info[:2] == (0, 33)

READ_SUBMITTED: Any = "READ_NOSYNC" if _TESTED else MapMode.READ
"""Maps a buffer whose content has been submitted, without wgpu's empty submit before that."""


def wait_for(promise: Any, gpu: Any, spin: float) -> None:
    """Polls for up to `spin` seconds, and then sleeps."""
    deadline = perf_counter() + spin
    while _TESTED and promise._state == "pending" and perf_counter() < deadline:
        gpu._poll()
    promise.sync_wait()
