"""Checks attributes, scalar arguments and tunables, and makes them plain Python values."""

import math
import numbers
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from ..language.dtypes import BOUNDS
from ..language.errors import ArgumentError
from ..language.helpers import words_of
from ..language.values import is_number
from ..language.wording import listed
from .bindings import Field, pack
from .definition import Parameter
from .spec import TensorSpec, whole_number


def _integer_in(low: int, high: int) -> Callable[[Any], int]:
    def convert(value: Any) -> int:
        if not low <= whole_number(value) < high:
            raise ValueError
        return whole_number(value)

    return convert


def _number(value: Any) -> float:
    if not isinstance(value, numbers.Real) or math.isnan(value):
        raise TypeError
    return int(value) if isinstance(value, numbers.Integral) else float(value)


def _string(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError
    return value


def _boolean(value: Any) -> bool:
    if value not in (True, False):
        raise TypeError
    return bool(value)


def _list_of(convert: Callable[[Any], Any]) -> Callable[[Any], tuple[Any, ...]]:
    def convert_all(values: Any) -> tuple[Any, ...]:
        if isinstance(values, str | bytes | Mapping):
            raise TypeError
        return tuple(map(convert, values))

    return convert_all


def _anything(value: Any) -> Any:
    if isinstance(value, str | bool):
        return value
    if isinstance(value, Mapping):
        return {_string(key): _anything(item) for key, item in value.items()}
    return _number(value) if isinstance(value, numbers.Real) else _list_of(_anything)(value)


def _tensor(value: Any) -> dict[str, Any]:
    """Adds `words`: its bits as a tensor on the GPU holds them."""
    if not isinstance(value, Mapping) or not value.keys() >= {"dtype", "shape", "values"}:
        raise TypeError
    spec = TensorSpec(value["shape"], value["dtype"])
    if spec.dtype in BOUNDS:
        entries: tuple[float, ...] = _list_of(_integer_in(*BOUNDS[spec.dtype]))(value["values"])
    else:
        entries = _list_of(float)(value["values"])
    if len(entries) != math.prod(spec.shape):
        raise ValueError
    words = words_of(entries, spec.dtype)
    return {"dtype": spec.dtype, "shape": spec.shape, "values": entries, "words": words}


class Kind(NamedTuple):
    expected: str
    convert: Callable[[Any], Any]


KINDS = {
    "int": Kind("an integer", whole_number),
    "float": Kind("a number", _number),
    "string": Kind("a string", _string),
    "bool": Kind("True or False", _boolean),
    "ints": Kind("a list of integers", _list_of(whole_number)),
    "floats": Kind("a list of numbers", _list_of(_number)),
    "strings": Kind("a list of strings", _list_of(_string)),
    "any": Kind("a number, a string or a list of them", _anything),
    "tensor": Kind("an array, or a dict with its dtype, shape and values", _tensor),
    "u32": Kind("an integer from 0 to 2**32 - 1", _integer_in(0, 2**32)),
    "i32": Kind("an integer from -2**31 to 2**31 - 1", _integer_in(-(2**31), 2**31)),
    "f32": Kind("a number", _number),
}


def checked(parameter: Parameter, value: object) -> Any:
    """`value` in the parameter's kind, or its default if `value` is None."""
    if value is None:
        if parameter.required:
            raise ArgumentError(f"{parameter.name} is required")
        is_tensor = parameter.kind == "tensor" and parameter.default is not None
        return _tensor(parameter.default) if is_tensor else parameter.default
    kind = KINDS[parameter.kind]
    try:
        converted = kind.convert(value)
    except (TypeError, ValueError, OverflowError):
        raise ArgumentError(f"{parameter.name} must be {kind.expected}, got {value!r}") from None
    allowed = parameter.values
    if allowed is not None and _as_float32(converted) not in map(_as_float32, allowed):
        raise ArgumentError(f"{parameter.name} must be {listed(map(repr, allowed))}, got {value!r}")
    return converted


def _as_float32(value: Any) -> object:
    """ONNX stores float attributes in 32 bits, so allowed values are compared in 32 bits."""
    return pack(Field("f32", value + 0.0)) if is_number(value) else value
