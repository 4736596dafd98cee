"""Times work that a device runs asynchronously, with no help from the device."""

import itertools
import math
import statistics
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")

_ROUNDS = 3
_LONG_OVER_SHORT = 4
_MAX_GROWTH = 16
_BEYOND_CACHES = 256 * 2**20
_MAX_SETS = 8


def seconds_per_call(
    call: Callable[[], object], wait: Callable[[], object], budget: float = 0.05, warm_up: int = 1
) -> float:
    """The cost of one more `call` in a long chain, measured in about `budget` seconds.

    `wait` returns once the device has finished. A short chain is subtracted from a long one, which
    takes out the cost of starting the device and of waiting for it. The first `warm_up` calls
    may compile and allocate.
    """

    def chain(length: int) -> float:
        start = time.perf_counter()
        for _ in range(length):
            call()
        wait()
        return time.perf_counter() - start

    first = chain(1)
    if first > budget and (second := chain(1)) > budget:
        return min(first, second)
    chain(warm_up)
    overhead = min(chain(0), chain(0))
    # However slow the wait is, the chains must be long beside it, or its jitter would show.
    short_seconds = max(budget / (_ROUNDS * (_LONG_OVER_SHORT + 1)), 3 * overhead)
    short = 1
    # Finding the length also keeps the device busy, so that its clocks are up before timing.
    while (work := min(chain(short), chain(short)) - overhead) < 0.75 * short_seconds:
        short = math.ceil(short * short_seconds / max(work, short_seconds / _MAX_GROWTH))
    long = short * _LONG_OVER_SHORT
    shorts, longs = zip(*[(chain(short), chain(long)) for _ in range(_ROUNDS)], strict=True)
    average: float = statistics.median(longs) / long
    marginal: float = (statistics.median(longs) - statistics.median(shorts)) / (long - short)
    # A stall in the short chains must not pass for speed.
    return marginal if marginal > average / 2 else average


def sets_needed(bytes_per_call: int) -> int:
    """How many sets of inputs to take turns with, so that none is still in the GPU's cache."""
    return max(2, min(_MAX_SETS, -(-_BEYOND_CACHES // max(1, bytes_per_call))))


def seconds_in_rotation(
    call: Callable[[T], object], sets: Sequence[T], wait: Callable[[], object], budget: float
) -> float:
    """`seconds_per_call` over each of `sets` in turn. Results are held, so outputs rotate too."""
    turns = itertools.cycle(sets)
    results: deque[object] = deque(maxlen=len(sets) - 1)
    return seconds_per_call(lambda: results.append(call(next(turns))), wait, budget, 2 * len(sets))
