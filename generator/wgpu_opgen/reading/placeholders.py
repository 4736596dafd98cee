"""Fills in `{key}` placeholders, for families and includes."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from .. import limits
from ..problems import Place, Problem, fatal
from ..runtime.language.values import text

PLACEHOLDER = re.compile(r"\{([A-Za-z_$][\w$]*)\}")
_COST_OF_A_VALUE = 8


@dataclass
class Filler:
    """Counts what it makes over a whole manifest, since placeholders can multiply text."""

    size: int = 0

    def fill(self, template: Any, values: Mapping[str, Any], place: Place) -> Any:
        """`template` with each placeholder that `values` has replaced."""
        if isinstance(template, str):
            key = _lone_key(template, values)
            if key is not None:
                return self.fill(values[key], {}, place)
            return self._fill_text(template, values, place)
        self._spend(_COST_OF_A_VALUE, place)
        if isinstance(template, list):
            items: list[Any] = []
            for item in template:
                filled = self.fill(item, values, place)
                if _lone_key(item, values) is None or not isinstance(filled, list | None):
                    items.append(filled)
                else:
                    items += filled or []
            return items
        if isinstance(template, dict):
            entries = {}
            for name, item in template.items():
                filled = self.fill(item, values, place)
                if filled is not None or _lone_key(item, values) is None:
                    filled_name = self._fill_text(name, values, place)
                    if filled_name in entries:
                        raise fatal(place, f"duplicate key {filled_name!r} once {name!r} is filled")
                    entries[filled_name] = filled
            return entries
        return template

    def _fill_text(self, template: str, values: Mapping[str, Any], place: Place) -> str:
        def filled(match: re.Match[str]) -> str:
            value = values.get(match[1], match[0])
            if not isinstance(value, str | int | float):
                raise fatal(place, f"{match[0]} is not text or a number, so it must stand alone")
            self._spend(len(text(value)), place)
            return text(value)

        self._spend(_COST_OF_A_VALUE + len(template), place)
        return PLACEHOLDER.sub(filled, template)

    def _spend(self, characters: int, place: Place) -> None:
        self.size += characters
        if self.size > limits.EXPANDED_CHARACTERS:
            raise fatal(place, f"a manifest may expand to {limits.EXPANDED_CHARACTERS} characters")


def _lone_key(template: Any, values: Mapping[str, Any]) -> str | None:
    match = PLACEHOLDER.fullmatch(template) if isinstance(template, str) else None
    return match[1] if match and match[1] in values else None


def leftovers(value: Any, place: Place) -> Iterator[Problem]:
    if isinstance(value, str) and (match := PLACEHOLDER.search(value)):
        yield Problem(place, f"nothing fills the placeholder {match[0]}", value, match.start())
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from leftovers(item, place.item(index, item))
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from leftovers(key, place)
            yield from leftovers(item, place.key(key))
