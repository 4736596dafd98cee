"""Checks a chosen plan against the device, since wgpu would abort or lose queued work instead."""

import math
import re

from ..language.device_info import Limits, binding_limit
from ..language.errors import ArgumentError, PlanError
from ..language.helpers import checked_shape
from ..language.values import EVALUATION_ERRORS, integer, is_number, plain
from .bindings import Storage, Uniform
from .buffers import Port, Scratch, padded
from .plan import Pass, Plan

_GRID_AXES = [f"the grid's {axis}" for axis in "xyz"]
_INTEGER_RANGES = {"u32": (0, 2**32 - 1), "i32": (-(2**31), 2**31 - 1)}
_ELEMENT = re.compile(r"(?:vec([234])<)?(?:atomic<)?[fiu](16|32)>?")


def check_plan(plan: Plan, limits: Limits) -> None:
    """Also makes the grids integers, and zeroes them if every output is empty."""
    if not plan.passes and len(plan.views) < len(plan.outputs):
        raise PlanError(f"variant {plan.variant} gives no pass")
    nothing_to_write = not plan.counts and all(port.numel == 0 for port in plan.outputs.values())
    for step in plan.passes:
        step.dispatch = (0, 0, 0) if nothing_to_write else plain(step.dispatch)
        try:
            _check_pass(step, limits)
        except ArgumentError:
            raise
        except (PlanError, *EVALUATION_ERRORS) as error:
            raise PlanError(f"variant {plan.variant}, pass {step.name}: {error}") from None


def _check_pass(step: Pass, limits: Limits) -> None:
    # Storage first: a tensor that is too large also overflows the grid and the uniforms.
    bindings = step.bindings if step.runs else ()
    for binding in bindings:
        if isinstance(binding, Storage):
            _check_storage(binding, limits)
    for axis, count in zip(_GRID_AXES, step.dispatch, strict=True):
        integer(axis, count, 0, limits.max_compute_workgroups_per_dimension)
    for binding in bindings:
        if isinstance(binding, Uniform):
            _check_uniform(binding)
    if step.runs and step.shader.not_finite():
        # Only rendering shows whether the template prints it. Other plans put that cost off.
        _ = step.wgsl


def _check_uniform(binding: Uniform) -> None:
    for name, field in binding.fields.items():
        if type(field.value) is int and 0 <= field.value < 2**31:
            continue  # It fits every type.
        what = f"{binding.name}.{name}"
        # A bool argument reaches a shader as 0 or 1.
        value = int(field.value) if isinstance(field.value, bool) else field.value
        if field.type in _INTEGER_RANGES:
            integer(what, value, *_INTEGER_RANGES[field.type])
        elif not is_number(value) or math.isnan(value):
            raise PlanError(f"{what} must be a number, got {value!r}")


def _check_storage(binding: Storage, limits: Limits) -> None:
    source = binding.source
    if isinstance(source, Scratch):
        checked_shape(source.shape)
    elif not source.present:
        raise PlanError(f"{binding.name} binds {source.name}, which is absent")
    if not isinstance(binding.element, str):
        raise PlanError(f"{binding.name} has no element type")
    limit = binding_limit(limits)
    if source.nbytes > limit:
        error = ArgumentError if isinstance(source, Port) else PlanError
        raise error(
            f"{source.name} takes {source.nbytes} bytes, past the device's binding limit of {limit}"
        )
    if binding.length is not None:
        integer(f"the length of {binding.name}", binding.length, 1, 2**32 - 1)
        needed = binding.length * element_bytes(binding.element)
        if needed > max(4, padded(source.nbytes)):
            raise PlanError(f"{binding.name} needs {needed} bytes, but has {source.nbytes}")


def element_bytes(element: str) -> int:
    """The array stride of a scalar, vector or atomic type; 1, the least, for any other."""
    match = _ELEMENT.fullmatch(element)
    if match is None:
        return 1
    lanes = {None: 1, "2": 2, "3": 4, "4": 4}[match[1]]
    return lanes * int(match[2]) // 8
