"""The libraries that are timed. Each of these runs in a worker process."""

import functools
import gc
import math
import warnings
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from statistics import median
from typing import Any, Protocol

import numpy as np
import torch

import wgpu_ops as ops
from wgpu_opgen.cases import data
from wgpu_opgen.cases.on_gpu import gpu_inputs
from wgpu_opgen.cases.timing import seconds_in_rotation, sets_needed

from . import torch_reference
from .copy_kernel import CopyKernel
from .formulas import FORMULAS
from .job import Figures, Job

_ATTEMPTS = 3
_STEADY = 0.05
# ONNX Runtime's shape inference fails without these outputs.
_NOT_OPTIONAL = {"EmbedLayerNormalization": ["mask_index"]}


class Contestant(Protocol):
    def results(self) -> Mapping[str, Any]:
        """Runs the case once, which also compiles whatever it needs."""

    def time(self, sets: int, budget: float) -> Figures: ...


class Ours:
    def __init__(self, job: Job) -> None:
        self.case = job.case
        self.caller = job.caller()
        self.device = ops.default_device()
        self.device.exact_after = 0  # A timed case recurs.

    def results(self) -> Mapping[str, Any]:
        outputs = self.caller.results(gpu_inputs(ops, self.device, self.case))
        return {name: np.asarray(tensor) for name, tensor in outputs.items()}

    def time(self, sets: int, budget: float) -> Figures:
        inputs = [gpu_inputs(ops, self.device, self.case) for _ in range(sets)]
        copy = CopyKernel(self.device, self.case.moved_bytes, sets)
        copies, ours = [copy.seconds(budget / 2)], []
        # The copies on either side of a timing differ if something has disturbed the machine.
        for _ in range(_ATTEMPTS):
            ours.append(seconds_in_rotation(self.caller, inputs, self.device.synchronize, budget))
            copies.append(copy.seconds(budget / 2))
            if math.isclose(copies[-1], copies[-2], rel_tol=_STEADY):
                copies, ours = copies[-2:], ours[-1:]
                break
        figures: Figures = {"seconds": median(ours), "copy_seconds": median(copies)}
        return figures | {"steady": len(ours) == 1, "passes": self._passes(inputs)}

    def _passes(self, inputs: list[dict[str, Any]]) -> list[tuple[str, float]]:
        if "timestamp-query" not in self.device.gpu.features:
            return []
        with ops.profile() as profile:
            for each in inputs[:2]:
                self.caller(each)
        # The second call follows other work, as it would in a chain.
        return [(p.name, p.seconds) for p in profile.passes[len(profile.passes) // 2 :]]


class OnnxRuntime:
    def __init__(self, job: Job) -> None:
        # A run without this peer does not need it installed.
        from reference.onnx_graphs import model, node, port_names

        from . import onnx_runtime

        self.provider = onnx_runtime
        self.case = case = job.case
        kinds = {attribute.name: attribute.kind for attribute in job.definition.attributes}
        only = node(
            job.op_id,
            port_names(job.definition.inputs, case.inputs),
            port_names(
                job.definition.outputs, [*case.outputs, *_NOT_OPTIONAL.get(job.op_name, ())]
            ),
            **{k: float(v) if kinds[k] == "float" else v for k, v in case.attributes.items()},
        )
        # The data is NCHW, and the provider would otherwise transpose it there and back.
        self.session = onnx_runtime.session(
            model([only], case.inputs, case.outputs), preferredLayout="NCHW"
        )

    def results(self) -> Mapping[str, Any]:
        (bound,) = self._bound(1)
        bound()
        return {name: bound.read(name) for name in self.case.outputs}

    def time(self, sets: int, budget: float) -> Figures:
        bound = self._bound(sets)
        return {
            "seconds": seconds_in_rotation(lambda run: run(), bound, self.provider.wait, budget)
        }

    def _bound(self, sets: int) -> list[Any]:
        inputs: Mapping[str, Any] = {name: data.repeated(t) for name, t in self.case.inputs.items()}
        bound = []
        for _ in range(sets):
            bound.append(self.provider.BoundSession(self.session, inputs, self.case.outputs))
            inputs = bound[0].inputs
        return bound


class Torch:
    def __init__(self, job: Job, compiled: bool) -> None:
        self.job = job
        self.function = torch_reference.torch_function(job)
        if compiled:
            warnings.filterwarnings("ignore", "TensorFloat32")  # Plain float32 is what is compared.
            # All cases share one function, and each is to be compiled for its own shapes.
            torch.compiler.config.recompile_limit = 10_000
            torch.compiler.config.accumulated_recompile_limit = 10_000
            self.function = torch.compile(self.function, fullgraph=True, dynamic=False)

    def results(self) -> Mapping[str, Any]:
        outputs = self.function(*torch_reference.torch_inputs(self.job))
        return dict(zip(self.job.case.outputs, outputs, strict=True))

    def time(self, sets: int, budget: float) -> Figures:
        inputs = [torch_reference.torch_inputs(self.job) for _ in range(sets)]
        wait = torch.get_device_module(torch_reference.DEVICE).synchronize
        return {"seconds": seconds_in_rotation(lambda x: self.function(*x), inputs, wait, budget)}


CONTESTANTS: dict[str, Callable[[Job], Contestant]] = {
    "ours": Ours,
    "ort": OnnxRuntime,
    "eager": functools.partial(Torch, compiled=False),
    "compiled": functools.partial(Torch, compiled=True),
}

_prepared: dict[tuple[str, str], Contestant] = {}


def prepare(name: str, job: Job, check_slot: AbstractContextManager[object]) -> Figures:
    """Compiles and checks. A check in float64 takes much memory, so only a few run at once."""
    contestant = _prepared[name, job.key] = CONTESTANTS[name](job)
    results = contestant.results()
    if job.op_name not in FORMULAS:
        del results
        _free_memory()
        return {"error": None}
    with check_slot:
        error = torch_reference.error_over_tolerance(job, results)
        del results
        _free_memory()
    return {"error": error}


def time(name: str, job: Job, budget: float) -> Figures:
    contestant = _prepared.pop((name, job.key), None) or CONTESTANTS[name](job)
    gc.disable()
    try:
        return contestant.time(sets_needed(job.case.moved_bytes), budget)
    finally:
        gc.enable()
        _free_memory()


def time_small_call(name: str, job: Job, budget: float) -> Figures:
    """With one set of small inputs, what is timed is the host."""
    return {"seconds": CONTESTANTS[name](job).time(1, budget)["seconds"]}


def warm_up_gpu() -> Figures:
    """After an idle spell, a GPU takes a while of heavy work to reach its full clock speed."""
    return {"seconds": CopyKernel(ops.default_device(), 2**27, sets=2).seconds(0.2)}


def ops_with_formulas() -> Figures:
    return {"names": list(FORMULAS)}


def torch_device() -> Figures:
    return {"torch_device": torch_reference.DEVICE}


def _free_memory() -> None:
    ops.empty_pool()
    torch.cuda.empty_cache()
