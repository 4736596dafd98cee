"""Jinja's filters and tests, as the format's loader has them."""

import json
import math
from collections.abc import Sequence
from typing import Any, cast

from . import helpers
from .values import (
    NULL,
    EvaluationError,
    T,
    at,
    identical,
    is_missing,
    is_number,
    member,
    mod,
    number,
    text,
    to_list,
    to_number,
    to_numbers,
    truthy,
)


def show(value: object) -> str:
    """What `{{ value }}` prints. A quotient computed in the template keeps its ".0"."""
    if is_missing(value):
        return ""
    if isinstance(value, tuple | dict):
        return to_json(value)
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e21:
        return text(value) + ".0"
    return text(value)


def lenient_text(value: object) -> str:
    """An operand of `~` in a template, where undefined prints nothing."""
    return "" if is_missing(value) else text(value)


def to_json(value: object) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(to_json, value))}]"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{to_json(k)}: {to_json(v)}' for k, v in value.items())}}}"
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False)
    finite = isinstance(value, int | float) and math.isfinite(value)
    return text(value) if finite else "null"


def each(items: object) -> tuple[Any, ...]:
    """What a `for` loop visits."""
    if isinstance(items, str | dict):
        return tuple(items)
    return () if items is None else to_list(items)


def length(items: object) -> int:
    return len(items if isinstance(items, (tuple, str, dict)) else to_list(items))


def reverse(items: Sequence[T]) -> tuple[T, ...]:
    return to_list(items)[::-1]


def first(items: Sequence[T]) -> T:
    return at(items, 0)


def last(items: Sequence[T]) -> T:
    return at(items, -1)


def sort(items: Sequence[T], reverse: object = False) -> tuple[T, ...]:
    def key(item: Any) -> Any:
        return item.lower() if isinstance(item, str) else number(item)

    return tuple(sorted(to_list(items), key=key, reverse=truthy(reverse)))


def unique(items: Sequence[T]) -> tuple[T, ...]:
    kept: list[T] = []
    for item in to_list(items):
        if not any(identical(item, other) for other in kept):
            kept.append(item)
    return tuple(kept)


def total(items: Sequence[float]) -> float:
    return sum(map(number, to_list(items)))


def smallest(items: Sequence[float]) -> float:
    return helpers.min(*to_numbers(items))


def largest(items: Sequence[float]) -> float:
    return helpers.max(*to_numbers(items))


def pairs(entries: object) -> tuple[tuple[Any, ...], ...]:
    if not isinstance(entries, dict):
        raise EvaluationError(f"expected a map, got {entries!r}")
    return tuple(entries.items())


def map_values(entries: object) -> tuple[Any, ...]:
    return tuple(value for _, value in pairs(entries))


def join(items: object, separator: object = "") -> str:
    return text(separator).join(map(lenient_text, each(items)))


def default(value: T, default_value: T = cast(Any, ""), boolean: object = False) -> T:  # noqa: B008
    return default_value if value is None or (truthy(boolean) and not truthy(value)) else value


def to_int(value: object, default: int = 0) -> int:
    """Floors, where Jinja2 would truncate. NaN and the infinities stay what they are."""
    converted = to_number(value)
    if math.isfinite(converted):
        return math.floor(converted)
    return cast(int, converted) if is_number(value) else default


def to_float(value: object, default: float = 0.0) -> float:
    converted = to_number(value)
    return float(converted if is_number(value) or not math.isnan(converted) else default)


def absolute(value: object) -> float:
    return abs(number(value))


def upper(value: object) -> str:
    return show(value).upper()


def lower(value: object) -> str:
    return show(value).lower()


def capitalize(value: object) -> str:
    return show(value).capitalize()


def trim(value: object) -> str:
    return show(value).strip()


def replace(value: object, old: object, new: object, count: float = -1) -> str:
    return show(value).replace(text(old), text(new), int(count))


def split(value: object, separator: object = None, maxsplit: float = -1) -> tuple[str, ...]:
    at_each = None if is_missing(separator) else text(separator)
    return tuple(show(value).split(at_each, int(maxsplit)))


def _texts(one_or_more: object) -> tuple[str, ...]:
    return tuple(map(text, one_or_more if isinstance(one_or_more, tuple) else (one_or_more,)))


def starts_with(value: object, start: object) -> bool:
    return show(value).startswith(_texts(start))


def ends_with(value: object, end: object) -> bool:
    return show(value).endswith(_texts(end))


def trim_start(value: object) -> str:
    return show(value).lstrip()


def trim_end(value: object) -> str:
    return show(value).rstrip()


def get(entries: object, key: object, default: object = NULL) -> Any:
    return dict(pairs(entries)).get(text(key), default)


def sorted_pairs(entries: object) -> tuple[tuple[Any, ...], ...]:
    return tuple(sorted(pairs(entries), key=lambda pair: pair[0].lower()))


def map_member(items: object, *, attribute: object) -> tuple[Any, ...]:
    return tuple(member(item, attribute) for item in each(items))


def indent(value: object, width: float = 4, first: object = False, blank: object = False) -> str:
    margin = "".join(helpers.fill(" ", width))
    return "\n".join(
        margin + line if (truthy(first) if index == 0 else line or truthy(blank)) else line
        for index, line in enumerate(show(value).split("\n"))
    )


def is_null(value: object) -> bool:
    return value is NULL


def is_boolean(value: object) -> bool:
    return isinstance(value, bool)


def is_true(value: object) -> bool:
    return value is True


def is_false(value: object) -> bool:
    return value is False


def is_integer(value: object) -> bool:
    return is_number(value) and isinstance(value, int)


def is_string(value: object) -> bool:
    return isinstance(value, str)


def is_mapping(value: object) -> bool:
    return isinstance(value, dict)


def is_iterable(value: object) -> bool:
    return isinstance(value, tuple | str | dict)


def is_divisible_by(value: object, divisor: object) -> bool:
    return mod(number(value), number(divisor)) == 0


def is_even(value: object) -> bool:
    return is_divisible_by(value, 2)


def is_odd(value: object) -> bool:
    return abs(mod(number(value), 2)) == 1
