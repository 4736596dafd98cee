"""Holds Ctrl-C back while wgpu's state and ours must change together."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_held: list[FrameType | None] = []


def _hold(number: int, frame: FrameType | None) -> None:
    _held.append(frame)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Runs the handler of a SIGINT that arrives inside the block once the block ends.

    An exception inside wgpu's `submit` would leave it unknown whether the batch has run.
    """
    in_main_thread = threading.current_thread() is threading.main_thread()
    handler = signal.getsignal(signal.SIGINT) if in_main_thread else None
    if handler is _hold or not callable(handler):
        yield
        return
    signal.signal(signal.SIGINT, _hold)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if _held:
            frame = _held[-1]
            _held.clear()
            handler(signal.SIGINT, frame)
