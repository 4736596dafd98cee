"""Names that a manifest defines and nothing reads."""

import dataclasses
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from ...model import Kernel, Manifest, Part, PartUse, StorageBinding, Variant, passes_in
from ...problems import Place
from ...syntax.nodes import Const, Expr, Name, walk
from ..search import Search
from .base import Check, Finding


class Unused(Check):
    def findings(self, search: Search) -> Iterator[Finding]:
        places = defaultdict(list)
        for place, message in (*self._unbound(), *self._unread()):
            # What a strategy or an included file defines may be there for other ops.
            if place.file == self.manifest.place.file:
                places[message].append(place)
        for message, (first, *others) in places.items():
            more = f", here or in {len(others)} more places" if others else ""
            yield Finding("warning", "unused", first, message + more)

    def _unbound(self) -> Iterator[tuple[Place, str]]:
        manifest = self.manifest
        owners: list[Manifest | Variant | Part] = [manifest, *manifest.variants, *manifest.parts]
        for owner in owners:
            bound = [part.source for part in contents(owner) if isinstance(part, StorageBinding)]
            for scratch in owner.intermediates:
                if scratch not in bound:
                    yield owner.place, f"no pass binds the intermediate {scratch.id}"
        for name, place in manifest.unlisted_bindings.items():
            yield place, f"no pass lists the binding {name}"
        uses = (part for owner in manifest.lineage for part in contents(owner))
        used = {use.name for use in uses if isinstance(use, PartUse)}
        yield from (
            (p.place, f"nothing uses the part {p.name}")
            for p in manifest.parts
            if p.name not in used
        )

    def _unread(self) -> Iterator[tuple[Place, str]]:
        if self.subject.kernel.templates is None:
            return  # There is no telling what they read.
        read = {
            name
            for kernel in (self.subject.kernel, *self.manifest.uses)
            for name in _names_read(kernel)
        }
        for place, what, name in self._definitions():
            if name not in read:
                yield place, f"nothing reads the {what} {name}"

    def _definitions(self) -> Iterator[tuple[Place, str, str]]:
        manifest = self.manifest
        derives, tunables = list(manifest.derives), list(manifest.tunables)
        bodies: list[Variant | Part] = [*manifest.variants, *manifest.parts]
        for body in bodies:
            derives += body.derives
            derives += (derive for step in passes_in(body.steps) for derive in step.derives)
        tunables += (tunable for variant in manifest.variants for tunable in variant.tunables)
        yield from ((derive.place, "derive", derive.name) for derive in derives)
        yield from ((tunable.place, "tunable", tunable.key) for tunable in tunables)
        yield from ((arg.place, "argument", arg.key) for arg in manifest.args)
        # An attribute with a list of values may be there to refuse the others.
        yield from ((a.place, "attribute", a.key) for a in manifest.attributes if a.values is None)


def _names_read(kernel: Kernel) -> Iterator[str]:
    for template in (kernel.templates or {}).values():
        yield from (word for _, text in template.lines for word in re.findall(r"\w+", text))
    manifest = kernel.manifest
    # A need reads the derive that meets it, and a parameter takes the value of its name.
    yield from (need.name for need in manifest.needs)
    yield from (parameter.name for part in manifest.parts for parameter in part.parameters)
    for expression in (part for part in contents(manifest) if isinstance(part, Expr)):
        for node in walk(expression):
            match node:
                case Name(name) | Const(str(name)):  # A member's name is a constant.
                    yield name


def contents(part: object) -> Iterator[object]:
    """`part` and all that it holds, down to its expressions. Other files are left out."""
    yield part
    if isinstance(part, tuple | Mapping):
        for item in part.values() if isinstance(part, Mapping) else part:
            yield from contents(item)
    elif dataclasses.is_dataclass(part) and not isinstance(part, Expr):
        for field in dataclasses.fields(part):
            if field.name not in ("uses", "imports"):
                yield from contents(getattr(part, field.name))
