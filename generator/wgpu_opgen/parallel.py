"""Works on several ops at once."""

import multiprocessing
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def each(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    least_per_worker: int = 1,
    prepare_worker: Callable[[], None] | None = None,
) -> Iterator[Result]:
    workers = min(os.cpu_count() or 1, len(items) // least_per_worker)
    if workers < 2:
        # Not `map`, which would take a stray StopIteration for the end of the ops.
        yield from (function(item) for item in items)
        return
    # Not fork: the caller may have a GPU device open, and with it threads.
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), prepare_worker) as pool:
        yield from pool.map(function, items)
