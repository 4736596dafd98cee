"""The numbers in a request, each of which can be turned alone."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from ..runtime.language.values import is_number
from ..runtime.planning.definition import Parameter
from ..runtime.planning.spec import Shape
from .probe import MAX_ELEMENTS, MAX_RANK, Probe, with_length, with_rank
from .profiles import LIMIT_RANGES
from .subject import Subject
from .tracing import Comparison


@dataclass(frozen=True)
class Knob:
    name: str
    value: float
    turned: Callable[[Any], Probe]
    """The request with another value."""
    low: float = -(2**53)
    high: float = 2**53
    is_whole: bool = True

    def nearest(self, value: float) -> float:
        """Rounding a fraction drops the error of the arithmetic that led to it."""
        value = min(max(value, self.low), self.high)
        return round(value) if self.is_whole else float(f"{value:.12g}")

    def after(self, value: float, direction: float) -> float:
        """The next value that way, or `value` at the end of the range."""
        end = self.high if direction > 0 else self.low
        if self.is_whole:
            return self.nearest(value + math.copysign(1, direction))
        return math.nextafter(value, end)


def knobs(subject: Subject, probe: Probe, aim: Comparison, alignment: int) -> Iterator[Knob]:
    """A size that is a multiple of `alignment` stays one."""
    for shape in dict.fromkeys(probe.shapes.values()):
        yield Knob("rank", len(shape), partial(_with_rank, probe, shape), 0, MAX_RANK)
        for axis, size in enumerate(shape):
            unit = math.gcd(size, alignment)
            turned = partial(_with_size, probe, shape, axis, unit)
            most = MAX_ELEMENTS * max(size, 1) // max(probe.largest, 1) // unit
            yield Knob("size", size // unit, turned, 0, most)
    for parameter in subject.parameters.values():
        if parameter.values is None:
            yield from _of_parameter(probe, parameter, aim)
    for name in subject.limits_read:
        value = getattr(probe.device.limits, name)
        yield Knob(name, value, partial(probe.with_limit, name), *LIMIT_RANGES[name])


def _of_parameter(probe: Probe, parameter: Parameter, aim: Comparison) -> Iterator[Knob]:
    name, value = parameter.name, probe.values.get(parameter.name, parameter.default)

    def of_number(number: Any, turned: Callable[[Any], Probe]) -> Iterator[Knob]:
        if is_number(number) and math.isfinite(number):
            is_whole = parameter.kind not in ("float", "floats", "f32")
            if parameter.kind == "any":
                # Only a fraction that it has, or is compared with, shows that it takes fractions.
                evidence = aim[1:3] if number in aim[1:3] else [number]
                is_whole = all(operand % 1 == 0 for operand in evidence)
            yield Knob(name, number, turned, is_whole=is_whole)

    def with_item(index: int, item: float) -> Probe:
        return probe.with_value(name, (*value[:index], item, *value[index + 1 :]))

    yield from of_number(value, partial(probe.with_value, name))
    if isinstance(value, tuple):
        yield Knob(
            name, len(value), lambda n: probe.with_value(name, with_length(value, n)), 0, MAX_RANK
        )
        for index, item in enumerate(value):
            yield from of_number(item, partial(with_item, index))


def _with_rank(probe: Probe, shape: Shape, rank: int) -> Probe:
    return probe.reshaped(shape, with_rank(shape, rank))


def _with_size(probe: Probe, shape: Shape, axis: int, unit: int, units: int) -> Probe:
    size = shape[axis]
    if size > 1 and shape.count(size) == 1:
        return probe.resized(size, units * unit)  # The other ports follow.
    return probe.reshaped(shape, (*shape[:axis], units * unit, *shape[axis + 1 :]))
