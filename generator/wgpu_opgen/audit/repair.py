"""Turns a request that a guard refuses into ones that might satisfy it."""

from collections.abc import Iterator
from typing import Any, TypeGuard

from ..runtime.language.values import is_whole
from ..runtime.planning.spec import Shape
from .probe import USUAL_RANK, Probe, with_length, with_rank
from .subject import Subject
from .tracing import Comparison, sites


def _is_shape(value: object) -> TypeGuard[Shape]:
    return isinstance(value, tuple) and all(type(size) is int and size >= 0 for size in value)


def repairs(subject: Subject, probe: Probe, failed: Comparison) -> Iterator[Probe]:
    """Wherever the request has one of the operands, it tries the other in its place."""
    site, left, right, _ = failed
    for old, new in ((left, right), (right, left)):
        if _is_shape(old) and _is_shape(new):
            yield from (
                probe.with_shape(k, new) for k, shape in probe.shapes.items() if shape == old
            )
            for old_size, new_size in zip(old[::-1], new[::-1], strict=False):
                yield from _with_size(probe, old_size, new_size)
        elif is_whole(old) and is_whole(new):
            old, new = int(old), int(new)
            beyond = [new + 1, new - 1] if old == new or sites[site].is_ordering else []
            for value in [new, *beyond]:
                yield from _with_number(subject, probe, old, value)
                yield from _with_parameter(subject, probe, old, value)
            if new == 0 and old > 0:
                yield from _without_remainder(subject, probe)
        elif isinstance(new, str | tuple):
            yield from _with_parameter(subject, probe, old, new)


def _with_size(probe: Probe, old: int, new: int) -> Iterator[Probe]:
    if old != new:
        yield from (probe.with_size(k, axis, new) for k, axis, size in probe.slots() if size == old)


def _with_number(subject: Subject, probe: Probe, old: int, new: int) -> Iterator[Probe]:
    """`old` may be a size, a rank, or a product of sizes."""
    if new < 0 or new == old:
        return
    yield from _with_size(probe, old, new)
    for name, shape in probe.shapes.items():
        if len(shape) == old and new <= 2 * USUAL_RANK:
            yield probe.with_shape(name, with_rank(shape, new))
            yield probe.reshaped(shape, with_rank(shape, new))
    for name, axis, size in probe.slots():
        if old and size != old and size * new % old == 0:
            yield probe.with_size(name, axis, size * new // old)


def _with_parameter(subject: Subject, probe: Probe, old: Any, new: Any) -> Iterator[Probe]:
    for name, parameter in subject.parameters.items():
        value = probe.values.get(name, parameter.default)
        if value == old:
            yield probe.with_value(name, new)
        elif isinstance(value, tuple) and type(new) is int:
            if old in value:
                yield probe.with_value(name, tuple(new if item == old else item for item in value))
            if len(value) == old and 0 <= new <= 2 * USUAL_RANK:
                yield probe.with_value(name, with_length(value, new))


def _without_remainder(subject: Subject, probe: Probe) -> Iterator[Probe]:
    """What is compared with zero is often a remainder, by a small number or an attribute."""
    divisors = {name: v for name, v in probe.values.items() if type(v) is int and v > 1}
    yield from (probe.with_value(name, 1) for name in divisors)
    for factor in (*divisors.values(), 2, 3, 4):
        yield from (probe.resized(size, size * factor, multiples=True) for size in probe.sizes)
        yield from (probe.with_size(k, axis, size * factor) for k, axis, size in probe.slots())
