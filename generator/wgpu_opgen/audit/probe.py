"""A request to try, as plain data that any version of an op can be given."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ..runtime.language.device_info import DeviceInfo
from ..runtime.planning.spec import Shape
from .profiles import PLAIN, PROFILES, device_of, moved_limits
from .variadic_inputs import without_gaps

MAX_RANK = 128
USUAL_RANK = 8
"""A request has more axes only where a comparison calls for them."""
MAX_ELEMENTS = 2**30
_LARGEST_MULTIPLE = 4


@dataclass(frozen=True)
class Probe:
    shapes: Mapping[str, Shape]
    """Of the inputs, and of the outputs whose shape the caller gives."""
    dtypes: Mapping[str, str]
    """Of the same ports."""
    outputs: frozenset[str] = frozenset()
    """The optional outputs that are asked for, other than those in `shapes`."""
    values: Mapping[str, Any] = field(default_factory=dict)
    """Attributes and arguments. One that is absent has its default."""
    profile: str = PLAIN
    limits: tuple[tuple[str, int], ...] = ()
    """Those of the device that differ from the profile's."""

    @property
    def device(self) -> DeviceInfo:
        return device_of(self.profile, self.limits)

    @property
    def device_name(self) -> str:
        return ", ".join([self.profile, *(f"{name}={value}" for name, value in self.limits)])

    @property
    def key(self) -> int:
        tensors = frozenset(self.shapes.items()), frozenset(self.dtypes.items())
        values = repr(sorted(self.values.items()))
        return hash((tensors, self.outputs, self.profile, self.limits, values))

    @property
    def sizes(self) -> list[int]:
        return sorted({size for shape in self.shapes.values() for size in shape})

    @property
    def largest(self) -> int:
        """The most elements in a tensor."""
        return max(map(math.prod, self.shapes.values()), default=1)

    def slots(self) -> Iterator[tuple[str, int, int]]:
        """Each port, axis and size."""
        for name, shape in self.shapes.items():
            yield from ((name, axis, size) for axis, size in enumerate(shape))

    def with_shape(self, name: str, shape: Shape) -> "Probe":
        return replace(self, shapes={**self.shapes, name: shape})

    def with_size(self, name: str, axis: int, size: int) -> "Probe":
        shape = self.shapes[name]
        return self.with_shape(name, (*shape[:axis], size, *shape[axis + 1 :]))

    def with_value(self, name: str, value: Any) -> "Probe":
        others = {key: kept for key, kept in self.values.items() if key != name}
        return replace(self, values=others if value is None else others | {name: value})

    def with_limit(self, name: str, value: int) -> "Probe":
        limits = {**dict(self.limits), **moved_limits(self.device.limits, name, value)}
        usual = vars(PROFILES[self.profile].limits).items()
        return replace(self, limits=tuple(sorted(limits.items() - usual)))

    def on(self, profile: str) -> "Probe":
        return replace(self, profile=profile, limits=())

    def with_port(self, name: str, shape: Shape, dtype: str) -> "Probe":
        """A variadic port's new tensor comes after the others, whatever number `name` has."""
        shapes, dtypes = {**self.shapes, name: shape}, {**self.dtypes, name: dtype}
        return replace(self, shapes=without_gaps(shapes), dtypes=without_gaps(dtypes))

    def without(self, *names: str) -> "Probe":
        return replace(
            self,
            shapes=without_gaps({k: v for k, v in self.shapes.items() if k not in names}),
            dtypes=without_gaps({k: v for k, v in self.dtypes.items() if k not in names}),
            outputs=self.outputs.difference(names),
        )

    def resized(self, old: int, new: int, multiples: bool = False) -> "Probe":
        """Changes a size wherever it occurs, which keeps the ports in agreement.

        With `multiples`, a size such as `3 * old` follows it.
        """

        def changed(size: int) -> int:
            if multiples and old > 1 and size % old == 0 and size // old <= _LARGEST_MULTIPLE:
                return size // old * new
            return new if size == old else size

        shapes = {name: tuple(map(changed, shape)) for name, shape in self.shapes.items()}
        return replace(self, shapes=shapes)

    def reshaped(self, old: Shape, new: Shape) -> "Probe":
        """Changes a shape wherever it occurs."""
        return replace(self, shapes={k: new if s == old else s for k, s in self.shapes.items()})

    def __str__(self) -> str:
        parts = [f"{name}: {self.dtypes[name]}{list(shape)}" for name, shape in self.shapes.items()]
        parts += [f"{k}={list(v) if isinstance(v, tuple) else v!r}" for k, v in self.values.items()]
        parts += [f"outputs={sorted(self.outputs)}"] if self.outputs else []
        return ", ".join(parts) + ("" if self.device_name == PLAIN else f", on {self.device_name}")

    def to_json(self) -> dict[str, Any]:
        return {
            "tensors": {k: {"dtype": self.dtypes[k], "shape": s} for k, s in self.shapes.items()},
            "outputs": sorted(self.outputs),
            "values": dict(self.values),
            "device": self.profile,
            "limits": dict(self.limits),
        }


def with_rank(shape: Shape, rank: int) -> Shape:
    return ((1,) * rank + shape)[len(shape) :]


def with_length(items: tuple[Any, ...], length: int) -> tuple[Any, ...]:
    return (items + (items[-1:] or (1,)) * length)[:length]
