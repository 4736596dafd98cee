"""A tensor's shape and dtype, without its data."""

import math
import operator
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, SupportsIndex

from ..language.dtypes import DTYPES
from ..language.errors import ArgumentError
from ..language.values import are_integers

Shape = tuple[int, ...]


def plain_name(dtype: object) -> str:
    """Takes "float16", `numpy.float16`, `numpy.dtype("float16")` and `torch.float16`."""
    name = str(getattr(dtype, "__name__", None) or getattr(dtype, "name", None) or dtype)
    return name.removeprefix("torch.")


def dtype_name(dtype: object) -> str:
    if type(dtype) is str and dtype in DTYPES:
        return dtype
    if dtype is int or dtype is float:
        return "int64" if dtype is int else "float32"
    if (name := plain_name(dtype)) not in DTYPES:
        raise ArgumentError(f"dtype must be one of {', '.join(DTYPES)}, got {name!r}")
    return name


def whole_number(value: Any) -> int:
    """Like `operator.index`, but 4.0 is 4."""
    return int(value) if isinstance(value, float) and value.is_integer() else operator.index(value)


def whole_sizes(shape: Iterable[SupportsIndex | float]) -> Shape:
    try:
        return tuple(map(whole_number, shape))
    except TypeError:
        raise ArgumentError(f"shape must be a sequence of integers, got {shape!r}") from None


def reshaped(old: Shape, new: Any) -> Shape:
    """`new` with its -1 filled in, if it has as many elements as `old`."""
    sizes = whole_sizes(new if isinstance(new, Iterable) else [new])
    count, known = math.prod(old), math.prod(size for size in sizes if size != -1)
    filled = sizes
    if sizes.count(-1) == 1 and known > 0:
        filled = tuple(count // known if size == -1 else size for size in sizes)
    if min(filled, default=0) < 0 or math.prod(filled) != count:
        raise ArgumentError(f"{count} elements cannot take the shape {list(sizes)}")
    return filled


@dataclass(frozen=True, init=False)
class TensorSpec:
    """Stands in for a tensor where only its shape and dtype matter, as in `plan`."""

    shape: Shape
    dtype: str

    def __init__(self, shape: Iterable[SupportsIndex | float], dtype: object = "float32") -> None:
        sizes: Any = shape if are_integers(shape) else whole_sizes(shape)
        if sizes and min(sizes) < 0:
            raise ArgumentError(f"shape must have no negative size, got {sizes}")
        object.__setattr__(self, "shape", sizes)
        object.__setattr__(self, "dtype", dtype_name(dtype))

    @property
    def nbytes(self) -> int:
        """The size of such a tensor on the GPU."""
        return DTYPES[self.dtype].nbytes(math.prod(self.shape))

    def __str__(self) -> str:
        return f"{self.dtype}{list(self.shape)}"
