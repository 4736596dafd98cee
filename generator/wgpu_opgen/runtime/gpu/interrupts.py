"""Holds Ctrl-C and timeouts back while wgpu's state and ours must change together."""

import sys
import threading

# What `signal` wraps. The wrappers convert to enums, which slows every upload and submit.
from _signal import getsignal, signal  # type: ignore[import-not-found]
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from signal import Signals
from types import FrameType

# No others: swapping a handler also drops what `siginterrupt` and `faulthandler` have set for it.
_SIGNALS = [each.value for each in Signals if each.name in ("SIGINT", "SIGALRM")]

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
            if callable(handler := getsignal(number)):
                handlers[number] = handler
                # Once more, since it may just have run and replaced itself.
                handlers[number] = signal(number, hold)
        yield
    finally:
        try:
            for each in handlers.items():
                signal(*each)
        finally:
            holding = False
            if held:
                with ExitStack() as calls:  # Each runs, even if another raises.
                    for number, handler in handlers.items():
                        if number in held and callable(handler):
                            calls.callback(handler, number, sys._getframe())
