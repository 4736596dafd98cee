"""Holds Ctrl-C and timeouts back while wgpu's state and ours must change together."""

import sys
import threading

# What `signal` wraps. The wrappers convert to enums, which slows every upload and submit.
from _signal import getsignal, signal  # type: ignore[import-not-found]
from collections.abc import Callable
from contextlib import ExitStack
from signal import Signals
from types import FrameType

# No others: swapping a handler also drops what `siginterrupt` and `faulthandler` have set for it.
_SIGNALS = [each.value for each in Signals if each.name in ("SIGINT", "SIGALRM")]

Handler = Callable[[int, FrameType | None], object]


class Uninterrupted:
    """Runs the handlers of signals that arrive inside the block once the block ends.

    An exception inside a submit would leave it unknown whether the batch has run, and one inside a
    wait would leave a buffer half mapped.
    """

    __slots__ = ("_handlers", "_held", "_holding")

    def __enter__(self) -> None:
        self._handlers: dict[int, Handler] = {}
        # Without their frames: CPython can crash when it collects one that exports a memoryview.
        self._held: set[int] = set()
        self._holding = True
        if threading.get_ident() != threading.main_thread().ident:
            return
        try:
            for number in _SIGNALS:
                if callable(handler := getsignal(number)):
                    self._handlers[number] = handler
                    # Once more, since it may just have run and replaced itself.
                    self._handlers[number] = signal(number, self._hold)
        except BaseException:
            Uninterrupted.__exit__(self)  # Not a subclass's, whose own entry has not begun.
            raise

    def __exit__(self, *exception: object) -> None:
        try:
            for number, handler in self._handlers.items():
                signal(number, handler)
        finally:
            self._holding = False
            if self._held:
                with ExitStack() as calls:  # Each runs, even if another raises.
                    for number, handler in self._handlers.items():
                        if number in self._held and callable(handler):
                            calls.callback(handler, number, sys._getframe())

    def _hold(self, number: int, frame: FrameType | None) -> None:
        if self._holding:
            self._held.add(number)
        else:  # Left installed, because another signal cut the restoring short.
            self._handlers[number](number, frame)
