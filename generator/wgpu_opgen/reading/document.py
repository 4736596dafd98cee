"""A manifest's JSON with its includes merged and its families expanded, all validated."""

from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

from .. import limits
from ..problems import Place, Problem, SourceError, fatal
from . import schema
from .families import cases_of
from .files import PackageFiles, folder_and_above, parse_json
from .placeholders import Filler, leftovers
from .validation import violations

_MAPS = ("attributes", "attributeConstraints", "typeConstraints", "tunables", "derive", "bindings")


class Entry(NamedTuple):
    value: Any
    place: Place


class Document:
    def __init__(
        self, root: Entry, form: schema.Schema, files: PackageFiles, problems: list[Problem]
    ) -> None:
        self.root: dict[str, Any] = root.value
        self.place = root.place
        self.maps: dict[str, dict[str, Entry]] = defaultdict(dict)
        self.guards: list[Entry] = []
        self.variants: list[Entry] = []
        self._files = files
        self._problems = problems
        self._filler = Filler()
        self._included: list[tuple[Path, Any]] = []
        self._merge(self.root, form, self.place, ())

    def _merge(self, part: Any, form: schema.Schema, place: Place, chain: tuple[Path, ...]) -> None:
        if isinstance(part, dict) and isinstance(part.get("variants"), list):
            self._check_count(len(part["variants"]), place)
        found = violations(part, form, place)
        self._problems += [violation.problem for violation in found]
        # A broken variant is left out, so that the problems of the rest can still be found.
        broken = {v.path[1] for v in found if v.path[:1] == ("variants",) and len(v.path) > 1}
        # An extra key can be read past, but a misspelt section would make its every name unknown.
        elsewhere = [v for v in found if v.path[:1] != ("variants",) or len(v.path) == 1]
        if any(not (v.is_extra_key and v.path) for v in elsewhere):
            raise SourceError([])
        for section in _MAPS:
            for name, value in part.get(section, {}).items():
                self._define(section, name, Entry(value, place.key(section).key(name)))
        for index, guard in enumerate(part.get("when", ())):
            self.guards.append(Entry(guard, place.key("when").item(index)))
        for index, variant in enumerate(part.get("variants", ())):
            if index not in broken:
                self._add_variant(variant, place, index)
        for index, include in enumerate(part.get("include", ())):
            self._include(include, place.key("include").item(index), chain)

    def _define(self, section: str, name: str, entry: Entry) -> None:
        earlier = self.maps[section].setdefault(name, entry)
        if earlier is not entry and section != "tunables":
            self._problems.append(Problem(entry.place, f"already defined in {earlier.place.file}"))

    def _add_variant(self, variant: dict[str, Any], file: Place, index: int) -> None:
        place = file.key("variants").item(index, variant)
        if "variants" not in variant:
            self.variants.append(Entry(variant, place))
            return
        self._check_count(len(variant.get("cases", ())) * len(variant["variants"]), place)
        cases = list(cases_of(variant, place))
        self._check_count(len(cases) * len(variant["variants"]), place)
        stamps = [self._filler.fill(t, case, place) for case in cases for t in variant["variants"]]
        for position, stamped in enumerate(stamps):
            at = place.key("variants").item(position % len(variant["variants"]), stamped)
            problems = list(leftovers(stamped, at))
            problems = problems or [v.problem for v in violations(stamped, schema.VARIANT, at)]
            self._problems += problems
            if not problems:
                self.variants.append(Entry(stamped, at))

    def _check_count(self, more: int, place: Place) -> None:
        if len(self.variants) + more > limits.VARIANTS:
            raise fatal(place, f"a manifest may have {limits.VARIANTS} variants")

    def _include(self, include: dict[str, Any], place: Place, chain: tuple[Path, ...]) -> None:
        path = self._files.find(include["file"], folder_and_above(self.place.file), place)
        values = include.get("with", {})
        if path in chain:
            raise fatal(place, f"{include['file']} includes itself")
        if (path, values) in self._included:
            return
        self._included.append((path, values))
        if len(self._included) > limits.INCLUDES:
            raise fatal(place, f"a manifest may have {limits.INCLUDES} includes")
        fragment = parse_json(self._files.read(include["file"], path), path)
        filled = self._filler.fill(fragment, values, place)
        self._merge(filled, schema.FRAGMENT, Place(path), (*chain, path))
