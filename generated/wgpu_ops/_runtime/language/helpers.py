"""The helpers that manifests and templates may call.

NaN and the infinities pass through those that return `int`. An undefined number counts as NaN.
Planning a new size calls them by the hundred, so the common ones begin with a path for integers.
"""

import builtins
import itertools
import math
import struct
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, cast

from .device_info import DeviceInfo, camel_case
from .dtypes import BOUNDS, DTYPES, DType
from .values import (
    NAN,
    NULL,
    EvaluationError,
    Number,
    T,
    are_integers,
    at,
    div,
    identical,
    integer,
    is_whole,
    plain,
    power,
    to_list,
    to_number,
    truthy,
)

MAX_LIST_LENGTH = 2**17


def ceil(value: float) -> int:
    """The least whole number that is not below `value`."""
    value = to_number(value)
    return math.ceil(value) if math.isfinite(value) else cast(int, value)


def floor(value: float) -> int:
    """The greatest whole number that is not above `value`."""
    value = to_number(value)
    return math.floor(value) if math.isfinite(value) else cast(int, value)


def pow(base: float, exponent: float) -> float:
    """`base` to the power of `exponent`."""
    return plain(power(to_number(base), to_number(exponent)))


def _extreme(choose: Callable[[list[float]], float], values: Iterable[float]) -> Any:
    numbers = [to_number(value) for value in values]
    return NAN if any(map(math.isnan, numbers)) else plain(choose(numbers))


def min(first: Number, *others: Number) -> Number:
    """The least argument, or NaN if any is NaN."""
    if type(first) is int:
        least = first
        for other in others:
            if type(other) is not int:
                break
            if other < least:
                least = other
        else:
            return least
    return cast(Number, _extreme(builtins.min, (first, *others)))


def max(first: Number, *others: Number) -> Number:
    """The greatest argument, or NaN if any is NaN."""
    if type(first) is int:
        most = first
        for other in others:
            if type(other) is not int:
                break
            if other > most:
                most = other
        else:
            return most
    return cast(Number, _extreme(builtins.max, (first, *others)))


def ceil_div(dividend: float, divisor: float) -> int:
    """The quotient, rounded up."""
    if type(dividend) is int and type(divisor) is int and divisor:
        return math.ceil(dividend / divisor)
    return ceil(div(to_number(dividend), to_number(divisor)))


def log2ceil(value: float) -> int:
    """The exponent of `pow2ceil(value)`."""
    if to_number(value) <= 1:
        return 0
    whole = ceil(value)
    return (whole - 1).bit_length() if math.isfinite(whole) else whole


def pow2ceil(value: float) -> int:
    """The smallest power of two that is at least `value`, and at least 1."""
    if type(value) in (int, float) and 0 < value < math.inf:
        return 1 << (math.ceil(value) - 1).bit_length()
    exponent = log2ceil(value)
    return 1 << exponent if math.isfinite(exponent) else exponent


def numel(shape: Sequence[Number]) -> Number:
    """The product of the sizes, and 1 of none."""
    if are_integers(shape):
        return math.prod(shape)
    return cast(Number, plain(math.prod(map(to_number, to_list(shape)))))


def _wrap(axis: float, rank: float) -> float:
    rank = to_number(rank)
    return to_number(axis) % rank if rank else NAN


def _position(shape: Sequence[object], axis: float) -> int:
    """The wrapped axis. Rank 0 has none, and slicing at 0 leaves it empty."""
    if type(shape) is tuple and type(axis) is int and shape:
        return axis % len(shape)
    return int(_wrap(axis, len(shape))) if to_list(shape) else 0


def dim(shape: Sequence[T], axis: float) -> T:
    """The size at `axis`. An axis out of range wraps around."""
    if type(shape) is tuple and type(axis) is int and shape:
        size: T = shape[axis % len(shape)]
        return size
    return at(shape, _wrap(axis, len(shape))) if to_list(shape) else cast(T, NULL)


def outer(shape: Sequence[Number], axis: float) -> Number:
    """The product of the sizes before `axis`."""
    return numel(shape[: _position(shape, axis)])


def inner(shape: Sequence[Number], axis: float) -> Number:
    """The product of the sizes after `axis`."""
    return numel(shape[_position(shape, axis) + 1 :])


def rows(shape: Sequence[Number], axis: float) -> Number:
    """The product of all sizes but the one at `axis`."""
    return outer(shape, axis) * inner(shape, axis)


def _clamped(count: float, length: int) -> int:
    if type(count) is int and 0 <= count <= length:
        return count
    count = to_number(count)
    return int(builtins.min(count, length)) if count > 0 else 0


def prefix(shape: Sequence[T], count: float) -> tuple[T, ...]:
    """The first `count` entries."""
    return to_list(shape)[: _clamped(count, len(shape))]


