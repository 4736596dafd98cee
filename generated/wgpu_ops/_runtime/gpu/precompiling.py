"""Compiles the shaders of many plans side by side, since wgpu and the driver need no GIL."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress

from ..language.errors import Error
from ..planning.plan import Plan
from .engine import Engine
from .steps import PipelineKey

_MOST_THREADS = 16


def precompile(engine: Engine, plans: Iterable[Plan]) -> None:
    """Leaves out a shader with a fault, which its program then meets and tells the place of."""
    # OpenGL has one context, and wgpu aborts the process if a thread waits long for it.
    if engine.info.adapter_info.backend not in ("vulkan", "metal", "d3d12"):
        return
    missing = _missing(engine, plans)
    if first := next(missing, None):
        with suppress(RuntimeError):  # Python starts no pool once its main thread has ended.
            _compile_all(engine, itertools.chain([first], missing))


def _compile_all(engine: Engine, wanted: Iterable[tuple[str, PipelineKey]]) -> None:
    from concurrent.futures import ThreadPoolExecutor  # Late, to keep importing quick.

    # The lock is not held meanwhile, for a finalizer in one of the threads may need it.
    compiler = engine.compiler
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS))
    try:
        jobs = {key: pool.submit(compiler.compile, name, *key) for name, key in wanted}
        for key, job in jobs.items():
            with suppress(Error):
                pipeline = job.result()
                with engine.access():
                    compiler.pipelines.add(key, pipeline)
    finally:
        pool.shutdown(cancel_futures=True)


def _missing(engine: Engine, plans: Iterable[Plan]) -> Iterator[tuple[str, PipelineKey]]:
    """One at a time, so that each is compiled while the next is rendered."""
    compiler, seen = engine.compiler, set[PipelineKey]()
    engine.check_caller()
    for step in (step for plan in plans for step in plan.passes if step.runs):
        try:
            with engine.lock:
                key = compiler.source(step, engine.poison), step.binding_types
        except Error:
            continue
        if key not in compiler.pipelines and key not in seen:
            seen.add(key)
            yield step.name, key
