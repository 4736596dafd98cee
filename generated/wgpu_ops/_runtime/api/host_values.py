"""Inputs whose values decide the plan, such as a target shape. They never go to the GPU."""

import math
from collections.abc import Hashable, Mapping
from typing import Any

from ..language.dtypes import BOUNDS
from ..language.errors import ArgumentError
from ..planning.spec import TensorSpec
from .creation import is_described, is_tensor
from .host_data import elements
from .host_data.conversion import encode_input
from .host_data.elements import HostArray
from .host_data.intake import host_array

MAX_VALUES = 2**16


def host_input(name: str, value: object) -> HostArray:
    if is_described(value):
        # Reading it here would hide a wait for the GPU in the call, which no replay could repeat.
        remedy = f"read it with {name}.tolist()" if is_tensor(value) else "give the values"
        raise ArgumentError(
            f"{name} must be host data, since its values decide the plan; "
            f"got a {type(value).__name__}: {remedy}"
        )
    array = host_array(name, value)
    if (count := math.prod(array.shape)) > MAX_VALUES:
        raise ArgumentError(f"{name} may have at most {MAX_VALUES} values, got {count}")
    return array


def host_key(name: str, value: Any) -> Hashable:
    """Equal for two values that give the same plan."""
    if type(value) in (list, tuple) and set(map(type, value)) == {int}:
        return tuple(value)
    array = host_input(name, value)
    return array.shape, array.kind, array.dtype, array.content()


def tensor_attribute(name: str, value: object) -> object:
    """Host data, in the form in which manifests and case files write a tensor attribute."""
    if value is None or isinstance(value, Mapping):
        return value
    array = host_input(name, value)
    # No port says what it should be, and it may decide an output's dtype.
    dtype = "int64" if array.is_int64 else array.default_dtype
    return {"dtype": dtype, "shape": array.shape, "values": host_values(array, dtype)}


def host_values(array: HostArray, dtype: str) -> tuple[float, ...]:
    """The elements as a tensor of that dtype would hold them. A bool is 0 or 1."""
    data = elements.narrowed(bytearray(encode_input(array, dtype, None)), dtype)
    values = elements.nested_list(data, TensorSpec([math.prod(array.shape)], dtype))
    return tuple(map(int, values) if dtype in BOUNDS else values)
