"""Reads a shader's workgroup size and workgroup memory, to hold them against a device's limits.

What is not understood counts as the least it could be, so a limit reported as broken is broken.
"""

import math
import re
from collections.abc import Iterator
from functools import lru_cache

from ..runtime.language.device_info import Limits
from .wgsl_layout import Module, round_up

_WORKGROUP_SIZE = re.compile(r"@workgroup_size\s*(\([^@{]*?\))\s*(?:@|fn\b)")


def broken_limits(wgsl: str, limits: Limits) -> Iterator[str]:
    workgroups, memory = _demands(wgsl)
    for sizes in workgroups:
        allowed = [getattr(limits, f"max_compute_workgroup_size_{axis}") for axis in "xyz"]
        for axis, threads, limit in zip("xyz", sizes, allowed, strict=False):
            if threads > limit:
                yield f"its workgroup has {threads} threads along {axis}, past the limit of {limit}"
        if (threads := math.prod(sizes)) > (limit := limits.max_compute_invocations_per_workgroup):
            yield f"its workgroup has {threads} threads, past the limit of {limit}"
    if memory > (limit := limits.max_compute_workgroup_storage_size):
        yield f"it takes {memory} bytes of workgroup memory, past the limit of {limit}"


@lru_cache(maxsize=256)
def _demands(wgsl: str) -> tuple[list[list[int]], int]:
    """The size of each entry point's workgroup, and the bytes of workgroup memory."""
    module = Module(wgsl)
    code = module.code
    memory = sum(
        round_up(module.size_of(kind), 16)
        for name, kind, _ in module.workgroup_variables
        if len(re.findall(rf"{name}\b(?<!\w{name})", code)) > 1
    )
    return list(map(module.integers, _WORKGROUP_SIZE.findall(code))), memory
