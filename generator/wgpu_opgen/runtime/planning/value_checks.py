"""What the GPU must verify of a call's tensors, since the host never sees their values."""

import math
from collections.abc import Iterator, Sequence

from ..language.dtypes import BOUNDS
from .definition import Input
from .plan import ValueCheck


def index_checks(name: str, sizes: Sequence[int]) -> list[ValueCheck]:
    """For tuples of indices into axes of those sizes. A negative index counts from the end."""
    return [ValueCheck(name, -size, size, "", at, len(sizes)) for at, size in enumerate(sizes)]


def value_checks(
    port: Input, name: str, dtype: str, span: tuple[float, float] | None, exempt: int | None
) -> Iterator[ValueCheck]:
    """For a tensor of `dtype` at a port with that range. Nothing is checked that must hold."""
    least, end = BOUNDS.get(dtype, (0, 0))
    if span and port.range_check == "device":
        low, high = (math.ceil(min(max(bound, least), end)) for bound in span)
        if exempt is not None and least <= exempt < end and not low <= exempt < high:
            yield ValueCheck(name, low, high, exempt=exempt)
        elif (low, high) != (least, end):
            yield ValueCheck(name, low, high)
            least, end = low, high
    if port.storage and port.narrowing == "checked":
        low, high = BOUNDS[port.storage]
        if least < low or high < end:
            yield ValueCheck(name, low, high, f"{port.storage} ")
