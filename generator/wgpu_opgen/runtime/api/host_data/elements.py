"""Elements on the host, and their conversion to and from the GPU's layout.

numpy is never imported. Its arrays are converted by their own methods.
"""

import array
import math
import struct
import sys
from collections.abc import Hashable, Sequence
from itertools import islice
from typing import Any

from ...language.dtypes import BOUNDS, DTYPES
from ...language.errors import ArgumentError
from ...language.wording import out_of_range
from ...planning.buffers import padded
from ...planning.spec import Shape, TensorSpec
from . import nibbles

DLPACK_CPU = 1
NARROW = ("int16", "int8", "int4", "uint8", "uint4", "bool")
ON_GPU = {"int16": "int32", "bool": "uint8"}
"""The dtypes that a tensor holds as another."""
_DEFAULTS = {"float": "float32", "int": "int32", "uint": "int32", "bool": "bool"}
_BUFFER_KINDS = {"efd": "float", "bhilqn": "int", "BHILQN": "uint", "?": "bool"}
_OVERFLOWS = {"float16": 2**16 - 2**4, "float32": 2**128 - 2**103}
"""The least magnitude that rounds to infinity."""
_PACKED_AT_ONCE = 2**20


class HostArray:
    """Elements on the host, in row-major order. `name` is what errors call them."""

    source: object = None
    """The caller's object, which may change later."""

    def __init__(self, name: str, shape: Shape, kind: str, bits: int, values: Any) -> None:
        self.name = name
        self.shape = shape
        self.kind = kind
        self.bits = bits
        """0 for Python numbers."""
        self.is_int64 = (kind, bits) == ("int", 64)
        self.values = values
        """Python numbers to iterate over, or in a subclass an array."""
        own = "bool" if kind == "bool" and bits else f"{kind}{bits}"
        self.dtype = own if own in DTYPES and own != "int64" else None
        """None for Python numbers and for the 64-bit types, which take their dtype from use."""

    @property
    def default_dtype(self) -> str:
        return self.dtype or _DEFAULTS[self.kind]

    def check_range(self, low: float, high: float, meaning: str = "") -> None:
        if 0 in self.shape:
            return
        for value in self.extremes():
            if not low <= value < high:
                raise ArgumentError(out_of_range(self.name, value, low, high, meaning))

    def column(self, position: int, width: int) -> "HostArray":
        """The elements at that position of a last axis of that width."""
        values = self._every(position, width)
        return HostArray(f"{self.name}[..., {position}]", (len(values),), self.kind, 0, values)

    def without(self, value: int) -> "HostArray":
        """Each of the other values, once."""
        others = list(set(self._every(0, 1)) - {value})
        return HostArray(self.name, (len(others),), self.kind, 0, others)

    def fits(self, dtype: str) -> bool:
        """Whether every value is in the range of that integer dtype."""
        low, high = BOUNDS[dtype]
        if dtype == self.dtype or 0 in self.shape:
            return True
        return all(low <= value < high for value in self.extremes())

    def overflows(self, dtype: str) -> bool:
        """Whether that float dtype would round a finite value to infinity."""
        return self._too_large_for(dtype) is not None

    def encode(self, dtype: str) -> memoryview:
        """The bytes of a GPU tensor of that dtype. They are not copied if they can serve as is."""
        if 0 in self.shape:
            return memoryview(b"")
        if dtype in BOUNDS and dtype != self.dtype:
            if self.kind == "float" and not self._is_whole():
                raise ArgumentError(f"{self.name} must hold whole numbers to become {dtype}")
            self.check_range(*BOUNDS[dtype], f"{dtype} ")
        try:
            data = self._converted(ON_GPU.get(dtype, DTYPES[dtype].host_name)).cast("B")
        except (OverflowError, FloatingPointError, struct.error):
            value = self._too_large_for(dtype)
            shown = "an integer" if isinstance(value, int) and abs(value) >= 2**64 else value
            raise ArgumentError(
                f"{self.name} holds {shown}, which is too large for {dtype}"
            ) from None
        data = nibbles.packed(data) if dtype in nibbles.DTYPES else data
        return _whole_words(data) if DTYPES[dtype].packed_bits else data

    def equals(self, halves: memoryview) -> bool:
        """Whether these float16 elements, made by `encode`, have lost nothing."""
        pairs = zip(self.values, _unpacked(halves, "e"), strict=True)
        return all(value == half or half != half for value, half in pairs)

    def content(self) -> Hashable:
        """Equal for as long as the elements are."""
        # As bytes, because NaN differs from itself and -0.0 does not differ from 0.0.
        floats = self.kind == "float"
        return array.array("d", self.values).tobytes() if floats else tuple(self.values)

    def extremes(self) -> tuple[float, float]:
        return min(self.values), max(self.values)

    def _too_large_for(self, dtype: str) -> float | None:
        return next((v for v in self._numbers() if _OVERFLOWS[dtype] <= abs(v) < math.inf), None)

    def _numbers(self) -> Any:
        return self.values

    def _every(self, start: int, step: int) -> Any:
        return list(islice(self.values, start, None, step))

    def _is_whole(self) -> bool:
        return all(value % 1 == 0 for value in self.values)

    def _converted(self, dtype: str) -> memoryview:
        code, values = DTYPES[dtype].host_format, iter(self.values)
        if dtype in BOUNDS:
            whole = map(int, values) if self.kind == "float" else values
            return memoryview(array.array(code, whole))
        # Unlike `array`, `struct` refuses what would round to infinity.
        count, parts = math.prod(self.shape), []
        for start in range(0, count, _PACKED_AT_ONCE):
            size = min(_PACKED_AT_ONCE, count - start)
            part = values if size == count else islice(values, size)
            parts.append(struct.Struct(f"={size}{code}").pack(*part))
        return memoryview(b"".join(parts))


