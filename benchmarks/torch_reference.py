"""Runs the formulas in PyTorch, and checks any contestant's results against them in float64."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor

from wgpu_opgen.cases import data
from wgpu_opgen.cases.case import TOLERANCES, CaseTensor

from .formulas import FORMULAS
from .job import Job

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"

Inputs = list[Tensor | None]


def torch_inputs(job: Job) -> Inputs:
    """The case's inputs in the op's order, with None for an absent one."""

    def made(tensor: CaseTensor) -> Tensor:
        block = torch.from_numpy(data.block(tensor)).to(DEVICE)
        return block.repeat(-(-tensor.size // len(block)))[: tensor.size].view(tensor.shape).clone()

    given = job.case.inputs
    return [made(given[p.name]) if p.name in given else None for p in job.definition.inputs]


def torch_function(job: Job) -> Callable[..., list[Tensor]]:
    """A function from `torch_inputs` to the case's outputs."""
    formula = FORMULAS[job.op_id]
    defaults = {p.name: p.default for p in job.definition.attributes if p.default is not None}
    attributes = defaults | dict(job.case.attributes)
    wanted = [i for i, port in enumerate(job.definition.outputs) if port.name in job.case.outputs]

    def function(*inputs: Tensor | None) -> list[Tensor]:
        result = formula(*inputs, **attributes)
        outputs = result if isinstance(result, tuple) else (result,)
        return [o if isinstance(o, Tensor) else o() for o in [outputs[i] for i in wanted]]

    return function


def error_over_tolerance(job: Job, results: Mapping[str, Any]) -> float:
    """The largest error, as a multiple of what the dtype allows; infinite for a NaN.

    The absolute tolerance is scaled by the largest result, so that it suits a softmax's small
    values as well as a long dot product's large ones.
    """
    inputs = [
        x.double() if x is not None and x.is_floating_point() else x for x in torch_inputs(job)
    ]
    worst = 0.0
    for name, expected in zip(job.case.outputs, torch_function(job)(*inputs), strict=True):
        actual = torch.as_tensor(results[name]).to(DEVICE).view(expected.shape)
        difference = (expected - actual).abs_()
        if expected.is_floating_point():
            tolerance = TOLERANCES[job.case.dtype]
            limits = torch.finfo(actual.dtype)
            size = expected.abs_()
            floor = tolerance.absolute * size.max() + limits.smallest_normal * limits.eps
            error = difference.div_(size.mul_(tolerance.relative).add_(floor)).max()
        else:
            error = torch.where(difference.any(), torch.inf, 0)
        worst = max(worst, error.nan_to_num(torch.inf, torch.inf).item())
    return worst
