"""Takes host data as people have it. Its elements stay where they are until they are needed."""

import mmap
import struct
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any, NoReturn

from ...language.dtypes import DTYPES
from ...language.errors import ArgumentError, Error
from ...planning.spec import Shape
from . import nibbles
from .elements import BufferArray, HostArray, NibbleArray, NumpyArray, from_bfloat16

_ARRAY_KINDS = {"f": "float", "i": "int", "u": "uint", "b": "bool"}
_KINDS: dict[type, str] = {bool: "bool", float: "float", int: "int"}
_LISTS = (list, tuple)
_WANTED = "a Tensor, an array, a buffer or a list of numbers"
_MAX_RANK = 64


def host_array(name: str, data: Any) -> HostArray:
    """Takes numbers, nested sequences, buffers, and arrays by any of their protocols."""
    if isinstance(data, type):
        raise ArgumentError(f"{name} must be {_WANTED}, got the class {data.__name__}")
    array: HostArray
    if hasattr(data, "__array__"):
        array = _from_numpy(name, data)
    elif isinstance(data, _LISTS):
        array = _Lists(name, data)
    elif isinstance(data, int | float):
        array = HostArray(name, (), _widest(_kinds_of(name, [type(data)])), 0, [data])
    elif isinstance(data, range):
        array = _Range(name, (_length(name, data),), "int" if data else "float", 0, data)
    else:
        array = _from_memory(name, data)
    array.source = data
    return array


def is_raw(data: object) -> bool:
    """Whether `data` is bytes with no element type of its own."""
    if isinstance(data, memoryview):
        with _reading("data"):
            return data.format == "B" and is_raw(data.obj)
    return isinstance(data, bytes | bytearray | mmap.mmap)


