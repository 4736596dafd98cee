"""Host data as people have it, and its conversion to and from the GPU's layout.

numpy is never imported. Its arrays are converted by their own methods.
"""

import array
import math
import mmap
import struct
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any

from ..dtypes import DTYPES
from ..errors import ArgumentError, Error
from ..spec import Shape, TensorSpec

BOUNDS = {
    "int32": (-(2**31), 2**31),
    "int16": (-(2**15), 2**15),
    "int8": (-(2**7), 2**7),
    "uint32": (0, 2**32),
    "uint8": (0, 2**8),
    "int64": (-(2**63), 2**63),
    "bool": (0, 2),
}
"""The half-open range of each integer dtype."""

ON_GPU = {"int16": "int32", "int8": "int32", "uint8": "uint32", "bool": "uint32"}
_DEFAULTS = {"float": "float32", "int": "int32", "uint": "int32", "bool": "bool"}
_BUFFER_KINDS = {"efd": "float", "bhilqn": "int", "BHILQN": "uint", "?": "bool"}
_ARRAY_KINDS = {"f": "float", "i": "int", "u": "uint", "b": "bool"}
_NESTING = (list, tuple, range)
_WANTED = "a Tensor, an array, a buffer or a list of numbers"
_MAX_RANK = 64
_FLOAT16_OVERFLOW = 65520.0


class HostArray:
    """Elements on the host, in row-major order. `name` is what errors call them."""

    def __init__(self, name: str, shape: Shape, kind: str, bits: int, values: Any) -> None:
        self.name = name
        self.shape = shape
        self.kind = kind
        self.values = values
        """A flat sequence of Python numbers, or in a subclass an array."""
        own = "bool" if kind == "bool" and bits else f"{kind}{bits}"
        self.dtype = own if own in DTYPES and own != "int64" else None
        """None for Python numbers and for the 64-bit types, which take their dtype from use."""

    @property
    def default_dtype(self) -> str:
        return self.dtype or _DEFAULTS[self.kind]

    def check_range(self, low: float, high: float, meaning: str = "") -> None:
        if 0 in self.shape:
            return
        for value in self._extremes():
            if not low <= value < high:
                allowed = f"from {low:.0f} to {int(high) - 1}" if low < high else "absent"
                raise ArgumentError(
                    f"{self.name} holds {value}, but {meaning}values must be {allowed}"
                )

    def fits(self, dtype: str) -> bool:
        """Whether every value is in the range of that integer dtype."""
        low, high = BOUNDS[dtype]
        if dtype == self.dtype or 0 in self.shape:
            return True
        return all(low <= value < high for value in self._extremes())

    def encode(self, dtype: str) -> memoryview:
        """The bytes of a GPU tensor of that dtype. They are not copied if they can serve as is."""
        if 0 in self.shape:
            return memoryview(b"")
        if dtype in BOUNDS and dtype != self.dtype:
            if self.kind == "float" and not self._is_whole():
                raise ArgumentError(f"{self.name} must hold whole numbers to become {dtype}")
            self.check_range(*BOUNDS[dtype], f"{dtype} ")
        return self._converted(ON_GPU.get(dtype, dtype)).cast("B")

    def _extremes(self) -> tuple[float, float]:
        return min(self.values), max(self.values)

    def _is_whole(self) -> bool:
        return all(value % 1 == 0 for value in self.values)

    def _converted(self, dtype: str) -> memoryview:
        code, values = DTYPES[dtype].host_format, self.values
        if self.kind == "float" and dtype in BOUNDS:
            values = map(int, values)
        try:
            return _halves(values) if code == "e" else memoryview(array.array(code, values))
        except OverflowError:
            raise ArgumentError(f"{self.name} holds an integer too large for {dtype}") from None


class _Array(HostArray):
    """A numpy array, of any strides and byte order."""

    def _extremes(self) -> tuple[float, float]:
        return self.values.min().item(), self.values.max().item()

    def _is_whole(self) -> bool:
        return bool((self.values == self.values.round()).all())

    def _converted(self, dtype: str) -> memoryview:
        # Rounding to 0 or to infinity is the rule here, whatever `numpy.seterr` was told.
        with sys.modules["numpy"].errstate(all="ignore"):
            values = self.values.astype(dtype, order="C", copy=False)
        return memoryview(values.reshape(-1).view("B"))


class _Buffer(HostArray):
    """Contiguous bytes, whose elements are looked at only if they must be."""

    def __init__(self, name: str, shape: Shape, code: str, itemsize: int, data: memoryview) -> None:
        order, letter = code[:-1], code[-1:]
        kind = next((kind for codes, kind in _BUFFER_KINDS.items() if letter in codes), None)
        if kind is None or order not in ("", "@", "=", "<", ">", "!"):
            raise ArgumentError(f"{name} must hold real numbers, got a buffer of format {code!r}")
        if kind.endswith("int"):
            letter = {1: "b", 2: "h", 4: "i", 8: "q"}[itemsize]
            letter = letter.upper() if kind == "uint" else letter
        if order in (">", "!") and itemsize > 1:
            swapped = array.array({2: "H", 4: "I", 8: "Q"}[itemsize])
            swapped.frombytes(data)
            swapped.byteswap()
            data = memoryview(swapped).cast("B")
        super().__init__(name, shape, kind, 8 * itemsize, _Elements(data, letter))
        self._data = data
        self._letter = letter

    def _converted(self, dtype: str) -> memoryview:
        if self._letter == DTYPES[dtype].host_format:
            return self._data
        if self._letter == "B" and dtype in ("int32", "uint32"):
            words = bytearray(4 * len(self._data))
            words[::4] = self._data
            return memoryview(words)
        return super()._converted(dtype)


