"""The format's helper functions, and its table of dtypes."""

import math
from functools import reduce
from itertools import zip_longest

import numpy as np

from . import values
from .values import UNDEFINED, EvaluationError, is_whole, strictly_equal, to_number, truthy

# name: (WGSL scalar, bytes on the GPU, ONNX code)
DTYPES = {
    "float32": ("f32", 4, 1),
    "float16": ("f16", 2, 10),
    "int32": ("i32", 4, 6),
    "int16": ("i32", 4, 5),
    "int8": ("i32", 4, 3),
    "uint32": ("u32", 4, 12),
    "uint8": ("u32", 4, 2),
    "int4": ("i32", 4, 22),
    "uint4": ("u32", 4, 21),
    "bool": ("u32", 4, 9),
    "int64": ("vec2<u32>", 8, 7),
}


def _list(value):
    if not isinstance(value, list | tuple):
        raise EvaluationError(f"expected a list, got {value!r}")
    return list(value)


def _wrap(axis, rank):
    rank = to_number(rank)
    return values.remainder(values.remainder(to_number(axis), rank) + rank, rank)


def _sizes_where(keep):
    def product(shape, axis):
        wrapped = _wrap(axis, len(_list(shape)))
        return numel([size for index, size in enumerate(shape) if keep(index, wrapped)])

    return product


def _extreme(choose, identity):
    def extreme(*arguments):
        numbers = [to_number(argument) for argument in arguments]
        return math.nan if any(map(math.isnan, numbers)) else choose(numbers, default=identity)

    return extreme


def _count(value, limit):
    number = to_number(value)
    return int(min(number, limit)) if number > 0 else 0


def _axis(axis, rank):
    if not is_whole(axis) or not -rank <= axis < rank:
        raise EvaluationError(f"axis {axis!r} is out of range for rank {rank}")
    return int(axis) % rank


def log2ceil(x):
    x = to_number(x)
    if x <= 1:
        return 0
    return (math.ceil(x) - 1).bit_length() if math.isfinite(x) else x


def numel(shape):
    return math.prod(map(to_number, _list(shape)))


def dim(shape, axis):
    if not _list(shape):
        return None
    wrapped = _wrap(axis, len(shape))
    return shape[int(wrapped)] if is_whole(wrapped) else UNDEFINED


def fill(value, count):
    if not is_whole(count) or count < 0:
        raise EvaluationError(f"cannot make {count!r} copies")
    return [value] * int(count)


def move_axis(shape, source, target):
    moved = _list(shape)
    moved.insert(_axis(target, len(shape)), moved.pop(_axis(source, len(shape))))
    return moved


def permute_shape(shape, permutation):
    axes = [_axis(axis, len(_list(shape))) for axis in _list(permutation)]
    if sorted(axes) != list(range(len(_list(shape)))):
        raise EvaluationError(f"{permutation} is not a permutation of {shape}'s axes")
    return [shape[axis] for axis in axes]


def broadcast_shape(a, b):
    pairs = list(zip_longest(_list(a)[::-1], _list(b)[::-1], fillvalue=1))[::-1]
    if any(x != y and 1 not in (x, y) for x, y in pairs):
        raise EvaluationError(f"{a} and {b} do not broadcast")
    return [y if x == 1 else x for x, y in pairs]


def sizes_at(shapes, axis):
    return [shape[_axis(axis, len(_list(shape)))] for shape in _list(shapes)]


def _with_size(shape, axis, size):
    return [size if i == _axis(axis, len(shape)) else old for i, old in enumerate(shape)]


def concat_shape(shapes, axis):
    total = sum(sizes_at(shapes, axis))
    joined = {tuple(_with_size(shape, axis, total)) for shape in shapes}
    if len(joined) != 1:
        raise EvaluationError(f"{shapes} cannot be joined")
    return list(joined.pop())


def split_shapes(shape, axis, sizes):
    are_sizes = all(is_whole(size) and size >= 0 for size in _list(sizes))
    if not are_sizes or [sum(sizes)] != sizes_at([shape], axis):
        raise EvaluationError(f"{shape} cannot be split into {sizes}")
    return [_with_size(shape, axis, size) for size in sizes]


def matmul_shape(a, b):
    a, b = _list(a), _list(b)
    if not a or not b or a[-1] != b[-2:][0]:
        raise EvaluationError(f"{a} and {b} cannot be multiplied")
    return broadcast_shape(a[:-2], b[:-2]) + a[-2:-1] + b[1:][-1:]


def broadcastable(a, b):
    pairs = zip(_list(a)[::-1], _list(b)[::-1], strict=False)
    return len(a) <= len(b) and all(x in (1, y) for x, y in pairs)


def same_shape(a, b):
    return len(_list(a)) == len(_list(b)) and all(map(strictly_equal, a, b))


