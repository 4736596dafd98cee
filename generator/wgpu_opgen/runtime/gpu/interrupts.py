"""Holds Ctrl-C and timeouts back while wgpu's state and ours must change together."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType

# Those whose handlers commonly raise. Asking about every signal would cost more than a submit.
_SIGNALS = [s for s in signal.Signals if s.name in ("SIGINT", "SIGTERM", "SIGALRM", "SIGHUP")]

Handler = Callable[[int, FrameType | None], object]


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Runs the handlers of signals that arrive inside the block once the block ends.

    An exception inside wgpu's `submit` would leave it unknown whether the batch has run, and one
    inside its wait can leave a lock held.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handlers: dict[int, Handler] = {}
    # Without their frames: CPython can crash when it collects one that was exporting a memoryview.
    held: set[int] = set()
    holding = True

    def hold(number: int, frame: FrameType | None) -> None:
        if holding:
            held.add(number)
        else:  # Left installed, because another signal cut the restoring short.
            handlers[number](number, frame)

    try:
        for number in _SIGNALS:
            if callable(handler := signal.getsignal(number)):
                handlers[number] = handler
                signal.signal(number, hold)
        yield
    finally:
        try:
            for each in handlers.items():
                signal.signal(*each)
        finally:
            holding = False
            with ExitStack() as calls:  # Each runs, even if another raises.
                for arrived in held:
                    calls.callback(handlers[arrived], arrived, sys._getframe())
