"""JavaScript's values as Python's: how they compare, convert and print."""

import math
import re
from decimal import Decimal


class EvaluationError(Exception):
    """An expression is malformed, or throws."""


class Refused(Exception):
    """The loader would fail this call."""


class _Undefined:
    def __repr__(self):
        return "UNDEFINED"

    def __bool__(self):
        return False


UNDEFINED = _Undefined()


class Record(dict):
    """Its members keep the form that the library's code gave them, so a quotient is a float."""

    def __getattribute__(self, name):
        """Jinja2 tries attributes first, and a member may be named `items` or `values`."""
        return self[name] if name in self else super().__getattribute__(name)


class Failed:
    """A derive that throws, once something reads it."""

    def __init__(self, error):
        self.error = error


def is_nullish(value):
    return value is None or value is UNDEFINED


def is_number(value):
    return isinstance(value, int | float) and not isinstance(value, bool)


def is_whole(value):
    return is_number(value) and float(value).is_integer()


def plain(value):
    """`value` with tuples as lists and whole numbers as ints, where a double holds them exactly."""
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if type(value) is dict:
        return {key: plain(item) for key, item in value.items()}
    if is_number(value):
        return int(value) if is_whole(value) and abs(value) <= 2**53 else float(value)
    return value


def as_type(declared, value):
    """`value` as a need, derive or parameter of the type `declared` holds it."""
    if declared == "bool" and value is UNDEFINED:
        return False
    if declared in ("int", "size", "positive"):
        if not is_whole(value):
            raise EvaluationError(f"{value!r} is not a whole number")
        return plain(value)
    if declared != "any" and is_nullish(value):
        raise EvaluationError(f"{value!r} is not a {declared}")
    return value


def truthy(value):
    return bool(value) and value == value


def to_number(value):
    """JavaScript's Number(), except that none is NaN."""
    if isinstance(value, int | float):
        return float(value)
    if not isinstance(value, str):
        return math.nan
    text = value.strip() or "0"
    if re.fullmatch(r"[+-]?(Infinity|(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?)", text):
        return float(text)
    if re.fullmatch(r"0(x[0-9a-f]+|o[0-7]+|b[01]+)", text, re.IGNORECASE):
        return float(int(text, 0))
    return math.nan


def strictly_equal(a, b):
    if is_number(a) and is_number(b):
        return float(a) == float(b)
    return a == b if isinstance(a, str) else a is b


def loosely_equal(a, b):
    if is_nullish(a) or is_nullish(b):
        return is_nullish(a) and is_nullish(b)
    scalars = all(isinstance(value, int | float | str) for value in (a, b))
    if scalars and not (isinstance(a, str) and isinstance(b, str)):
        return to_number(a) == to_number(b)
    return strictly_equal(a, b)


def number_text(number):
    """ECMAScript's Number::toString."""
    number = float(number)
    if math.isnan(number):
        return "NaN"
    if number < 0:
        return "-" + number_text(-number)
    if math.isinf(number):
        return "Infinity"
    if number == 0:
        return "0"
    shortest = Decimal(repr(number)).normalize()
    return format(shortest, "f" if 1e-6 <= number < 1e21 else "e")


def to_text(value):
    """What concatenation makes of `value`."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if is_number(value):
        return number_text(value)
    if isinstance(value, str):
        return value
    if isinstance(value, list | tuple):
        return ",".join(map(to_text, value))
    raise EvaluationError(f"{value!r} has no text")


def divide(a, b):
    if b != 0:
        return a / b
    return a * math.copysign(math.inf, b)


def remainder(a, b):
    return math.nan if b == 0 or math.isinf(a) else math.fmod(a, b)


def floor(x):
    return math.copysign(math.floor(x), x) if math.isfinite(x) else x


def ceil(x):
    return -floor(-x)


def power(a, b):
    if math.isnan(b) or (abs(a) == 1 and math.isinf(b)):
        return math.nan
    if a < 0 and math.isfinite(a) and math.isfinite(b) and not b.is_integer():
        return math.nan
    try:
        return math.pow(a, b)
    except (OverflowError, ValueError):  # too large, or a negative power of zero
        return math.copysign(math.inf, a if b % 2 == 1 else 1)
