"""wgpu-models on one case, in a worker process."""

from collections import Counter
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

import wgpu_ops as ops
from reference import onnx_graphs
from wgpu_models import InferenceSession

from .cases import Case, Feed
from .timing import median_seconds, seconds_at_new_lengths, seconds_of


class _Loaded:
    def __init__(self, path: Path, case: Case) -> None:
        self.case, start = case, perf_counter()
        self._session = InferenceSession(path)
        self.load_seconds = perf_counter() - start
        self._outputs = [self._session.get_outputs()[0].name]
        self.feed = case.feed([each.name for each in self._session.get_inputs()])

    def run(self, feed: Feed | None = None) -> Any:
        return self._session.run(self._outputs, feed or self.feed)[0]


_loaded: list[_Loaded] = []


def start() -> str:
    """Makes the device and runs the smallest model, as the peer does. Names the adapter."""
    one = np.ones(1, np.float32)
    nodes = [onnx_graphs.node("ai.onnx.Neg", ["x"], ["y"])]
    smallest = onnx_graphs.model(nodes, {"x": one}, {"y": one})
    InferenceSession(smallest.SerializeToString()).run(None, {"x": one})
    return str(ops.default_device().name)


def load(path: Path, case: Case) -> dict[str, float]:
    _loaded.append(model := _Loaded(path, case))
    return {"load": model.load_seconds, "first_run": seconds_of(model.run)}


def measure(budget: float) -> dict[str, Any]:
    model = _loaded[-1]
    seconds = median_seconds(model.run, budget)
    # The pool keeps what runs have freed, so the total is also the peak.
    held = ops.memory_stats()
    return {
        "seconds": seconds,
        "memory": held.tensor_bytes + held.pooled_bytes,
        "result": model.run(),
    }


def new_lengths() -> float:
    return seconds_at_new_lengths(_loaded[-1].run, _loaded[-1].case)


def passes() -> list[tuple[str, int, float]]:
    """The count and the GPU's seconds for each kind of pass, longest first."""
    with ops.profile() as profile:
        _loaded[-1].run()
    names = [f"{each.op.rpartition('.')[2]} {each.name}" for each in profile.passes]
    totals = dict.fromkeys(names, 0.0)
    for name, each in zip(names, profile.passes, strict=True):
        totals[name] += each.seconds
    counted = [(name, count, totals[name]) for name, count in Counter(names).items()]
    return sorted(counted, key=lambda row: -row[2])
