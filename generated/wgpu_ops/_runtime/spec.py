"""A tensor's shape and dtype, without its data."""

import operator
from collections.abc import Iterable
from dataclasses import dataclass
from typing import SupportsIndex

from .dtypes import DTYPES
from .errors import ArgumentError

Shape = tuple[int, ...]


@dataclass(frozen=True, init=False)
class TensorSpec:
    """Stands in for a tensor where only its shape and dtype matter, as in `plan`."""

    shape: Shape
    dtype: str

    def __init__(self, shape: Iterable[SupportsIndex], dtype: str = "float32") -> None:
        try:
            sizes = tuple(map(operator.index, shape))
        except TypeError:
            raise ArgumentError(f"shape must be a sequence of integers, got {shape!r}") from None
        if any(size < 0 for size in sizes):
            raise ArgumentError(f"shape must have no negative size, got {sizes}")
        if not isinstance(dtype, str) or dtype not in DTYPES:
            raise ArgumentError(f"dtype must be one of {', '.join(DTYPES)}, got {dtype!r}")
        object.__setattr__(self, "shape", sizes)
        object.__setattr__(self, "dtype", dtype)

    def __str__(self) -> str:
        return f"{self.dtype}{list(self.shape)}"
