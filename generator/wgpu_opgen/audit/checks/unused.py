"""Names that a manifest defines and nothing reads."""

import dataclasses
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from ...model import StorageBinding, passes_in
from ...problems import Place
from ...reading.document import Document
from ...reading.files import PackageFiles
from ...reading.values import ValueReader
from ...syntax.nodes import Const, Expr, Name, walk
from ..search import Search
from .base import Check, Finding


class Unused(Check):
    def findings(self, search: Search) -> Iterator[Finding]:
        # The model keeps neither the handles of a pass's bindings nor its `profile`.
        document = Document(self.manifest.place.file, PackageFiles(), [])
        places = defaultdict(list)
        for place, message in (*self._unbound(document), *self._unread(document)):
            # What an included file defines may be there for other ops.
            if place.file == self.manifest.place.file:
                places[message].append(place)
        for message, (first, *others) in places.items():
            more = f", here or in {len(others)} more places" if others else ""
            yield Finding("warning", "unused", first, message + more)

    def _unbound(self, document: Document) -> Iterator[tuple[Place, str]]:
        for variant in self.manifest.variants:
            bindings = (binding for step in passes_in(variant.steps) for binding in step.bindings)
            bound = [binding.source for binding in bindings if isinstance(binding, StorageBinding)]
            for scratch in variant.intermediates:
                if scratch not in bound:
                    yield variant.place, f"no pass binds the intermediate {scratch.id}"
        listed = [binding for step in _passes(document) for binding in step.get("bindings", ())]
        for name, entry in document.maps["bindings"].items():
            if name not in listed:
                yield entry.place, f"no pass lists the binding {name}"

    def _unread(self, document: Document) -> Iterator[tuple[Place, str]]:
        if (templates := self.subject.kernel.templates) is None:
            return  # There is no telling what they read.
        texts = (text for template in templates.values() for _, text in template.lines)
        read = {word for text in texts for word in re.findall(r"\w+", text)}
        read.update(_names_read(self.manifest))
        profiles = [step.get("profile", {}) for step in _passes(document)]
        read.update(_names_read(ValueReader().expression(profiles, self.manifest.place)))
        for place, what, name in self._definitions():
            if name not in read:
                yield place, f"nothing reads the {what} {name}"

    def _definitions(self) -> Iterator[tuple[Place, str, str]]:
        manifest = self.manifest
        derives, tunables = list(manifest.derives), list(manifest.tunables)
        for variant in manifest.variants:
            derives += variant.derives
            derives += (derive for step in passes_in(variant.steps) for derive in step.derives)
            tunables += variant.tunables
        yield from ((derive.place, "derive", derive.name) for derive in derives)
        yield from ((tunable.place, "tunable", tunable.key) for tunable in tunables)
        yield from ((arg.place, "argument", arg.key) for arg in manifest.args)
        # An attribute with a list of values may be there to refuse the others.
        yield from ((a.place, "attribute", a.key) for a in manifest.attributes if a.values is None)


def _passes(document: Document) -> Iterator[dict[str, Any]]:
    pending = [step for variant in document.variants for step in variant.value["passes"]]
    while pending:
        yield (step := pending.pop())
        pending += step.get("passes", ())


def _names_read(part: object) -> Iterator[str]:
    if isinstance(part, Expr):
        for node in walk(part):
            match node:
                case Name(name) | Const(str(name)):  # A member's name is a constant.
                    yield name
    elif isinstance(part, tuple):
        for item in part:
            yield from _names_read(item)
    elif dataclasses.is_dataclass(part):
        for field in dataclasses.fields(part):
            yield from _names_read(getattr(part, field.name))
