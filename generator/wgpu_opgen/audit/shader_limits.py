"""Reads a shader's workgroup size and workgroup memory, to hold them against a device's limits.

What is not understood counts as the least it could be, so a limit reported as broken is broken.
"""

import math
import re
from collections.abc import Iterator

from ..runtime.language.device_info import Limits
from .wgsl_layout import Module, round_up

_WORKGROUP_SIZE = re.compile(r"@workgroup_size\s*(\([^@{]*?\))\s*(?:@|fn\b)")


def broken_limits(wgsl: str, limits: Limits) -> Iterator[str]:
    module = Module(wgsl)
    code = module.code
    for size in _WORKGROUP_SIZE.findall(code):
        sizes = module.integers(size)
        allowed = [getattr(limits, f"max_compute_workgroup_size_{axis}") for axis in "xyz"]
        for axis, threads, limit in zip("xyz", sizes, allowed, strict=False):
            if threads > limit:
                yield f"its workgroup has {threads} threads along {axis}, past the limit of {limit}"
        if (threads := math.prod(sizes)) > (limit := limits.max_compute_invocations_per_workgroup):
            yield f"its workgroup has {threads} threads, past the limit of {limit}"
    memory = sum(
        round_up(module.size_of(kind), 16)
        for name, kind, _ in module.workgroup_variables
        if len(re.findall(rf"\b{name}\b", code)) > 1
    )
    if memory > (limit := limits.max_compute_workgroup_storage_size):
        yield f"it takes {memory} bytes of workgroup memory, past the limit of {limit}"
