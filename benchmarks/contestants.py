"""The libraries that are timed. Each of these runs in a worker process."""

import copy
import gc
import math
import operator
import pkgutil
import sys
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from statistics import median
from typing import Any, Protocol

import numpy as np

import wgpu_ops as ops
from wgpu_opgen.cases.on_gpu import gpu_inputs
from wgpu_opgen.cases.timing import seconds_in_rotation, sets_needed

from .copy_kernel import CopyKernel
from .job import Figures, Job

_ATTEMPTS = 3
_STEADY = 0.05
_SMALL_BYTES = 2**16
_CONTESTANTS = {
    "ours": "contestants:Ours",
    "ort": "ort_contestant:OnnxRuntime",
    "eager": "torch_contestant:Eager",
    "compiled": "torch_contestant:Compiled",
}
"""By name, so that a worker imports only the libraries that it runs."""


class Contestant(Protocol):
    def run(self) -> None:
        """Runs the case once, which compiles whatever it needs."""

    def results(self) -> Mapping[str, Any]: ...

    def time(self, sets: int, budget: float) -> Figures: ...


class Ours:
    def __init__(self, job: Job) -> None:
        self.case = job.case
        self.caller = job.caller()
        self.device = ops.default_device()
        self.device.exact_after = 0  # A timed case recurs.
        self.inputs = gpu_inputs(ops, self.device, self.case)
        self.moved_bytes = self.case.moved_bytes

    def run(self) -> None:
        outputs = self.caller.results(self.inputs)
        self.device.synchronize()
        if not self.case.stated_bytes:  # The case has only the most that a counted output takes.
            unused = (self.case.outputs[name].nbytes - t.spec.nbytes for name, t in outputs.items())
            self.moved_bytes = self.case.moved_bytes - sum(unused)

    def results(self) -> Mapping[str, Any]:
        return {name: np.asarray(t) for name, t in self.caller.results(self.inputs).items()}

    def time(self, sets: int, budget: float) -> Figures:
        copied = ({k: copy.copy(t) for k, t in self.inputs.items()} for _ in range(sets - 1))
        calls = [self.caller.ready(inputs) for inputs in (self.inputs, *copied)]
        # Allocating outputs may outlast a short budget, and would then pass for a slow op.
        outputs = [call() for call in calls]
        outputs.clear()
        self.device.synchronize()
        kernel = CopyKernel(self.device, self.moved_bytes, sets)
        copies, ours = [kernel.seconds(budget / 2)], []
        # The copies on either side of a timing differ if something has disturbed the machine.
        for _ in range(_ATTEMPTS):
            ours.append(seconds_in_rotation(operator.call, calls, self.device.synchronize, budget))
            copies.append(kernel.seconds(budget / 2))
            if math.isclose(copies[-1], copies[-2], rel_tol=_STEADY):
                copies, ours = copies[-2:], ours[-1:]
                break
        figures: Figures = {"seconds": median(ours), "copy_seconds": median(copies)}
        figures["bytes"] = self.moved_bytes
        return figures | {"steady": len(ours) == 1, "passes": self._passes(calls)}

    def _passes(self, calls: list[Callable[[], object]]) -> list[tuple[str, float]]:
        if "timestamp-query" not in self.device.gpu.features:
            return []
        with ops.profile() as profile:
            for call in calls[:2]:
                call()
        totals: defaultdict[str, float] = defaultdict(float)
        # The second call follows other work, as it would in a chain.
        for step in profile.passes[len(profile.passes) // 2 :]:
            totals[step.name] += step.seconds
        return list(totals.items())


_prepared: dict[tuple[str, str], Contestant] = {}


def _contestant(name: str, job: Job) -> Contestant:
    made: Contestant = pkgutil.resolve_name(f"{__package__}.{_CONTESTANTS[name]}")(job)
    return made


def prepare(name: str, job: Job) -> Figures:
    """Uploads the inputs and compiles, and keeps both until the case is timed."""
    contestant = _contestant(name, job)
    contestant.run()
    _prepared[name, job.key] = contestant
    _free_memory()
    return {"error": None}


def check_by_formula(name: str, job: Job, slot: AbstractContextManager[object]) -> Figures:
    """A check in float64 takes much of the GPU's memory, so only a few run at once."""
    from .torch_reference import error_over_tolerance

    results = _prepared[name, job.key].results()
    with slot:
        error = error_over_tolerance(job, results)
        del results
        _free_memory()
    return {"error": error}


def check_by_onnx(name: str, job: Job, most_bytes: int | None) -> Figures:
    from . import checking

    def judged(checked: Job, error_of: Callable[[Any, list[Any]], float]) -> Figures:
        contestant = _prepared[name, job.key] if checked == job else _contestant(name, checked)
        results = contestant.results()
        _free_memory()
        in_order = [results[output] for output in job.outputs_by_position if output]
        return {"error": error_of(checked.node(), in_order), "shrunk": checked != job}

    device = ops.default_device().info
    try:
        checked = job.sized(most_bytes, device) if most_bytes else job
        return judged(checked, checking.error_against_onnx_runtime)
    except checking.NoReferenceError:
        small = job.sized(_SMALL_BYTES, device)
        if max(tensor.nbytes for tensor in small.case.tensors) > 16 * _SMALL_BYTES:
            raise
    return judged(small, checking.error_against_onnx)


def time(name: str, job: Job, budget: float) -> Figures:
    contestant = _prepared.pop((name, job.key), None) or _contestant(name, job)
    gc.disable()
    try:
        return contestant.time(sets_needed(job.case.moved_bytes), budget)
    finally:
        gc.enable()
        del contestant
        _free_memory()


def time_small_call(name: str, job: Job, budget: float) -> Figures:
    """With one set of small inputs, what is timed is the host."""
    return {"seconds": _contestant(name, job).time(1, budget)["seconds"]}


def warm_up_gpu() -> Figures:
    """After an idle spell, a GPU takes a while of heavy work to reach its full clock speed."""
    return {"seconds": CopyKernel(ops.default_device(), 2**27, sets=2).seconds(0.2)}


def torch_facts() -> Figures:
    from .formulas import FORMULAS
    from .torch_reference import DEVICE

    return {"torch_device": DEVICE, "formulas": list(FORMULAS)}


def ready() -> Figures:
    return {}


def _free_memory() -> None:
    ops.empty_pool()
    if torch := sys.modules.get("torch"):
        torch.cuda.empty_cache()
