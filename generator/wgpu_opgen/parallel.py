"""Works on several ops at once."""

import gc
import multiprocessing
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# Syntax trees are many small objects, and collecting often would take a fifth of the time.
_WORKER_GC_THRESHOLD = 200_000

_job: Callable[[Any], Any]


def _start_worker(job: Callable[[Any], Any]) -> None:
    global _job
    _job = job
    gc.set_threshold(_WORKER_GC_THRESHOLD)


def _work_on(item: object) -> Any:
    return _job(item)


def each(
    job: Callable[[Item], Result], items: Sequence[Item], least_per_worker: int = 1
) -> Iterator[Result]:
    """A worker gets `job` once, so what that remembers serves all the worker's items."""
    workers = min(os.cpu_count() or 1, len(items) // least_per_worker)
    if workers < 2:
        # Not `map`, which would take a stray StopIteration for the end of the ops.
        yield from (job(item) for item in items)
        return
    # Not fork: the caller may have a GPU device open, and with it threads.
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(workers, context, _start_worker, (job,)) as pool:
        yield from pool.map(_work_on, items)
