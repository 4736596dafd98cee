"""Checks what shows only once an op's parts stand where its strategies use them."""

from collections.abc import Iterable, Iterator

from ..model import Binding, Manifest, PartUse, StructField, UniformBinding
from ..problems import Place, Problem
from ..reading.bindings import conflicts


def binding_conflicts(manifest: Manifest) -> Iterator[Problem]:
    parts = manifest.all_parts

    def bindings(listed: Iterable[Binding], place: Place) -> Iterator[tuple[Binding, Place]]:
        for binding in listed:
            if isinstance(binding, PartUse) and not binding.when:
                yield from bindings(parts[binding.name].bindings, parts[binding.name].place)
            else:
                yield binding, place

    def fields(listed: Iterable[StructField | PartUse]) -> Iterator[StructField]:
        for field in listed:
            yield from fields(parts[field.name].fields) if isinstance(field, PartUse) else [field]

    for owner in manifest.lineage:
        for step in owner.passes:
            bound = list(bindings(step.bindings, step.place.key("bindings")))
            yield from conflicts(bound, step.place.key("bindings"))
            for uniform in (binding for binding, _ in bound if isinstance(binding, UniformBinding)):
                names = [field.name for field in fields(uniform.fields)]
                for name in dict.fromkeys(name for name in names if names.count(name) > 1):
                    yield Problem(manifest.place, f"{uniform.name} gets the field {name!r} twice")
