"""PyTorch on a case whose op has a formula."""

import warnings
from collections.abc import Mapping
from typing import Any

import torch

from wgpu_opgen.cases.timing import seconds_in_rotation

from . import torch_reference
from .job import Figures, Job


class Eager:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.function = torch_reference.torch_function(job)

    def run(self) -> None:
        self.results()

    def results(self) -> Mapping[str, Any]:
        outputs = self.function(*torch_reference.torch_inputs(self.job))
        return dict(zip(self.job.case.outputs, outputs, strict=True))

    def time(self, sets: int, budget: float) -> Figures:
        inputs = [torch_reference.torch_inputs(self.job) for _ in range(sets)]
        wait = torch.get_device_module(torch_reference.DEVICE).synchronize
        return {"seconds": seconds_in_rotation(lambda x: self.function(*x), inputs, wait, budget)}


class Compiled(Eager):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        warnings.filterwarnings("ignore", "TensorFloat32")  # Plain float32 is what is compared.
        # All cases share one function, and each is to be compiled for its own shapes.
        torch.compiler.config.recompile_limit = 10_000
        torch.compiler.config.accumulated_recompile_limit = 10_000
        self.function = torch.compile(self.function, fullgraph=True, dynamic=False)