def suffix(shape: Sequence[T], start: float) -> tuple[T, ...]:
    """The entries from index `start` on."""
    return to_list(shape)[_clamped(start, len(shape)) :]


def fill(value: T, count: float) -> tuple[T, ...]:
    """A list that has `value` `count` times."""
    return (value,) * integer("a length", count, 0, MAX_LIST_LENGTH)


def shape_outline(shape: Sequence[Number]) -> tuple[Number, ...]:
    """With 2 for every larger size: all that a shader for any sizes needs to know of a shape."""
    return tuple([min(size, 2) for size in to_list(shape)])


def _checked_axis(axis: float, rank: int) -> int:
    if not (is_whole(axis) and -rank <= axis < rank):
        raise EvaluationError(f"axis {axis!r} is out of range for rank {rank}")
    return int(axis) % rank


def move_axis(shape: Sequence[T], source: float, target: float) -> tuple[T, ...]:
    """With the entry at `source` moved to `target`. An axis out of range is an error."""
    moved = list(to_list(shape))
    moved.insert(_checked_axis(target, len(shape)), moved.pop(_checked_axis(source, len(shape))))
    return tuple(moved)


def permute_shape(shape: Sequence[T], permutation: Sequence[float]) -> tuple[T, ...]:
    """Entry i is `shape[permutation[i]]`. Anything but a permutation is an error."""
    axes = [_checked_axis(axis, len(to_list(shape))) for axis in to_list(permutation)]
    if sorted(axes) != list(range(len(shape))):
        raise EvaluationError(f"{list(permutation)} is not a permutation of {len(shape)} axes")
    return tuple(shape[axis] for axis in axes)


def reversed_axes(rank: float) -> tuple[int, ...]:
    """The axes from `rank` - 1 down to 0."""
    return tuple(reversed(range(integer("a rank", rank, 0, MAX_LIST_LENGTH))))


def _aligned(left: Sequence[Any], right: Sequence[Any]) -> Iterable[tuple[Any, Any]]:
    return itertools.zip_longest(to_list(left)[::-1], to_list(right)[::-1], fillvalue=1)


def broadcast_shape(left: Sequence[Number], right: Sequence[Number]) -> tuple[Number, ...]:
    """What two shapes broadcast to, as in numpy. It is an error if they do not."""
    if any(a != b and a != 1 and b != 1 for a, b in _aligned(left, right)):
        raise EvaluationError(f"shapes {list(left)} and {list(right)} do not broadcast")
    return tuple(b if a == 1 else a for a, b in _aligned(left, right))[::-1]


def broadcast_shapes(shapes: Sequence[Any]) -> tuple[int, ...]:
    """What all the shapes broadcast to. It is an error if they do not."""
    result: tuple[int, ...] = ()
    for shape in to_list(shapes):
        result = broadcast_shape(result, checked_shape(shape))
    return result


def sizes_at(shapes: Sequence[Any], axis: float) -> tuple[int, ...]:
    """The size of each shape at `axis`, which it must have."""
    return tuple(
        shape[_checked_axis(axis, len(shape))] for shape in map(checked_shape, to_list(shapes))
    )


def concat_shape(shapes: Sequence[Any], axis: float) -> tuple[int, ...]:
    """The shape of tensors that are joined along `axis`, and alike in their other sizes."""
    first = checked_shape(at(to_list(shapes), 0))
    position = _checked_axis(axis, len(first))
    before, after = first[:position], first[position + 1 :]
    for shape in map(checked_shape, shapes):
        if len(shape) != len(first) or shape != (*before, shape[position], *after):
            raise EvaluationError(
                f"shapes {list(first)} and {list(shape)} cannot be joined along axis {position}"
            )
    return (*before, sum(sizes_at(shapes, axis)), *after)


def split_shapes(
    shape: Sequence[float], axis: float, sizes: Sequence[float]
) -> tuple[tuple[int, ...], ...]:
    """The shapes of the parts of a tensor that have these sizes along `axis`."""
    whole, parts = checked_shape(shape), checked_shape(sizes)
    position = _checked_axis(axis, len(whole))
    if sum(parts) != whole[position]:
        raise EvaluationError(f"sizes {list(parts)} do not add up to {whole[position]}")
    return tuple((*whole[:position], size, *whole[position + 1 :]) for size in parts)


def checked_shape(shape: object) -> tuple[int, ...]:
    sizes = to_list(shape)
    if are_integers(sizes) and builtins.min(sizes, default=0) >= 0:
        return sizes
    if not all(is_whole(size) and size >= 0 for size in sizes):
        raise EvaluationError(f"the shape {list(sizes)} is not made of non-negative integers")
    return tuple(map(int, sizes))