class NumpyArray(HostArray):
    """Of any strides and byte order."""

    def equals(self, halves: memoryview) -> bool:
        rounded = sys.modules["numpy"].frombuffer(halves, "float16").reshape(self.shape)
        return bool(((self.values == rounded) | (rounded != rounded)).all())

    def content(self) -> Hashable:
        return self.values.dtype, self.values.tobytes()

    def extremes(self) -> tuple[float, float]:
        return self.values.min().item(), self.values.max().item()

    def _numbers(self) -> Any:
        return (value.item() for value in self.values.flat)

    def _every(self, start: int, step: int) -> Any:
        return self.values.flat[start::step].tolist()

    def _is_whole(self) -> bool:
        return bool((self.values == self.values.round()).all())

    def _converted(self, dtype: str) -> memoryview:
        values = self.values
        if values.dtype != dtype or not values.flags.c_contiguous:
            # Whatever `numpy.seterr` was told.
            with sys.modules["numpy"].errstate(all="ignore", over="raise"):
                values = values.astype(dtype, order="C", copy=False)
        return memoryview(values.reshape(-1).view("B"))


class BufferArray(HostArray):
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

    def content(self) -> Hashable:
        return self._letter, self._data.tobytes()

    def _converted(self, dtype: str) -> memoryview:
        if self._letter == DTYPES[dtype].host_format:
            return self._data
        if self._letter == "B" and dtype in ("int32", "uint32"):
            words = bytearray(4 * len(self._data))
            words[::4] = self._data
            return memoryview(words)
        return super()._converted(dtype)


class NibbleArray(HostArray):
    """4-bit integers that are packed already."""

    def __init__(self, name: str, count: int, dtype: str, data: memoryview) -> None:
        super().__init__(name, (count,), dtype.removesuffix("4"), 4, self)
        self._data = data

    def __iter__(self) -> Any:
        dtype = self.default_dtype
        elements = nibbles.unpacked(self._data, dtype, self.shape[0])
        return iter(_unpacked(elements, DTYPES[dtype].host_format))

    def encode(self, dtype: str) -> memoryview:
        if dtype != self.dtype:
            return super().encode(dtype)
        data = self._data
        if self.shape[0] % 2:
            data = memoryview(bytes(data[:-1]) + bytes([data[-1] % 16]))
        return _whole_words(data)


def _whole_words(data: memoryview) -> memoryview:
    """A shader that takes a word at a time must find zeros after the last element."""
    return memoryview(bytes(data).ljust(padded(len(data)), b"\0")) if len(data) % 4 else data


class _Elements:
    """The numbers in a buffer, for as many iterations as are needed."""

    def __init__(self, data: memoryview, letter: str) -> None:
        self._data, self._letter = data, letter

    def __iter__(self) -> Any:
        return iter(_unpacked(self._data, self._letter))


def from_bfloat16(data: memoryview) -> memoryview:
    """The bytes of the same values in float32, of which a bfloat16 is the upper half."""
    words = bytearray(2 * len(data))
    if data:
        memoryview(words).cast("H")[1::2] = data.cast("H")
    return memoryview(words)


def narrowed(data: bytearray, dtype: str) -> memoryview:
    """The host's bytes for the GPU's bytes of a tensor."""
    if dtype == "int16":
        return memoryview(array.array("h", data)[::2]).cast("B")
    return memoryview(data)


def nested_list(data: memoryview, spec: TensorSpec) -> Any:
    if spec.dtype in nibbles.DTYPES:
        data = nibbles.unpacked(data, spec.dtype, math.prod(spec.shape))
    items: list[Any] = list(_unpacked(data, DTYPES[spec.dtype].host_format))
    for axis in reversed(range(len(spec.shape))):
        size, count = spec.shape[axis], math.prod(spec.shape[:axis])
        items = [items[index * size : (index + 1) * size] for index in range(count)]
    return items[0]


def _unpacked(data: memoryview, code: Any) -> Sequence[Any]:
    # memoryview knows float16 only from Python 3.12 on.
    return struct.unpack(f"{len(data) // 2}e", data) if code == "e" else data.cast(code)
