"""The cases of a family: the records with which its variants are stamped."""

import itertools
from collections.abc import Iterator
from typing import Any

from .. import limits
from ..problems import Place, fatal


def cases_of(family: dict[str, Any], place: Place) -> Iterator[dict[str, Any]]:
    if "axes" not in family:
        yield from family["cases"]
        return
    axes = family["axes"]
    names, entries = (list(axes), list(axes.values())) if isinstance(axes, dict) else ([], axes)
    if len(entries[0]) * len(entries[1]) > limits.VARIANTS:
        raise fatal(place, f"a manifest may have {limits.VARIANTS} variants")
    cells = {
        (row["$key"], column["$key"]): row | column for row, column in itertools.product(*entries)
    }

    def cell_named(selector: Any, at: Place) -> tuple[Any, Any]:
        """A cell is named by a pair of keys: alone, under `$key`, or under the axes' names."""
        if isinstance(selector, dict):
            selector = selector.get("$key") or [selector.get(name) for name in names]
        for cell in cells:
            if list(cell) == selector:
                return cell
        raise fatal(at, "names no cell: give one $key of each axis")

    for index, override in enumerate(family.get("cases", ())):
        cell = cell_named(override, place.key("cases").item(index))
        cells[cell] |= {k: v for k, v in override.items() if k not in names or k in cells[cell]}
    excluded = [
        cell_named(selector, place.key("exclude").item(index))
        for index, selector in enumerate(family.get("exclude", ()))
    ]
    yield from (record for cell, record in cells.items() if cell not in excluded)
