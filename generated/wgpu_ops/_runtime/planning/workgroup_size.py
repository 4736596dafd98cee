"""Holds a shader's workgroup to the size that its dispatch counts on."""

import itertools
import math
from functools import lru_cache
from typing import NamedTuple

from .plan import Pass
from .wgsl import Position


class Mismatch(NamedTuple):
    message: str
    position: Position


def size_mismatch(step: Pass, wgsl: str) -> Mismatch | None:
    """A workgroup that is too small would silently leave part of the output unwritten.

    An invocation that takes several elements shows as a factor of the dispatch's `workgroupSize`.
    """
    factors = step.per_workgroup
    if not factors or not (stated := _stated(wgsl)) or stated[0] >= math.prod(factors):
        return None
    size, position = stated
    for count in range(1, len(factors)):
        if size in map(math.prod, itertools.combinations(factors, count)):
            return None
    return Mismatch(
        f"@workgroup_size is {size}, but the dispatch's workgroupSize is {math.prod(factors):g}. "
        'Make them equal, or if an invocation takes several elements, write "threads * elements"',
        position,
    )


@lru_cache(maxsize=512)
def _stated(wgsl: str) -> tuple[int, Position] | None:
    """None if the size is not understood."""
    from .wgsl_constants import Module  # It loads `ast`, which planning does not need.

    module = Module(wgsl)
    if (main := module.functions.get("main")) is None:
        return None
    if not (sizes := module.integers(", ".join(module.workgroup_size(main)))):
        return None
    start = module.code.rfind("workgroup_size", 0, main.parameters)
    line = wgsl.count("\n", 0, start) + 1
    return math.prod(sizes), Position(line, start - wgsl.rfind("\n", 0, start))
