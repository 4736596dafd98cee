"""Makes a request from another, at random."""

import math
import random
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ..runtime.language.dtypes import DTYPES
from ..runtime.planning.definition import Parameter
from ..runtime.planning.spec import Shape
from ..runtime.planning.variadic import port_name
from .probe import USUAL_RANK, Probe
from .profiles import PROFILES
from .subject import Subject
from .tracing import Comparison

_COMMON_SIZES = (0, 1, 1, 2, 3, 4, 5, 7, 8, 12, 16, 33, 64, 128, 384, 768, 1021, 1024, 4096)
_LARGE_SIZES = (16384, 65535, 65536, 100_003, 2**20, 2**22)
_LARGE_TENSORS = (2**20, 2**22, 2**24, 2**25)


class Mutator:
    def __init__(self, subject: Subject, random: random.Random) -> None:
        self.subject = subject
        self.random = random
        self._mutations: dict[Callable[[Probe], Probe], int] = {
            self._resize: 8,
            self._one_size: 4,
            self._inflate: 2,
            self._rank: 2,
            self._shape: 2 if len(subject.stated) > 1 else 1,
            self._port: 3,
            self._dtype: 2,
            self._parameter: 4 if subject.parameters else 0,
            self._profile: 3,
        }

    def mutated(self, probe: Probe) -> Probe:
        (mutation,) = self.random.choices(list(self._mutations), list(self._mutations.values()))
        return mutation(probe)

    def at_threshold(self, probe: Probe, comparison: Comparison) -> Probe:
        """A guess at a request for which the two sides are equal, or differ by one."""
        _, moving, fixed, _ = comparison
        if self.random.random() < 0.25:
            moving, fixed = fixed, moving
        goal = fixed + self.random.choice((-1, 0, 0, 1))
        if not (moving > 2**-40 and 0 <= goal < 2**40 and probe.sizes):
            return self._resize(probe)
        for name, value in probe.values.items():
            if value == moving and self.random.random() < 0.5:
                return probe.with_value(name, round(goal))
        factors = [size for size in probe.sizes if size > 1 and moving % size == 0]
        old = self.random.choice(factors if factors and self.random.random() < 0.7 else probe.sizes)
        if self.random.random() < 0.4:
            # With the other factors at 1, any product can be reached, a prime too.
            for size in factors:
                if size != old and moving % (size * max(old, 1)) == 0:
                    probe, moving = probe.resized(size, 1), moving / size
        rounded = self.random.choice((math.floor, math.ceil))
        new = rounded(old * goal / moving)
        if self.random.random() < 0.3:
            # The side may count quads or workgroups, rounded up.
            step = self.random.choice((1, 4, max(1, round(old / moving))))
            new = round(old + step * (goal - moving))
        return self._changed_size(probe, old, max(0, new))

    def shapes_for(self, probe: Probe, name: str) -> list[Shape]:
        """Likely shapes for a port that the request lacks: parts of the others'."""
        shapes = [shape for k, shape in probe.shapes.items() if port_name(k) == port_name(name)]
        shapes = shapes * (name != port_name(name)) + [
            part
            for shape in probe.shapes.values()
            for part in (shape, shape[-1:], shape[:1], shape[1:2], shape[:-1], shape[1:])
        ]
        rank = self.subject.ranks.get(name)
        return list(dict.fromkeys(s for s in shapes if rank in (None, len(s)))) or [
            (1,) * (rank or 1)
        ]

    def with_port(self, probe: Probe, name: str, shape: Shape) -> Probe:
        port = self.subject.stated[name]
        alike = (d for k, d in probe.dtypes.items() if self._variable(k) == port.dtype)
        return probe.with_port(
            name, shape, next(alike, self.subject.definition.allowed_dtypes(port)[0])
        )

    def with_dtype(self, probe: Probe, variable: str, dtype: str) -> Probe:
        dtypes = {k: dtype if self._variable(k) == variable else d for k, d in probe.dtypes.items()}
        return replace(probe, dtypes=dtypes)

    def value_for(self, parameter: Parameter, probe: Probe) -> Any:
        choice = self.random.choice
        if parameter.values:
            return choice(parameter.values)
        rank = max(map(len, probe.shapes.values()), default=0)
        axis = self.random.randint(-rank, max(0, rank - 1))
        match choice(("int", "ints")) if parameter.kind == "any" else parameter.kind:
            case "bool":
                return choice((True, False))
            case "tensor":
                shape = choice(((), (1,), (1,), (0,), (3,), (2, 4), (5, 33)))
                values = (choice((0, 1)),) * math.prod(shape)
                return {"dtype": choice(list(DTYPES)), "shape": shape, "values": values}
            case "string" | "strings":
                return parameter.default  # Repair learns the others from what it is compared with.
            case "float" | "f32" if isinstance(parameter.default, float):
                return choice((0.0, 0.5, 1.0, 2 * parameter.default))
            case "ints" | "floats" if self.random.random() < 0.7:
                axes = sorted(self.random.sample(range(rank), self.random.randint(0, rank)))
                return tuple(axis - choice((0, 0, 0, rank)) for axis in axes)
            case "ints" | "floats":
                return (choice((1, 2, *probe.sizes)),) * self.random.randint(1, 4)
        return choice(
            (axis, axis, axis, self.random.randint(0, 12), self._size(), choice(probe.sizes or [1]))
        )

    def _variable(self, name: str) -> str | None:
        port = self.subject.stated.get(name)
        return port.dtype if port else None

    def _size(self) -> int:
        draw = self.random.random()
        if draw < 0.3:
            return round(2 ** self.random.uniform(0, 14)) * self.random.choice((1, 4))
        return self.random.choice(_LARGE_SIZES if draw < 0.45 else _COMMON_SIZES)

    def _changed_size(self, probe: Probe, old: int, new: int) -> Probe:
        """Equal sizes usually have to stay equal, but some are equal by chance."""
        draw = self.random.random()
        slots = [(name, axis) for name, axis, size in probe.slots() if size == old]
        if slots and draw < (0.8 if old == 1 else 0.15):
            name, axis = self.random.choice(slots)
            shape = probe.shapes[name]
            return probe.reshaped(shape, probe.with_size(name, axis, new).shapes[name])
        return probe.resized(old, new, multiples=draw > 0.7)

    def _resize(self, probe: Probe) -> Probe:
        old = self.random.choice(probe.sizes or [1])
        near = (old + 1, max(0, old - 1), old + 4, old * 2, old * 4, old // 2)
        new = self.random.choice(near) if self.random.random() < 0.4 else self._size()
        return self._changed_size(probe, old, new)

    def _one_size(self, probe: Probe) -> Probe:
        if not probe.sizes:
            return self._rank(probe)
        name, axis, _ = self.random.choice(list(probe.slots()))
        return probe.with_size(name, axis, self.random.choice((1, self._size(), self._size())))

    def _inflate(self, probe: Probe) -> Probe:
        old = self.random.choice(probe.sizes or [1])
        factor = self.random.choice(_LARGE_TENSORS) / max(1, probe.largest)
        return self._changed_size(probe, old, max(1, int(old * factor)))

    def _rank(self, probe: Probe) -> Probe:
        if not probe.shapes:
            return probe
        name, shape = self.random.choice(list(probe.shapes.items()))
        at = self.random.randint(0, len(shape))
        if at < len(shape) and (len(shape) >= USUAL_RANK or self.random.random() < 0.5):
            new = shape[:at] + shape[at + 1 :]
        else:
            new = (*shape[:at], self.random.choice((1, 2, 3, 5)), *shape[at:])[:USUAL_RANK]
        alone = self.random.random() < 0.3
        return probe.with_shape(name, new) if alone else probe.reshaped(shape, new)

    def _shape(self, probe: Probe) -> Probe:
        if not probe.shapes:
            return probe
        name = self.random.choice(list(probe.shapes))
        shape = probe.shapes[name]
        broadcast = [shape[1:], (1, *shape[1:])]
        options = broadcast if self.random.random() < 0.4 else self.shapes_for(probe, name)
        return probe.with_shape(name, self.random.choice(options))

    def _port(self, probe: Probe) -> Probe:
        stated = [name for name, port in self.subject.stated.items() if port.optional]
        if not (names := stated + self.subject.optional_outputs):
            return self._resize(probe)
        name = self.random.choice(names)
        if name in probe.shapes or name in probe.outputs:
            return probe.without(name)
        if name in stated:
            return self.with_port(probe, name, self.random.choice(self.shapes_for(probe, name)))
        return replace(probe, outputs=probe.outputs | {name})

    def _dtype(self, probe: Probe) -> Probe:
        if not (types := self.subject.definition.types):
            return self._resize(probe)
        variable = self.random.choice(list(types))
        return self.with_dtype(probe, variable, self.random.choice(types[variable]))

    def _parameter(self, probe: Probe) -> Probe:
        free = [p for p in self.subject.parameters.values() if len(p.values or "..") > 1]
        parameter = self.random.choice(free or list(self.subject.parameters.values()))
        reset = not parameter.required and self.random.random() < 0.15
        return probe.with_value(parameter.name, None if reset else self.value_for(parameter, probe))

    def _profile(self, probe: Probe) -> Probe:
        return probe.on(self.random.choice(list(PROFILES)))
