"""Runs a test case, and compares its results with the expected values."""

import math
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, replace
from types import ModuleType
from typing import Any, Literal

import numpy as np

from ..runtime.language.device_info import DeviceInfo, binding_limit
from . import data
from .calling import Caller, as_default
from .case import TOLERANCES, Case, CaseTensor, Tolerance

Status = Literal["passed", "ran", "failed", "skipped"]


@dataclass(frozen=True)
class Outcome:
    status: Status
    """"ran" is for a case that has no expected values."""
    variant: str | None = None
    reason: str = ""


def run_case(
    package: ModuleType,
    op_id: str,
    case: Case,
    device: Any,
    tunables: Mapping[str, Any] | None = None,
) -> Outcome:
    """Runs it as a new request and as one that recurs. It passes if both do."""
    if reason := reason_to_skip(case, device.info):
        return Outcome("skipped", reason=reason)
    usual = device.exact_after
    try:
        device.exact_after = math.inf
        general = _run(package, op_id, case, device, tunables)
        if general.status == "failed":
            return general
        device.exact_after = 0
        exact = _run(package, op_id, case, device, tunables)
    finally:
        device.exact_after = usual
    return replace(exact, reason=exact.reason and f"with exact sizes: {exact.reason}")


def _run(
    package: ModuleType, op_id: str, case: Case, device: Any, tunables: Mapping[str, Any] | None
) -> Outcome:
    try:
        caller = Caller(package, op_id, case, tunables)
        variant = caller.plan(device).variant
        inputs = {
            name: package.tensor(data.values(tensor), tensor.dtype, device=device)
            for name, tensor in case.inputs.items()
        }
        with nullcontext() if caller.has_tensors else as_default(package, device):
            results = {name: (np.asarray(t), t.dtype) for name, t in caller.results(inputs).items()}
    except package.Error as error:
        return Outcome("failed", reason=str(error))
    faults = [
        f"{name} {fault}"
        for name, expected in case.outputs.items()
        if (fault := _fault(results.get(name), expected))
    ]
    if case.variant not in (None, variant):
        faults.append(f"selected the variant {variant}, not {case.variant}")
    if faults:
        return Outcome("failed", variant, "; ".join(faults))
    checked = any(tensor.data for tensor in case.outputs.values())
    return Outcome("passed" if checked else "ran", variant)


def reason_to_skip(case: Case, device: DeviceInfo) -> str | None:
    needed = {*case.features, *("shader-f16" for t in case.tensors if t.dtype == "float16")}
    if missing := sorted(needed.difference(device.features)):
        return f"the device lacks {', '.join(missing)}"
    limit = binding_limit(device.limits)
    if (nbytes := max((tensor.nbytes for tensor in case.tensors), default=0)) > limit:
        return f"a tensor takes {nbytes} bytes, past the device's binding limit of {limit}"
    return case.skip


def _fault(result: tuple[data.Array, str] | None, expected: CaseTensor) -> str | None:
    if result is None:
        return "is absent"
    actual, dtype = result
    if (actual.shape, dtype) != (expected.shape, expected.dtype):
        return f"is {dtype}{list(actual.shape)}, not {expected.dtype}{list(expected.shape)}"
    if expected.data is None:
        return None
    unrounded = replace(expected, dtype="float64") if expected.dtype in TOLERANCES else expected
    return mismatch(actual, data.values(unrounded), expected.tolerance)


def mismatch(actual: data.Array, expected: data.Array, tolerance: Tolerance) -> str | None:
    """Says where two arrays differ. A NaN or an infinity matches only its like."""
    with np.errstate(all="ignore"):
        right = actual == expected.astype(actual.dtype)
        # Floats cannot tell neighbouring 64-bit integers apart, so exact means equal.
        if actual.dtype.kind == "f" or tolerance != Tolerance():
            right |= np.isclose(
                actual.astype(float), expected, tolerance.relative, tolerance.absolute, True
            )
    if right.all():
        return None
    first = tuple(map(int, np.argwhere(~right)[0]))
    return (
        f"is wrong in {np.count_nonzero(~right)} of {right.size} values: "
        f"at {list(first)} it is {actual[first]!s}, not {expected[first]!s}"
    )