def raw_array(
    name: str, data: Any, dtype: str, *, big_endian: bool = False, count: int | None = None
) -> HostArray:
    """Reads bytes as elements of `dtype`. An odd `count` leaves out the last 4-bit element."""
    with _reading(name):
        view = _flat(memoryview(data))
    code = "H" if dtype == "bfloat16" else DTYPES[dtype].host_format
    size = struct.calcsize(code)
    if len(view) % size:
        raise ArgumentError(f"{name} has {len(view)} bytes, which is no whole number of {dtype}")
    shape = (len(view) // size,)
    array: HostArray
    if dtype in nibbles.DTYPES:
        is_odd = len(view) > 0 and count == 2 * len(view) - 1
        array = NibbleArray(name, 2 * len(view) - is_odd, dtype, view)
    elif dtype == "bfloat16":
        array = BufferArray(name, shape, "f", 4, from_bfloat16(view))
    else:
        array = BufferArray(name, shape, ">" * big_endian + code, size, view)
    array.source = data
    return array


@contextmanager
def _reading(name: str) -> Iterator[None]:
    """Names the argument when its own library cannot give its elements."""
    try:
        yield
    except Error:
        raise
    except (TypeError, ValueError, RuntimeError, BufferError, OverflowError) as error:
        raise ArgumentError(f"{name} cannot be read: {error}") from error


def _from_numpy(name: str, data: Any) -> HostArray:
    is_plain = type(data) is getattr(sys.modules.get("numpy"), "ndarray", None)
    values = data if is_plain else _as_numpy(name, data)
    kind = _ARRAY_KINDS.get(values.dtype.kind)
    if kind is None:
        if (dtype := values.dtype.name) in nibbles.DTYPES:
            values = values.astype(DTYPES[dtype].host_name)
            return NumpyArray(name, values.shape, _ARRAY_KINDS[values.dtype.kind], 4, values)
        if values.dtype.name != "bfloat16":
            raise ArgumentError(f"{name} must hold real numbers, got an array of {values.dtype}")
        kind, values = "float", values.astype("float32")
    return NumpyArray(name, values.shape, kind, 8 * values.itemsize, values)


def _as_numpy(name: str, data: Any) -> Any:
    torch, masked = sys.modules.get("torch"), sys.modules.get("numpy.ma")
    with _reading(name):
        if torch is not None and isinstance(data, torch.Tensor):
            values = (data.float() if data.dtype == torch.bfloat16 else data).numpy(force=True)
        else:
            values = data.__array__()
        if masked is not None and (masked.is_masked(data) or masked.is_masked(values)):
            raise ArgumentError(
                f"{name} has masked elements, and a tensor has no mask; "
                "give them a value with .filled(value)"
            )
    return values


def _from_memory(name: str, data: Any) -> HostArray:
    with _reading(name):
        try:
            view = memoryview(data)
        except TypeError:
            from .protocols import exported_array  # Few programs need it, or its ctypes.

            if (array := exported_array(name, data)) is None:
                wanted = f"{_WANTED}, got {type(data).__name__}"
                raise ArgumentError(f"{name} must be {wanted}") from None
            return array
    return BufferArray(name, view.shape or (), view.format, view.itemsize, _flat(view))


def _flat(view: memoryview) -> memoryview:
    return view.cast("B") if view.c_contiguous and view.nbytes else memoryview(view.tobytes())


def _length(name: str, data: range) -> int:
    with _reading(name):
        return len(data)


class _Range(HostArray):
    def extremes(self) -> tuple[float, float]:
        ends = self.values[0], self.values[-1]
        return min(ends), max(ends)


class _Lists(HostArray):
    """Nested lists and tuples, with numbers or arrays in them.

    Each distinct list is looked at once and nothing is flattened, so that a request for too much
    can be refused by its shape.
    """

    def __init__(self, name: str, data: Any) -> None:
        self.name, self.shape = name, _shape_by_first_items(name, data)
        self._arrays: list[HostArray] = []
        rows = [data]
        for depth in range(1, len(self.shape)):
            rows = self._rows_in(rows, depth)
        self._rows = rows
        """The distinct innermost lists."""

        types = set(map(type, chain.from_iterable(rows)))
        plain = types <= _KINDS.keys()
        if not plain:
            types = set(map(type, _unwrapped(name, chain.from_iterable(rows))))
            if any(issubclass(each, (*_LISTS, range)) for each in types):
                self._refuse_ragged(len(self.shape))
        kinds = _kinds_of(name, types) | {array.kind for array in self._arrays}
        values = data
        if len(self.shape) > 1 or not plain:
            values = _Flattened(name, data, len(self.shape), plain and not self._arrays)
        super().__init__(name, self.shape, _widest(kinds), 0, values)

    def extremes(self) -> tuple[float, float]:
        rows = self._rows + [array.extremes() for array in self._arrays]
        return min(map(min, rows)), max(map(max, rows))

    def _rows_in(self, parents: list[Any], depth: int) -> list[Any]:
        rows = items = [*{id(item): item for parent in parents for item in parent}.values()]
        if not set(map(type, items)).issubset(_LISTS):
            rows = [item for item in items if isinstance(item, _LISTS)]
            for item in items:
                if not isinstance(item, _LISTS):
                    array = host_array(self.name, item) if _is_array(item) else None
                    if array is None or array.shape != self.shape[depth:]:
                        self._refuse_ragged(depth)
                    self._arrays.append(array)
        if set(map(len, rows)) - {self.shape[depth]}:
            self._refuse_ragged(depth)
        return rows

    def _refuse_ragged(self, depth: int) -> NoReturn:
        raise ArgumentError(f"{self.name} is ragged: its items at depth {depth} differ in length")


class _Flattened:
    """The numbers in nested lists, for as many iterations as are needed."""

    def __init__(self, name: str, data: Any, rank: int, plain: bool) -> None:
        self._name, self._data, self._rank, self._plain = name, data, rank, plain

    def __iter__(self) -> Iterator[Any]:
        items: Iterator[Any] = iter(self._data)
        for depth in range(self._rank):
            if depth:
                items = chain.from_iterable(items)
            if not self._plain:
                items = _unwrapped(self._name, items)
        return items


def _is_array(item: object) -> bool:
    return hasattr(item, "tolist") or isinstance(item, range)


def _unwrapped(name: str, items: Iterable[Any]) -> Iterator[Any]:
    with _reading(name):
        for item in items:
            yield item.tolist() if hasattr(item, "tolist") else item


def _shape_by_first_items(name: str, data: Any) -> Shape:
    shape: Shape = ()
    while isinstance(data, _LISTS):
        if len(shape) == _MAX_RANK:
            raise ArgumentError(f"{name} is nested more than {_MAX_RANK} deep")
        shape += (len(data),)
        data = data[0] if data else None
    return shape + host_array(name, data).shape if _is_array(data) else shape


def _kinds_of(name: str, types: Iterable[type]) -> set[str]:
    kinds = set()
    for each in types:
        kind = _KINDS.get(each) or next((k for t, k in _KINDS.items() if issubclass(each, t)), None)
        if kind is None:
            raise ArgumentError(f"{name} must hold real numbers, got {each.__name__}")
        kinds.add(kind)
    return kinds


def _widest(kinds: set[str]) -> str:
    return "float" if "float" in kinds or not kinds else "bool" if kinds == {"bool"} else "int"
