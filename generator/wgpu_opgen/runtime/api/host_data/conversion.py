"""The rule by which data takes the dtype of an input, in a call and in a replay."""

import math

from ...language.dtypes import BOUNDS
from ...language.errors import ArgumentError
from ...planning.layout import Demand
from .elements import HostArray

_INTEGERS = ("int32", "int64", "uint32", "int16", "int8", "uint8")
_SMALLEST = ("int4", "uint4", "bool")
_FLOATS = ("float32", "float16")


def check_range(array: HostArray, demand: Demand) -> None:
    if demand.low > -math.inf or demand.high < math.inf:
        array.check_range(demand.low, demand.high)
    for check in demand.for_some:
        if check.exempt is None:
            held = array.column(check.position, check.tuple_size)
        else:
            held = array.without(check.exempt)
        held.check_range(check.low, check.high)


def conversions(array: HostArray) -> tuple[str, ...]:
    """The dtypes that host data may take unasked, best first."""
    if array.kind != "float":
        return (array.default_dtype, *_INTEGERS, *(() if array.dtype else _FLOATS), *_SMALLEST)
    if array.dtype:
        return (array.dtype,)
    # An empty list says nothing about its elements.
    return (*_FLOATS, *_INTEGERS, *_SMALLEST) if 0 in array.shape else _FLOATS


def widenings(dtype: str) -> list[str]:
    """The dtypes that a bool or narrow integer tensor may take unasked."""
    return ["int32"] if BOUNDS[dtype][0] < 0 else ["int32", "uint32"]


def encode_input(array: HostArray, dtype: str, demand: Demand | None) -> memoryview:
    """The bytes of host data as an input of that dtype."""
    if dtype != array.dtype and dtype not in conversions(array):
        raise ArgumentError(
            f"{array.name} must be {dtype}, got {array.default_dtype}; {_cast(dtype)}"
        )
    if demand is None:
        return array.encode(dtype)
    check_range(array, demand)
    data = array.encode(dtype)
    if demand.exact and dtype == "float16" != array.dtype and data and not array.equals(data):
        raise ArgumentError(
            f"{array.name} would be rounded to float16 to match the other arguments; "
            f"make those float32, or {_cast(dtype)}"
        )
    return data


def _cast(dtype: str) -> str:
    return f'cast it with tensor(data, "{dtype}")'
