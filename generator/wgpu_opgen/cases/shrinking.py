"""Scales a benchmark case down, for an adapter that is small or slow."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from .case import TOLERANCES, Case, CaseTensor


def shrunk(case: Case, max_bytes: int, is_valid: Callable[[Case], bool]) -> Case:
    """Halves sizes, the largest first, until no tensor is over `max_bytes` or none can be halved.

    Equal sizes are taken to be one and the same, and so are halved together. A tensor whose
    values are listed keeps its shape.
    """
    while True:
        large = (t for t in case.tensors if t.nbytes > max_bytes and not _is_listed(t))
        sizes = {size for tensor in large for size in tensor.shape if size > 1}
        candidates = (_halved(case, size) for size in sorted(sizes, reverse=True))
        smaller = next(filter(is_valid, candidates), None)
        if smaller is None:
            return case
        case = smaller


def _is_listed(tensor: CaseTensor) -> bool:
    return (tensor.data or {}).get("kind") == "values"


def _halved(case: Case, size: int) -> Case:
    # A size keeps its remainder by four, which decides whether it is read in vectors.
    half = size // 8 * 4 + size % 4 if size >= 8 else size // 2

    def resized(tensors: Mapping[str, CaseTensor]) -> dict[str, CaseTensor]:
        return {name: _resized(tensor, size, half) for name, tensor in tensors.items()}

    return replace(
        case, inputs=resized(case.inputs), outputs=resized(case.outputs), stated_bytes=None
    )


def _resized(tensor: CaseTensor, old: int, new: int) -> CaseTensor:
    def resized(sizes: Iterable[Any]) -> list[Any]:
        return [new if size == old else size for size in sizes]

    shape = tensor.shape if _is_listed(tensor) else tuple(resized(tensor.shape))
    # Indices, lengths and shapes follow what they count.
    changes: dict[str, Any] = {}
    match tensor.data:
        case {"kind": "integers", "low": low, "high": high} if abs(high - old) <= 1:
            high = max(1, high - old + new)
            changes = {"low": min(low, high - 1), "high": high}
        case {"kind": "linearMod", "mod": mod} if mod == old:
            changes = {"mod": new}
        case {"kind": "linspace", "end": end} if tensor.dtype not in TOLERANCES and tensor.size:
            changes = {"end": end * math.prod(shape) // tensor.size}
        case {"kind": "values", "values": values} if tensor.dtype not in TOLERANCES:
            changes = {"values": resized(values)}
    data = tensor.data and {**tensor.data, **changes}
    return replace(tensor, shape=shape, data=data)


def unlimited(device_info: Any) -> Any:
    """The device as if its buffers could have any size, to plan a case before it is shrunk."""
    limits = replace(
        device_info.limits, max_buffer_size=2**40, max_storage_buffer_binding_size=2**40
    )
    return replace(device_info, limits=limits)
