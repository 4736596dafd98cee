"""Shares buffers between pieces of memory that are never needed at the same time.

Buffers are shared whole. Offsets into one arena would pack tighter, but WebGPU refuses a dispatch
that binds one buffer both read-only and writable.
"""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple


class Lifetime(NamedTuple):
    first: int
    last: int
    """Both are steps that need the memory."""
    nbytes: int


def place(lifetimes: Sequence[Lifetime]) -> tuple[list[int], list[int]]:
    """The number of each lifetime's buffer, and the size of each buffer.

    The largest goes first, so that no buffer has to grow, and each takes the smallest that is free.
    """
    homes = [0] * len(lifetimes)
    sizes: list[int] = []
    tenants: list[list[Lifetime]] = []
    """For each buffer, in order of time."""
    for index, lifetime in sorted(enumerate(lifetimes), key=lambda e: (-e[1].nbytes, e[1].first)):
        for home in reversed(range(len(sizes))):
            if (gap := _gap(tenants[home], lifetime)) is not None:
                break
        else:
            home, gap = len(sizes), 0
            sizes.append(lifetime.nbytes)
            tenants.append([])
        tenants[home].insert(gap, lifetime)
        homes[index] = home
    return homes, sizes


def _gap(tenants: Sequence[Lifetime], lifetime: Lifetime) -> int | None:
    """Where it goes among the tenants, unless it overlaps one."""
    at = bisect_left(tenants, lifetime)
    if at > 0 and tenants[at - 1].last >= lifetime.first:
        return None
    return None if at < len(tenants) and tenants[at].first <= lifetime.last else at