def _positions(axes, axis, rank):
    return [i for i, entry in enumerate(_list(axes)) if _wrap(entry, rank) == _wrap(axis, rank)]


def axis_value(entries, axes, axis, rank, default=UNDEFINED):
    for position in _positions(axes, axis, rank):
        return entries[position] if position < len(_list(entries)) else UNDEFINED
    return default


def is_unique_int_list(items, low, high, modulus=0):
    if not isinstance(items, list | tuple) or not all(map(is_whole, (*items, low, high, modulus))):
        return False
    distinct = {item % modulus if modulus else item for item in items}
    return len(distinct) == len(items) and all(low <= item < high for item in items)


def dtype_bytes(dtype):
    for name, (scalar, size, _) in DTYPES.items():
        if dtype in (name, scalar):
            return size
    raise EvaluationError(f"{dtype!r} is not a dtype")


def onnx_dtype_code(dtype):
    if not isinstance(dtype, str) or dtype not in DTYPES:
        raise EvaluationError(f"{dtype!r} is not a dtype")
    return DTYPES[dtype][2]


def dtype_bits(dtype):
    onnx_dtype_code(dtype)
    if dtype == "bool":
        return 8
    return int(dtype[-1]) if dtype.endswith(("int8", "int4")) else 8 * DTYPES[dtype][1]


def words_of(numbers, dtype):
    if dtype.endswith("int4"):
        nibbles = [int(number) % 16 for number in _list(numbers)]
        return [
            sum(nibble << 4 * i for i, nibble in enumerate(nibbles[start : start + 8]))
            for start in range(0, len(nibbles), 8)
        ]
    with np.errstate(over="ignore"):
        data = np.array(_list(numbers), dtype)
    data = (data.astype("int32") if dtype == "int16" else data).tobytes()
    return np.frombuffer(data + bytes(-len(data) % 4), np.uint32).tolist()


def pick(cases, default=UNDEFINED):
    return next((value for test, value in map(_list, _list(cases)) if truthy(test)), default)


def helpers(features=()):
    """The helpers by name, on a device with `features`."""
    return {
        "ceil": lambda x: values.ceil(to_number(x)),
        "floor": lambda x: values.floor(to_number(x)),
        "pow": lambda a, b: values.power(to_number(a), to_number(b)),
        "min": _extreme(min, math.inf),
        "max": _extreme(max, -math.inf),
        "ceilDiv": lambda a, b: values.ceil(values.divide(to_number(a), to_number(b))),
        "pow2ceil": lambda x: values.power(2.0, float(log2ceil(x))),
        "log2ceil": log2ceil,
        "numel": numel,
        "dim": dim,
        "rows": _sizes_where(lambda index, axis: index != axis),
        "outer": _sizes_where(lambda index, axis: index < axis),
        "inner": _sizes_where(lambda index, axis: index > axis),
        "prefix": lambda shape, count: _list(shape)[: _count(count, len(shape))],
        "suffix": lambda shape, start: _list(shape)[_count(start, len(shape)) :],
        "fill": fill,
        "moveAxis": move_axis,
        "permuteShape": permute_shape,
        "shapeOutline": lambda shape: [_extreme(min, math.inf)(size, 2) for size in _list(shape)],
        "reversedAxes": lambda rank: list(range(_count(rank, math.inf)))[::-1],
        "broadcastShape": broadcast_shape,
        "broadcastShapes": lambda shapes: reduce(broadcast_shape, _list(shapes), []),
        "sizesAt": sizes_at,
        "concatShape": concat_shape,
        "splitShapes": split_shapes,
        "matmulShape": matmul_shape,
        "broadcastable": broadcastable,
        "sameShape": same_shape,
        "hasAxis": lambda axes, axis, rank: bool(_positions(axes, axis, rank)),
        "axisValue": axis_value,
        "isUniqueIntList": is_unique_int_list,
        "has": lambda mapping, key: isinstance(mapping, dict) and key in mapping,
        "dtypeBytes": dtype_bytes,
        "dtypeBits": dtype_bits,
        "onnxDtypeCode": onnx_dtype_code,
        "wordsOf": words_of,
        "pick": pick,
        "range": lambda *bounds: list(range(*map(values.plain, bounds))),
        "zip": lambda *lists: list(zip(*map(_list, lists), strict=True)),
        "enumerate": lambda items: list(enumerate(_list(items))),
        "all": lambda items: all(map(truthy, _list(items))),
        "any": lambda items: any(map(truthy, _list(items))),
        "sum": lambda items: sum(_list(items)),
        "abs": abs,
        "indexOf": lambda items, item: _list(items).index(item) if item in items else -1,
        "f16Ok": lambda dtype: dtype not in ("f16", "float16") or "shader-f16" in features,
    }
