"""numpy's basic indexing, as a range along each axis and a shape for the result."""

import operator
from typing import Any, NamedTuple

from ..language.errors import ArgumentError
from ..planning.spec import Shape


class OutOfRange(ArgumentError, IndexError):
    """Also Python's own error for such an index."""


class Selection(NamedTuple):
    ranges: dict[int, range]
    """By axis, for those that are not taken whole."""
    shape: Shape


def select(shape: Shape, index: object) -> Selection:
    entries = list(index) if isinstance(index, tuple) else [index]
    ellipses = [at for at, entry in enumerate(entries) if entry is ...]
    indexed = sum(entry is not None for entry in entries) - len(ellipses)
    if len(ellipses) > 1:
        raise OutOfRange("an index may have one ellipsis")
    if indexed > len(shape):
        raise OutOfRange(f"a tensor of rank {len(shape)} cannot take {indexed} indices")
    gap = ellipses[0] if ellipses else len(entries)
    entries[gap : gap + 1] = [slice(None)] * (len(shape) - indexed)

    axes, ranges, sizes = iter(enumerate(shape)), {}, []
    for entry in entries:
        if entry is None:
            sizes.append(1)
            continue
        axis, size = next(axes)
        taken = _taken(entry, axis, size)
        if isinstance(entry, slice):
            sizes.append(len(taken))
        if taken != range(size):
            ranges[axis] = taken
    return Selection(ranges, tuple(sizes))


def _taken(entry: Any, axis: int, size: int) -> range:
    try:
        if isinstance(entry, slice):
            return range(size)[entry]
        if isinstance(entry, bool):
            raise TypeError  # To numpy it is a mask, and no position.
        position = range(size)[operator.index(entry)]
    except IndexError:
        raise OutOfRange(f"index {entry} is out of range for axis {axis} of size {size}") from None
    except (TypeError, ValueError):
        raise ArgumentError(
            f"an index holds integers, slices with a step other than 0, None and ..., got {entry!r}"
        ) from None
    return range(position, position + 1)
