"""Checks what shows only once an op's parts stand where its strategies use them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from ..model import (
    Binding,
    Intermediate,
    Manifest,
    Part,
    PartUse,
    Pass,
    Port,
    StorageBinding,
    StructField,
    UniformBinding,
    Variant,
    flattened,
)
from ..problems import Place, Problem
from ..reading.bindings import conflicts


def link_problems(op: Manifest) -> Iterator[Problem]:
    linker = _Linker(op)
    for owner in op.lineage:
        for step in owner.passes:
            yield from linker.pass_problems(step)
        for variant in owner.variants:
            yield from linker.scratch_problems(variant)
            yield from linker.count_problems(variant)


@dataclass(frozen=True)
class _Linker:
    op: Manifest

    def pass_problems(self, step: Pass) -> Iterator[Problem]:
        place = step.place.key("bindings")
        bound = list(self._bindings(step.bindings, place))
        yield from conflicts(bound, place)
        for uniform in (binding for binding, _ in bound if isinstance(binding, UniformBinding)):
            names = [field.name for field in uniform.fields]
            if not names:
                yield Problem(self.op.place, f"{uniform.name} gets no field, at {place}")
            for name in dict.fromkeys(name for name in names if names.count(name) > 1):
                yield Problem(self.op.place, f"{uniform.name} gets the field {name!r} twice")

    def scratch_problems(self, variant: Variant) -> Iterator[Problem]:
        """A plan tells its intermediates apart by id, so two of one id would share memory."""
        seen: dict[str, Intermediate] = {}
        for owner in (*self.op.lineage, *self._bodies(variant)):
            for item in owner.intermediates:
                if (first := seen.setdefault(item.id, item)) is not item:
                    yield Problem(item.place, f"{first.place} has this id, in the same plan")

    def count_problems(self, variant: Variant) -> Iterator[Problem]:
        owners = (*self.op.lineage, *self._bodies(variant))
        dtypes = {item.id: item.dtype for owner in owners for item in owner.intermediates}
        for port in self.op.outputs:
            if port.counted and dtypes.get(port.counted.by) != "uint32":
                needed = f"the uint32 intermediate {port.counted.by}, which counts {port.key}"
                yield Problem(variant.place, f"needs {needed}")

    def _bodies(self, body: Variant | Part) -> Iterator[Variant | Part]:
        yield body
        steps = list(flattened(body.steps))
        bindings = [b for step in steps if isinstance(step, Pass) for b in step.bindings]
        for use in (*steps, *bindings, *(body.bindings if isinstance(body, Part) else ())):
            if isinstance(use, PartUse):
                yield from self._bodies(self.op.all_parts[use.name])

    def _bindings(self, listed: Iterable[Binding], place: Place) -> Iterator[tuple[Binding, Place]]:
        """With their parts put in place, and with the op's own ports."""
        for binding in listed:
            if isinstance(binding, PartUse):
                part = self.op.all_parts[binding.name]
                for inner, at in self._bindings(part.bindings, part.place):
                    yield replace(inner, when=binding.when + inner.when), at
            elif isinstance(binding, UniformBinding):
                yield replace(binding, fields=tuple(self._fields(binding.fields))), place
            else:
                yield self._with_own_port(binding), place

    def _fields(self, listed: Iterable[StructField | PartUse]) -> Iterator[StructField]:
        for field in listed:
            if isinstance(field, PartUse):
                yield from self._fields(self.op.all_parts[field.name].fields)
            else:
                yield field

    def _with_own_port(self, binding: StorageBinding) -> StorageBinding:
        if not isinstance(binding.source, Port):
            return binding
        key = binding.source.key
        for user in reversed(self.op.lineage):
            key = user.aliases.get(key, key)
        ports = {port.key: port for port in (*self.op.outputs, *self.op.inputs)}
        return replace(binding, source=ports.get(key, binding.source))
