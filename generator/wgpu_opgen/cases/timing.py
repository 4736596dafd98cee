"""Times work that a device runs asynchronously, with no help from the device."""

import statistics
import time
from collections.abc import Callable

_ROUNDS = 3
_LONG_OVER_SHORT = 4


def seconds_per_call(
    call: Callable[[], object], wait: Callable[[], object], budget: float = 0.05
) -> float:
    """The cost of one more `call` in a long chain, measured in about `budget` seconds.

    `wait` returns once the device has finished. A short chain is subtracted from a long one, which
    takes out the cost of starting the device and of waiting for it.
    """

    def chain(length: int) -> float:
        start = time.perf_counter()
        for _ in range(length):
            call()
        wait()
        return time.perf_counter() - start

    chain(1)  # Compiles and allocates.
    short_seconds = budget / (_ROUNDS * (_LONG_OVER_SHORT + 1))
    short = 1
    # Finding the length also keeps the device busy, so that its clocks are up before timing.
    while (elapsed := min(chain(short), chain(short))) < 0.75 * short_seconds:
        short = max(short + 1, round(short * short_seconds / elapsed))
    long = short * _LONG_OVER_SHORT
    shorts, longs = zip(*[(chain(short), chain(long)) for _ in range(_ROUNDS)], strict=True)
    average: float = statistics.median(longs) / long
    marginal: float = (statistics.median(longs) - statistics.median(shorts)) / (long - short)
    # A stall in the short chains must not pass for speed.
    return marginal if marginal > average / 2 else average
