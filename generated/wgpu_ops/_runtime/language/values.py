"""The format's operators, where JavaScript's differ from Python's.

Generated code uses Python's own operator wherever the operands' types make the two agree, and one
of these functions elsewhere. Lists are tuples and maps are dicts.
"""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar, cast

from .errors import PlanError

T = TypeVar("T")
Number = TypeVar("Number", int, float)

_DECIMAL = re.compile(r"[+-]?(?:Infinity|(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)", re.ASCII)
_EXACT_INTEGERS = 2**53
_NUMBERS = (int, float)
_MAY_HOLD_FLOATS = (float, tuple, dict)


class EvaluationError(PlanError):
    """An expression has no value, such as arithmetic on a string."""


# Python's operators raise these where the format's expression would fail, as in `None + 1`.
EVALUATION_ERRORS = (EvaluationError, TypeError, ValueError, ArithmeticError, IndexError)


def why(error: Exception) -> str:
    """One of `EVALUATION_ERRORS`, in the format's terms."""
    if isinstance(error, IndexError):
        return "a list in it has no such entry"
    return "a value in it is undefined" if isinstance(error, TypeError) else str(error)


class _Null:
    def __bool__(self) -> bool:
        return False

    def __eq__(self, other: object) -> bool:
        return other is None or isinstance(other, _Null)

    def __hash__(self) -> int:
        return hash(None)

    def __repr__(self) -> str:
        return "none"


class Record:
    """The base of the frozen dataclasses that shader libraries declare."""


# Either may stand where any type is expected: using it there fails, as the format says it must.
UNDEFINED: Any = None
NULL: Any = _Null()
NAN = math.nan
INFINITY = math.inf


def is_missing(value: object) -> bool:
    return value is None or value is NULL


def is_number(value: object) -> bool:
    return isinstance(value, _NUMBERS) and not isinstance(value, bool)


def is_whole(value: Any) -> bool:
    return type(value) is int or (is_number(value) and value % 1 == 0)


def are_integers(value: object) -> bool:
    """Whether it is a list of Python's own integers, on which no rule of the format bears."""
    if type(value) is not tuple:
        return False
    for item in value:  # noqa: SIM110 - thrice as fast as `all`
        if type(item) is not int:
            return False
    return True


def number(value: object) -> float:
    """An operand of arithmetic or ordering, which take numbers only."""
    if not is_number(value):
        raise EvaluationError(f"expected a number, got {value!r}")
    return cast(float, value)


def integer(what: str, value: Any, low: int, high: int) -> int:
    """Where only a whole number will do, as in a grid or a count."""
    if type(value) is int and low <= value <= high:
        return value
    if not (is_whole(value) and low <= value <= high):
        got = plain(value)
        raise EvaluationError(f"{what} must be an integer from {low} to {high}, got {got!r}")
    return int(value)


def whole(value: Any) -> int:
    """For what is declared as an integer."""
    if not is_whole(value):
        raise EvaluationError(f"expected a whole number, got {value!r}")
    return int(value)


def wholes(value: object) -> tuple[int, ...]:
    items = to_list(value)
    return items if are_integers(items) else tuple(map(whole, items))


def to_number(value: object) -> float:
    """An argument of a numeric helper, which converts as JavaScript's `Number` does."""
    if isinstance(value, _NUMBERS):
        return value + 0
    if isinstance(value, str):
        stripped = value.strip() or "0"
        return float(stripped) if _DECIMAL.fullmatch(stripped) else NAN
    return NAN


def to_list(value: object) -> tuple[Any, ...]:
    if not isinstance(value, tuple):
        raise EvaluationError(f"expected a list, got {value!r}")
    return value


def to_numbers(value: object) -> tuple[float, ...]:
    return tuple(map(to_number, to_list(value)))


def plain(value: T) -> T:
    """Makes whole floats integers, as happens to every value that a manifest derives."""
    result: Any
    if not isinstance(value, _MAY_HOLD_FLOATS) or are_integers(value):
        return value
    if isinstance(value, float):
        result = int(value) if value.is_integer() and abs(value) <= _EXACT_INTEGERS else value
    elif isinstance(value, tuple):
        result = tuple(map(plain, value))
    else:
        result = {key: plain(item) for key, item in value.items()}
    return cast(T, result)


def truthy(value: object) -> bool:
    """Truth in `if`, `and` and `or`, where NaN is false."""
    return bool(value) and value == value


class _FalseNan(float):
    def __bool__(self) -> bool:
        return False


def nan_is_false(value: object) -> Any:
    """The left operand of `and` or `or`, which yield the operand itself."""
    return _FalseNan("nan") if value != value else value


def falsy(value: object) -> bool:
    """The `not` operator, to which even an empty list or map is true."""
    return not isinstance(value, tuple | dict) and not truthy(value)