def matmul_shape(left: Sequence[Number], right: Sequence[Number]) -> tuple[Number, ...]:
    """The shape of numpy's `matmul`. It is an error if the two do not fit."""
    a, b = to_list(left), to_list(right)
    if not a or not b or a[-1] != b[-2:][0]:
        raise EvaluationError(f"shapes {list(a)} and {list(b)} cannot be multiplied")
    return broadcast_shape(a[:-2], b[:-2]) + a[-2:-1] + b[1:][-1:]


def broadcastable(shape: Sequence[object], target: Sequence[object]) -> bool:
    """Whether `shape` expands to `target`."""
    if type(shape) is tuple is type(target) and shape == target[len(target) - len(shape) :]:
        return True
    return all(a in (1, b) for a, b in _aligned(shape, target)) and len(shape) <= len(target)


def same_shape(left: Sequence[object], right: Sequence[object]) -> bool:
    """Whether two lists have the same entries."""
    return len(to_list(left)) == len(to_list(right)) and all(map(identical, left, right))


def has_axis(axes: Sequence[float], axis: float, rank: float) -> bool:
    """Whether `axes` names `axis`, counted from either end of `rank` axes."""
    return any(_wrap(entry, rank) == _wrap(axis, rank) for entry in to_list(axes))


def axis_value(
    values: Sequence[T], axes: Sequence[float], axis: float, rank: float, default: T
) -> T:
    """The value at the position where `axes` first names `axis`."""
    for position, entry in enumerate(to_list(axes)):
        if _wrap(entry, rank) == _wrap(axis, rank):
            return at(values, position)
    return default


def is_unique_int_list(entries: object, low: object, high: object, modulus: object = 0) -> bool:
    """Whether `entries` are integers in [low, high), distinct modulo `modulus` if it is not 0."""
    if not isinstance(entries, tuple) or not all(map(is_whole, (*entries, low, high, modulus))):
        return False
    distinct = {entry % modulus if modulus else entry for entry in entries}
    return len(distinct) == len(entries) and all(low <= entry < high for entry in entries)


def index_of(entries: Sequence[object], value: object) -> int:
    """The position of the first entry that equals `value`, or -1."""
    return next((at for at, entry in enumerate(to_list(entries)) if identical(entry, value)), -1)


def has(owner: object, key: object) -> bool:
    """Whether `owner` is an object with the member `key`."""
    return isinstance(owner, dict) and isinstance(key, str) and key in owner


def dtype_bytes(dtype: object) -> int:
    """The bytes of an element as a port that is not packed shows it."""
    for known in DTYPES.values():
        if dtype in (known.name, known.wgsl):
            return known.gpu_bytes
    raise EvaluationError(f"{dtype!r} is not a dtype")


def dtype_bits(dtype: object) -> int:
    """The bits of an element as a tensor holds it, and so as a packed port shows it."""
    return _named_dtype(dtype).bits


def words_of(values: Sequence[float], dtype: object) -> tuple[int, ...]:
    """The u32 words in which a tensor of that dtype holds these values."""
    known, entries = _named_dtype(dtype), to_list(values)
    size = ceil_div(len(entries) * known.bits, 32)
    if known.name in BOUNDS:
        digits = (format(int(entry) % 2**known.bits, f"0{known.bits}b") for entry in entries[::-1])
        data = int("".join(digits) or "0", 2).to_bytes(4 * size, "little")
    else:
        data = struct.pack(f"<{len(entries)}{known.host_format}", *entries).ljust(4 * size, b"\0")
    return struct.unpack(f"<{size}I", data)


def onnx_dtype_code(dtype: object) -> int:
    """ONNX's number for the dtype."""
    return _named_dtype(dtype).onnx_code


def _named_dtype(dtype: object) -> DType:
    if not isinstance(dtype, str) or dtype not in DTYPES:
        raise EvaluationError(f"{dtype!r} is not a dtype")
    return DTYPES[dtype]


def pick(cases: Sequence[tuple[object, T]], default: T) -> T:
    """The value of the first case whose condition holds."""
    for case in to_list(cases):
        if truthy(at(to_list(case), 0)):
            return cast(T, at(case, 1))
    return default


def f16_ok(device: DeviceInfo, dtype: object) -> bool:
    """False only for float16 on a device without it."""
    return dtype not in ("f16", "float16") or "shader-f16" in device.features


def has_subgroup_matrix(device: DeviceInfo, patterns: Sequence[Mapping[str, object]]) -> bool:
    """`requires.subgroupMatrixConfigs`, which an adapter that reports no list passes."""
    offered = device.adapter_info.subgroup_matrix_configs
    return offered is None or any(
        pattern.items() <= config.items() for pattern in patterns for config in offered
    )


def reported(facts: object) -> dict[str, Any]:
    """The whole of `device.limits` or `device.adapterInfo`, under the format's names."""
    return {camel_case(name): value for name, value in vars(facts).items() if value is not None}
