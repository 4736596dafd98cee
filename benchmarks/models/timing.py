"""Times calls that return only when their results are on the host."""

import functools
import statistics
from collections.abc import Callable
from time import perf_counter

from .cases import Case, Feed

_LEAST_CALLS = 5
_NEW_LENGTHS = range(33, 97)


def seconds_of(call: Callable[[], object]) -> float:
    start = perf_counter()
    call()
    return perf_counter() - start


def median_seconds(call: Callable[[], object], budget: float) -> float:
    times: list[float] = []
    while len(times) < _LEAST_CALLS or sum(times) < budget:
        times.append(seconds_of(call))
    return statistics.median(times)


def seconds_at_new_lengths(run: Callable[[Feed], object], case: Case) -> float:
    feeds = [Case(case.model, (1, length)).feed([]) for length in _NEW_LENGTHS]
    return statistics.median(seconds_of(functools.partial(run, feed)) for feed in feeds)
