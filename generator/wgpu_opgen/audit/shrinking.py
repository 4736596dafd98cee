"""Makes an example as small as it can be while it still shows the same thing."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

from .probe import Probe
from .profiles import PROFILES
from .subject import Subject

_EFFORT = 1500


def smallest(subject: Subject, probe: Probe, still_shows: Callable[[Probe], object]) -> Probe:
    """No one step makes the result simpler, though a quite different request may be."""
    seen = {probe.key}
    while True:
        for simpler in _simpler(subject, probe):
            if len(seen) > _EFFORT:
                return probe
            if simpler.key not in seen:
                seen.add(simpler.key)
                if still_shows(simpler):
                    probe = simpler
                    break
        else:
            return probe


def _simpler(subject: Subject, probe: Probe) -> Iterator[Probe]:
    profiles = list(PROFILES)
    for profile in profiles[: profiles.index(probe.profile)]:
        yield probe.on(profile)
        yield _with_limits(probe.on(profile), probe.limits)
    for limit in probe.limits:
        yield _with_limits(probe.on(probe.profile), (x for x in probe.limits if x != limit))
    yield from (probe.without(name) for name in (*sorted(probe.outputs), *probe.shapes))
    yield from (probe.with_value(name, None) for name in probe.values)
    for variable, dtypes in subject.definition.types.items():
        names = [
            k for k, port in subject.stated.items() if port.dtype == variable and k in probe.dtypes
        ]
        yield replace(probe, dtypes={**probe.dtypes, **dict.fromkeys(names, dtypes[0])})
    for shape in dict.fromkeys(probe.shapes.values()):
        for axis in range(len(shape)):
            fewer = probe.reshaped(shape, shape[:axis] + shape[axis + 1 :])
            yield fewer
            values = {k: _without_axis(v, axis, len(shape)) for k, v in probe.values.items()}
            yield replace(fewer, values=values)
            if axis:
                merged = (*shape[: axis - 1], shape[axis - 1] * shape[axis], *shape[axis + 1 :])
                yield probe.reshaped(shape, merged)
                yield replace(probe.reshaped(shape, merged), values=values)
    for name, value in probe.values.items():
        if isinstance(value, tuple):
            yield from (
                probe.with_value(name, value[:i] + value[i + 1 :]) for i in range(len(value))
            )
        elif type(value) is int:
            yield from (
                probe.with_value(name, smaller) for smaller in [0] * (value > 0) + _below(value)
            )
        elif type(value) is float and math.isfinite(value):
            yield from (probe.with_value(name, rounder) for rounder in _rounder(value))
    for size in reversed(probe.sizes):
        # An empty tensor is a special case, so 1 counts as simpler than 0.
        for smaller in _below(size) if size else [1]:
            yield probe.resized(size, smaller)
            yield probe.resized(size, smaller, multiples=True)
    for name, axis, size in probe.slots():
        shape = probe.shapes[name]
        for smaller in _below(size):
            yield probe.reshaped(shape, probe.with_size(name, axis, smaller).shapes[name])


def _with_limits(probe: Probe, limits: Iterable[tuple[str, int]]) -> Probe:
    for name, value in limits:
        probe = probe.with_limit(name, value)
    return probe


def _rounder(number: float) -> list[float]:
    """Numbers close by that are shorter to write."""
    nearby = (
        float(f"{number * scale:.{n}g}")
        for n in range(1, 8)
        for scale in (1, 1 + 10**-n * 5, 1 - 10**-n * 5)
    )
    return [near for near in nearby if len(repr(near)) < len(repr(number))]


def _without_axis(value: Any, axis: int, rank: int) -> Any:
    """An attribute that may name axes, once one of them is gone."""
    if isinstance(value, tuple):
        return tuple(_without_axis(v, axis, rank) for v in value if v not in (axis, axis - rank))
    if type(value) is int and -rank <= value < rank:
        return value % rank - (value % rank > axis)
    return value


def _below(size: int) -> list[int]:
    """The smallest first. Steps of a power of two keep a size's alignment."""
    steps = (size - 2**bit for bit in reversed(range(size.bit_length())))
    return [smaller for smaller in dict.fromkeys((1, 2, 3, 4, *steps)) if 0 < smaller < size]
