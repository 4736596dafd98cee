"""Reads arrays that offer only DLPack or `__array_interface__`, with no need of numpy."""

import ctypes
import math
from collections.abc import Sequence
from ctypes import POINTER, c_char_p, c_int, c_int32, c_int64, c_ssize_t, c_void_p, py_object
from typing import Any

from ...language.errors import ArgumentError
from ...planning.spec import Shape
from .elements import DLPACK_CPU, BufferArray, HostArray, from_bfloat16

_BFLOAT16 = "bfloat2"
_ELEMENTS = ("f2", "f4", "f8", "b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", _BFLOAT16)
"""Each is a kind, as numpy writes it, and a size in bytes."""
_CODES = dict(zip(_ELEMENTS, "efd?bhiqBHIQf", strict=True))
"""The element's code in the `struct` module."""
_DLPACK_KINDS = {0: "i", 1: "u", 2: "f", 4: "bfloat", 6: "b"}
_DLPACK_OFFSETS = {b"dltensor": 0, b"dltensor_versioned": 16 + 2 * ctypes.sizeof(c_void_p)}
"""By the name of a capsule: where its `DLTensor` starts."""


class _DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class _PyBuffer(ctypes.Structure):
    _fields_ = (
        ("buf", c_void_p),
        ("obj", c_void_p),
        ("len", c_ssize_t),
        ("itemsize", c_ssize_t),
        ("readonly", c_int),
        ("ndim", c_int),
        ("format", c_char_p),
        ("shape", POINTER(c_ssize_t)),
        ("strides", POINTER(c_ssize_t)),
        ("suboffsets", c_void_p),
        ("internal", c_void_p),
    )


def _c_function(name: str, result: Any, *arguments: Any) -> Any:
    # Our own prototype, because all libraries share the attributes of `pythonapi`.
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


_capsule_name = _c_function("PyCapsule_GetName", c_char_p, py_object)
_capsule_pointer = _c_function("PyCapsule_GetPointer", c_void_p, py_object, c_char_p)
_view_of = _c_function("PyMemoryView_FromBuffer", py_object, POINTER(_PyBuffer))


def exported_array(name: str, data: Any) -> HostArray | None:
    """A copy of the elements, or None if `data` has neither protocol."""
    if (interface := getattr(data, "__array_interface__", None)) is not None:
        return _from_interface(name, interface)
    return _from_dlpack(name, data) if hasattr(data, "__dlpack__") else None


def _from_interface(name: str, interface: Any) -> HostArray:
    if missing := {"shape", "typestr", "data"}.difference(interface):
        raise ValueError(f"its __array_interface__ lacks {min(missing)!r}")
    if interface.get("mask") is not None:
        raise ArgumentError(f"{name} has a mask, and a tensor has none")
    shape, typestr, memory = tuple(interface["shape"]), interface["typestr"], interface["data"]
    element, order = typestr[1:], ">" * typestr.startswith(">")
    size = _size_of(name, element)
    strides = interface.get("strides") or _row_major(shape, size)
    if isinstance(memory, tuple):
        return _gathered(name, memory[0], shape, strides, element, order)
    content, offset = memoryview(memory).tobytes(), interface.get("offset", 0)
    spans = [(count - 1) * stride for count, stride in zip(shape, strides, strict=True)]
    first = offset + sum(span for span in spans if span < 0)
    last = offset + sum(span for span in spans if span > 0)
    if 0 not in shape and not 0 <= first <= last <= len(content) - size:
        raise ValueError(f"its shape {list(shape)} reaches outside its {len(content)} bytes")
    address = ctypes.cast(c_char_p(content), c_void_p).value + offset
    return _gathered(name, address, shape, strides, element, order)


def _from_dlpack(name: str, data: Any) -> HostArray:
    try:
        capsule = data.__dlpack__(max_version=(1, 0), dl_device=(DLPACK_CPU, 0))
    except TypeError:  # As DLPack prescribes for producers from before version 1.
        capsule = data.__dlpack__()
    # The capsule is not marked as used, so it frees the array when it goes.
    label = _capsule_name(capsule)
    if label not in _DLPACK_OFFSETS:
        raise ValueError("its __dlpack__ gave no unused DLPack capsule")
    tensor = _DLTensor.from_address(_capsule_pointer(capsule, label) + _DLPACK_OFFSETS[label])
    if tensor.device_type != DLPACK_CPU:
        raise ArgumentError(f"{name} is on another library's device; move it to the CPU")
    element = f"DLPack type {tensor.code} of {tensor.lanes} x {tensor.bits} bits"
    if tensor.code in _DLPACK_KINDS and tensor.lanes == 1 and tensor.bits % 8 == 0:
        element = f"{_DLPACK_KINDS[tensor.code]}{tensor.bits // 8}"
    shape, size = tuple(tensor.shape[: tensor.ndim]), _size_of(name, element)
    strides = _row_major(shape, size)
    if tensor.strides:
        strides = [size * stride for stride in tensor.strides[: tensor.ndim]]
    return _gathered(name, (tensor.data or 0) + tensor.byte_offset, shape, strides, element, "")


def _size_of(name: str, element: str) -> int:
    if element not in _CODES:
        raise ArgumentError(f"{name} must hold real numbers, got an array of {element}")
    return int(element[-1])


def _row_major(shape: Shape, size: int) -> list[int]:
    return [size * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


def _gathered(
    name: str, address: int, shape: Shape, strides: Sequence[int], element: str, order: str
) -> HostArray:
    if len(strides) != len(shape) or min(shape, default=0) < 0:
        raise ValueError(f"its shape {list(shape)} and strides {list(strides)} make no array")
    size, sizes = _size_of(name, element), c_ssize_t * len(shape)
    layout = _PyBuffer(buf=address, len=size * math.prod(shape), itemsize=size, readonly=1)
    layout.ndim, layout.shape, layout.strides = len(shape), sizes(*shape), sizes(*strides)
    data = memoryview(_view_of(layout).tobytes() if layout.len else b"")
    if element == _BFLOAT16:
        data, size = from_bfloat16(data), 4
    return BufferArray(name, shape, order + _CODES[element], size, data)