def equal(left: object, right: object) -> bool:
    """Loose equality. Lists and maps compare by identity, so two of them are never equal."""
    if is_missing(left) or is_missing(right):
        return is_missing(left) and is_missing(right)
    if isinstance(left, tuple | dict) or isinstance(right, tuple | dict):
        return False
    if isinstance(left, str) and isinstance(right, str):
        return left == right
    return to_number(left) == to_number(right)


def identical(left: object, right: object) -> bool:
    """Strict equality."""
    if is_number(left) and is_number(right):
        return left == right
    return type(left) is type(right) and equal(left, right)


def contains(container: object, item: object) -> bool:
    """The `in` operator."""
    if container is None:
        return False
    if isinstance(container, tuple):
        return any(identical(entry, item) for entry in container)
    if isinstance(container, str | dict) and isinstance(item, str):
        return item in container
    raise EvaluationError(f"cannot look for {item!r} in {container!r}")


def add(left: object, right: object) -> Any:
    """The `+` operator on numbers, lists or text."""
    if isinstance(left, tuple) and isinstance(right, tuple):
        return left + right
    if isinstance(left, str) or isinstance(right, str):
        return text(left) + text(right)
    return number(left) + number(right)


def div(dividend: float, divisor: float) -> float:
    """True division. Dividing by zero gives an infinity or NaN."""
    return dividend * math.copysign(INFINITY, divisor) if divisor == 0 else dividend / divisor


def floor_div(dividend: Number, divisor: Number) -> Number:
    quotient = div(dividend, divisor)
    floored = math.floor(quotient) if math.isfinite(quotient) else quotient
    return cast(Number, floored if isinstance(dividend + divisor, int) else float(floored))


def mod(dividend: Number, divisor: Number) -> Number:
    """The remainder with the dividend's sign. Dividing by zero gives NaN."""
    whole = isinstance(dividend + divisor, int)
    remainder: Any = NAN
    if divisor != 0 and not math.isinf(dividend):
        remainder = plain(math.fmod(dividend, divisor)) if whole else math.fmod(dividend, divisor)
    return cast(Number, remainder)


def power(base: float, exponent: float) -> float:
    """The `**` operator, in doubles."""
    whole = isinstance(base + exponent, int)
    if math.isnan(exponent) or (abs(base) == 1 and math.isinf(exponent)):
        return NAN
    try:
        result = math.pow(base, exponent)
    except (OverflowError, ValueError):
        if base < 0 and exponent % 1:
            return NAN
        result = math.copysign(INFINITY, base) if exponent % 2 == 1 else INFINITY
    return plain(result) if whole else result


def at(items: Sequence[T], index: float) -> T:
    """An entry, counted from the end if `index` is negative, or undefined if there is none."""
    found = items and index % 1 == 0 and -len(items) <= index < len(items)
    return items[int(index)] if found else cast(T, UNDEFINED)


def member(owner: object, key: object) -> Any:
    """`owner[key]` or `owner.key`, or undefined if there is none."""
    if isinstance(owner, tuple | str):
        return len(owner) if key == "length" else at(owner, to_number(key))
    if isinstance(owner, dict) and isinstance(key, str):
        return owner.get(key)
    if isinstance(owner, Record):
        raise EvaluationError(f"cannot read {key!r} of a record whose type is not declared")
    return UNDEFINED


def sliced(items: T, start: object = None, stop: object = None, step: object = None) -> T:
    if not isinstance(items, tuple | str):
        raise EvaluationError(f"cannot slice {items!r}")
    bounds = (None if bound is None else int(number(bound)) for bound in (start, stop, step))
    return cast(T, items[slice(*bounds)])


def defined_only(entries: Mapping[str, object]) -> dict[str, Any]:
    """A whole namespace such as `shapes`, which has no key for what is absent."""
    return {key: value for key, value in entries.items() if value is not None}


def text(value: object) -> str:
    """An operand of `~`, written as JavaScript writes it."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int | float):
        return _number_text(value)
    if isinstance(value, tuple):
        return ",".join("" if is_missing(item) else text(item) for item in value)
    raise EvaluationError(f"cannot join {value!r} to text")


def _number_text(value: float) -> str:
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else "-Infinity" if value < 0 else "Infinity"
    if value % 1 == 0 and abs(value) <= _EXACT_INTEGERS:
        return str(int(value))
    mantissa, _, exponent = repr(abs(float(value))).partition("e")
    whole, _, fraction = mantissa.partition(".")
    digits = (whole + fraction).lstrip("0")
    point = len(digits) - len(fraction) + int(exponent or 0)
    digits = digits.rstrip("0")
    if len(digits) <= point <= 21:
        written = digits.ljust(point, "0")
    elif 0 < point <= 21:
        written = f"{digits[:point]}.{digits[point:]}"
    elif -6 < point <= 0:
        written = f"0.{'0' * -point}{digits}"
    else:
        written = f"{digits[0]}.{digits[1:]}".rstrip(".") + f"e{point - 1:+d}"
    return "-" + written if value < 0 else written