class _Elements:
    """The numbers in a buffer, for as many iterations as are needed."""

    def __init__(self, data: memoryview, letter: str) -> None:
        self._data, self._letter = data, letter

    def __iter__(self) -> Any:
        return iter(_numbers(self._data, self._letter))


def host_array(name: str, data: object) -> HostArray:
    """Takes numbers, nested sequences, anything with `__array__`, and any buffer."""
    if isinstance(data, type):
        raise ArgumentError(f"{name} must be {_WANTED}, got the class {data.__name__}")
    if hasattr(data, "__array__"):
        with _reading(name):
            values = _as_numpy(data)
        kind = _ARRAY_KINDS.get(values.dtype.kind)
        if kind is None:
            raise ArgumentError(f"{name} must hold real numbers, got an array of {values.dtype}")
        return _Array(name, values.shape, kind, 8 * values.itemsize, values)
    if isinstance(data, (*_NESTING, int, float)):
        return _nested(name, data)
    with _reading(name):
        try:
            view = memoryview(data)  # type: ignore[arg-type]
        except TypeError:
            raise ArgumentError(f"{name} must be {_WANTED}, got {type(data).__name__}") from None
    return _Buffer(name, view.shape or (), view.format, view.itemsize, _flat(view))


def is_raw(data: object) -> bool:
    """Whether `data` is bytes with no element type of its own."""
    if isinstance(data, memoryview):
        with _reading("data"):
            return data.format == "B" and is_raw(data.obj)
    return isinstance(data, bytes | bytearray | mmap.mmap)


def raw_array(name: str, data: Any, dtype: str, *, big_endian: bool = False) -> HostArray:
    """Reads bytes as elements of `dtype`."""
    with _reading(name):
        view, code = _flat(memoryview(data)), DTYPES[dtype].host_format
    count, rest = divmod(len(view), struct.calcsize(code))
    if rest:
        raise ArgumentError(f"{name} has {len(view)} bytes, which is no whole number of {dtype}")
    return _Buffer(name, (count,), ">" * big_endian + code, struct.calcsize(code), view)


def narrowed(data: bytearray, dtype: str) -> memoryview:
    """The host's bytes for the GPU's bytes of a tensor."""
    if dtype not in ON_GPU:
        return memoryview(data)
    if dtype == "int16":
        return memoryview(array.array("h", data)[::2]).cast("B")
    return memoryview(data[::4])


def nested_list(data: memoryview, spec: TensorSpec) -> Any:
    items: list[Any] = list(_numbers(data, DTYPES[spec.dtype].host_format))
    for axis in reversed(range(len(spec.shape))):
        size, count = spec.shape[axis], math.prod(spec.shape[:axis])
        items = [items[index * size : (index + 1) * size] for index in range(count)]
    return items[0]


@contextmanager
def _reading(name: str) -> Iterator[None]:
    """Names the argument when its own library cannot give its elements."""
    try:
        yield
    except Error:
        raise
    except (TypeError, ValueError, RuntimeError) as error:
        raise ArgumentError(f"{name} cannot be read: {error}") from error


def _as_numpy(data: Any) -> Any:
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(data, torch.Tensor):
        return (data.float() if data.dtype == torch.bfloat16 else data).numpy(force=True)
    return data.__array__()


def _nested(name: str, data: object) -> HostArray:
    shape: list[int] = []
    level: list[Any] = [data]
    while len(shape) <= _MAX_RANK:
        types = set(map(type, level))
        if any(hasattr(each, "tolist") for each in types):
            with _reading(name):
                level = [item.tolist() if hasattr(item, "tolist") else item for item in level]
            types = set(map(type, level))
        nesting = [issubclass(each, _NESTING) for each in types]
        if not any(nesting):
            return HostArray(name, tuple(shape), _kind_of(name, types), 0, level)
        if not all(nesting) or len(set(map(len, level))) > 1:
            raise ArgumentError(
                f"{name} is ragged: its items at depth {len(shape)} differ in length"
            )
        shape.append(len(level[0]))
        level = list(chain.from_iterable(level))
    raise ArgumentError(f"{name} is nested more than {_MAX_RANK} deep")


def _kind_of(name: str, types: set[type]) -> str:
    for each in types:
        if not issubclass(each, int | float):
            raise ArgumentError(f"{name} must hold real numbers, got {each.__name__}")
    if types == {bool}:
        return "bool"
    return "int" if types and all(issubclass(each, int) for each in types) else "float"


def _flat(view: memoryview) -> memoryview:
    return view.cast("B") if view.c_contiguous and view.nbytes else memoryview(view.tobytes())


def _numbers(data: memoryview, code: Any) -> Sequence[Any]:
    # memoryview knows float16 only from Python 3.12 on.
    return struct.unpack(f"{len(data) // 2}e", data) if code == "e" else data.cast(code)


def _halves(values: Any) -> memoryview:
    """Rounds as the other conversions do: `struct` alone refuses what rounds to infinity."""
    rounded = [v * math.inf if abs(v) >= _FLOAT16_OVERFLOW else v for v in values]
    return memoryview(struct.pack(f"{len(rounded)}e", *rounded))
