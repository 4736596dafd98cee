"""Times calls that return only when their results are on the host."""

import functools
import importlib
import os
import statistics
from collections.abc import Callable
from pathlib import Path
from time import perf_counter

from .cases import Case, Feed

_NEW_LENGTHS = range(33, 97)


def set_up(shader_cache: Path, module: str) -> None:
    """A worker's, before it has a device. Processes that share a cache each get a part of it."""
    os.environ["__GL_SHADER_DISK_CACHE"] = "1"
    for variable in ("__GL_SHADER_DISK_CACHE_PATH", "MESA_SHADER_CACHE_DIR"):
        os.environ[variable] = str(shader_cache)
    importlib.import_module(module)


def seconds_of(call: Callable[[], object]) -> float:
    start = perf_counter()
    call()
    return perf_counter() - start


def median_seconds(call: Callable[[], object], budget: float) -> float:
    return statistics.median(_times(call, budget, least_calls=3))


def least_seconds(call: Callable[[], object], budget: float) -> float:
    return min(_times(call, budget, least_calls=1))


def _times(call: Callable[[], object], budget: float, least_calls: int) -> list[float]:
    times: list[float] = []
    while len(times) < least_calls or sum(times) < budget:
        times.append(seconds_of(call))
    return times


def seconds_at_new_lengths(run: Callable[[Feed], object], case: Case) -> float:
    feeds = [Case(case.model, (1, length)).feed([]) for length in _NEW_LENGTHS]
    return statistics.median(seconds_of(functools.partial(run, feed)) for feed in feeds)
