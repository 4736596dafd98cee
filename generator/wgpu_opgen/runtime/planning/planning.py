"""From a request to a checked plan. Pure: nothing here needs a GPU."""

import math
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

from ..language.device_info import DeviceInfo
from ..language.errors import ArgumentError, NoVariantError, PlanError
from ..language.values import EVALUATION_ERRORS, integer, number
from ..language.wording import out_of_range, unknown
from .buffers import Port, tensors_of
from .definition import Definition, Input, Output
from .parameters import checked
from .plan import Count, Plan, ValueCheck
from .plan_checks import check_plan
from .request import Request, Settings
from .selection import Selection
from .value_checks import index_checks, value_checks


def make_settings(
    definition: Definition,
    attributes: Mapping[str, Any],
    tunables: Mapping[str, Any] | None,
    variant: str | None,
) -> Settings:
    """Checks what an op is constructed with."""
    if not isinstance(tunables, Mapping | None):
        raise ArgumentError(f"tunables must map names to values, got {tunables!r}")
    known = {parameter.name: parameter for parameter in definition.tunables}
    for what, given, names in (
        ("attribute", attributes, [parameter.name for parameter in definition.attributes]),
        ("tunable", tunables or (), list(known)),
        ("variant", () if variant is None else (variant,), list(definition.variants)),
    ):
        for name in given:
            if name not in names:
                raise ArgumentError(unknown(what, name, names))
    overrides = {name: value for name, value in (tunables or {}).items() if value is not None}
    return Settings(
        {p.name: checked(p, attributes.get(p.name)) for p in definition.attributes},
        {name: checked(known[name], value) for name, value in overrides.items()},
        variant,
    )


def select(
    definition: Definition, settings: Settings, request: Request, device: DeviceInfo
) -> Selection:
    """Runs the op's `select` and checks the plan, if a variant gives one."""
    call = definition.call(definition, settings, request, device)
    selection = Selection(call)
    if plan := selection.plan:

        def present(ports: Iterable[Input | Output]) -> dict[str, Port]:
            return {t.name: t for port in ports for t in tensors_of(getattr(call, port.name))}

        plan.inputs = present(port for port in definition.inputs if not port.host)
        plan.outputs = present(definition.outputs)
        for name, values in request.host_values.items():
            if bounds := definition.input(name).range:
                low, high = _range(name, bounds, call)
                for value in (value for value in values if not low <= value < high):
                    raise ArgumentError(out_of_range(name, value, low, high))
        ranges: dict[str, tuple[float, float]] = {}
        checks: list[ValueCheck] = []
        for name, bound in plan.inputs.items():
            port = definition.input(name)
            span = port.range and _range(name, port.range, call)
            exempt = port.range_exempt(call) if port.range_exempt else None
            if span and exempt is None:
                ranges[name] = span
            if (port.range or port.narrowing) and bound.numel:
                dtype = request.held_as.get(name, request.inputs[name].dtype)
                checks += value_checks(port, name, dtype, span, exempt)
            if port.indexes and bound.numel:
                checks += index_checks(name, port.indexes(call))
        plan.ranges, plan.checks = ranges, checks
        if not definition.has_plain_ports:
            _note_views_and_counts(plan, definition, call)
        check_plan(plan, device.limits)
    return selection


def _note_views_and_counts(plan: Plan, definition: Definition, call: Any) -> None:
    outputs = [port for port in definition.outputs if port.name in plan.outputs]
    plan.views = {port.name: port.view for port in outputs if port.view}
    for name, source in plan.views.items():
        shape, given = plan.outputs[name].shape, plan.inputs[source]
        if math.prod(shape) != given.numel:
            wanted = f"cannot take the shape {list(shape)}"
            raise ArgumentError(f"{source} has {given.numel} elements, which {wanted}")
    plan.counts = counts = {}
    for port in outputs:
        if port.counted_axis and port.counted_by:
            rank = plan.outputs[port.name].rank
            axis = integer(
                f"the counted axis of {port.name}", port.counted_axis(call), -rank, rank - 1
            )
            counts[port.name] = Count(axis % rank, *port.counted_by)


def _range(name: str, bounds: Callable[[Any], Iterable[float]], call: Any) -> tuple[float, float]:
    try:
        low, high = map(number, bounds(call))
        if math.isnan(low) or math.isnan(high):
            raise ValueError("a bound is NaN")
    except EVALUATION_ERRORS as error:
        raise PlanError(f"cannot compute the range of {name}: {error}") from error
    return low, high


def make_plan(
    definition: Definition, settings: Settings, request: Request, device: DeviceInfo
) -> Plan:
    selection = select(definition, settings, request, device)
    if selection.plan is None:
        from .explanation import Explanation  # It reads source code, which only failure needs.

        raise NoVariantError(Explanation.of(selection).refusal())
    selection.plan.remake = partial(make_plan, definition, settings, request, device)
    return selection.plan
