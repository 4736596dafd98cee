"""The buffers that a plan names: the call's tensors, and scratch memory between passes."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from ..language.dtypes import DTYPES
from ..language.values import integer
from .spec import Shape, TensorSpec

_Element = TypeVar("_Element", bound=float, covariant=True)


def padded(nbytes: int) -> int:
    """WebGPU copies and binds whole words."""
    return (nbytes + 3) // 4 * 4


class Port:
    """An input or output of one call.

    On an absent port, `shape`, `rank`, `numel` and `dtype` are None, the format's "undefined".
    They are typed as if present because guards test `present` first or expect to fail.
    """

    shape: Shape
    rank: int
    numel: int
    dtype: str
    """The dtype on the GPU: `spec.dtype`, unless the port declares a storage type."""

    def __init__(
        self, name: str, spec: TensorSpec | None, storage: str | None = None, packed: bool = False
    ) -> None:
        self.name = name
        self.spec = spec
        self.packed = packed and spec is not None and DTYPES[spec.dtype].packed_bits > 0
        """Whether shaders see several elements in each word."""
        self.present = spec is not None
        facts: tuple[Any, ...] = (None,) * 4
        if spec is not None:
            facts = (spec.shape, len(spec.shape), math.prod(spec.shape), storage or spec.dtype)
        self.shape, self.rank, self.numel, self.dtype = facts

    @property
    def nbytes(self) -> int:
        """The size of the data as shaders see it, before padding."""
        dtype = DTYPES[self.dtype]
        return dtype.nbytes(self.numel) if self.packed else self.numel * dtype.gpu_bytes

    @property
    def widened(self) -> bool:
        """Whether each call converts between the tensor's packed elements and a word for each."""
        return not self.packed and DTYPES[self.dtype].packed_bits > 0

    def __repr__(self) -> str:
        return f"Port({self.name!r}, {self.spec})"


class HostPort(Port, Generic[_Element]):
    """An input whose elements decide the plan."""

    values: tuple[_Element, ...]


class Ports:
    """A variadic input or output. Its facts are None if it is absent, as those of a `Port` are."""

    shapes: tuple[Shape, ...]
    ranks: tuple[int, ...]
    dtype: str

    def __init__(self, name: str, items: Iterable[Port]) -> None:
        self.name = name
        self.items = tuple(items)
        self.present = bool(self.items)
        facts: tuple[Any, ...] = (None,) * 3
        if self.items:
            shapes = tuple(item.shape for item in self.items)
            facts = (shapes, tuple(map(len, shapes)), self.items[0].dtype)
        self.shapes, self.ranks, self.dtype = facts

    def __repr__(self) -> str:
        return f"Ports({self.name!r}, {list(self.items)})"


def between(ports: Ports, start: float, end: float) -> Ports:
    """The tensors from `start` up to `end`, or up to the last if there are fewer."""
    first, last = (integer(f"an item of {ports.name}", at, 0, 2**32) for at in (start, end))
    return Ports(ports.name, ports.items[first:last])


def tensors_of(port: Port | Ports) -> tuple[Port, ...]:
    """Those that are present."""
    return port.items if isinstance(port, Ports) else (port,) * port.present


@dataclass(frozen=True)
class Scratch:
    """An intermediate, which lives for one call."""

    name: str
    dtype: str
    shape: tuple[float, ...]
    zeroed: bool = False

    @property
    def nbytes(self) -> int:
        return int(math.prod(self.shape)) * DTYPES[self.dtype].gpu_bytes
