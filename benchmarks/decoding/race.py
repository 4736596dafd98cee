"""Loads all contestants side by side, each in its own process, and then times one at a time."""

import pkgutil
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from ..workers import Worker, WorkerError, start_workers, stop_workers
from .shapes import Shape
from .timing import Figures

OURS, LLAMA, ORT = "wgpu-models", "llama.cpp", "ONNX Runtime"


class Entry(NamedTuple):
    library: str
    shape: Shape
    runner: str
    """A class of this package, which takes the shape, its folder and `arguments`."""
    arguments: tuple[object, ...] = ()


def entries(shapes: Sequence[Shape], llama_bench: Path | None) -> list[Entry]:
    """The ONNX graph is decoded at the first shape."""
    return [
        *(Entry(OURS, shape, "ours:Text") for shape in shapes),
        Entry(OURS, shapes[0], "ours:Graph"),
        Entry(ORT, shapes[0], "theirs:Graph"),
        *(Entry(ORT, shape, "theirs:Prompt") for shape in shapes),
        *(Entry(LLAMA, s, "llama_cpp:LlamaBench", (llama_bench,)) for s in shapes if llama_bench),
    ]


def race(field: Sequence[Entry], root: Path, patience: float) -> Iterator[Figures]:
    """Gives each entry's figures, or its `error`. Loading may take `patience` seconds."""
    workers = start_workers({"all": len(field)})["all"]
    logits = {}
    try:
        with ThreadPoolExecutor(len(field)) as pool:
            pairs = zip(workers, field, strict=True)
            loads = [pool.submit(w.call, f"{__name__}:load", entry, root) for w, entry in pairs]
            _, late = wait(loads, patience)
            stop_workers([w for w, load in zip(workers, loads, strict=True) if load in late])
        for entry, worker, load in zip(field, workers, loads, strict=True):
            figures: Figures = {"library": entry.library, "shape": entry.shape.name}
            try:
                if load in late:
                    raise WorkerError(f"did not load in {patience:g} s")
                figures["load_seconds"] = load.result()
                figures |= _measured(entry, worker)
            except WorkerError as error:
                figures["error"] = f"{entry.runner}: {error}"
            if "logits" in figures:
                logits[entry.library] = figures.pop("logits").ravel().astype(np.float64)
                if len(logits) == 2:
                    figures["correlation"] = float(np.corrcoef(*logits.values())[0, 1])
            yield figures
    finally:
        stop_workers(workers)


def _measured(entry: Entry, worker: Worker) -> Figures:
    figures: Figures = worker.call(f"{__name__}:call", "measure")
    if entry.library == OURS:
        figures["profiles"] = worker.call(f"{__name__}:call", "profiles")
    return figures


_loaded: list[Any] = []
"""In a worker, its one contestant."""


def load(entry: Entry, root: Path) -> float:
    start = perf_counter()
    runner = pkgutil.resolve_name(f"{__package__}.{entry.runner}")
    _loaded.append(runner(entry.shape, root / entry.shape.name, *entry.arguments))
    return perf_counter() - start


def call(method: str) -> Any:
    return getattr(_loaded[0], method)()
