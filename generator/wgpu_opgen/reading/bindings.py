"""Reads a pass's bindings, and fills in the keys that the format lets them leave out."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from ..model import (
    Binding,
    Intermediate,
    PartUse,
    Port,
    StorageBinding,
    StructField,
    UniformBinding,
)
from ..problems import Place, Problem
from ..runtime.language.dtypes import DTYPES
from ..runtime.language.values import plain
from ..runtime.language.wording import unknown
from ..syntax.nodes import Call, Const, Expr, Invalid, Member, Name, Source
from .document import Entry
from .values import ValueReader, entries, items


@dataclass(frozen=True)
class BindingReader:
    reader: ValueReader
    handles: Mapping[str, Entry]
    ports: Mapping[str, Port]
    outputs: frozenset[str]
    args: frozenset[str]
    intermediates: Mapping[str, Intermediate]
    parts: Mapping[str, str]
    """The kind of each."""
    listed: set[str] = field(default_factory=set)
    """The handles that have been read."""

    def part(self, entry: Entry, kind: str) -> PartUse | None:
        value, place = entry
        name = value["part"]
        if self.parts.get(name) != kind:
            alike = [other for other, its_kind in self.parts.items() if its_kind == kind]
            self.reader.report(place, unknown(f"{kind} part", name, alike))
            return None
        given = entries(value, "with", place).items()
        return PartUse(
            name=name,
            arguments={key: self.reader.expression(*argument) for key, argument in given},
            when=self.reader.guards(items(value, "when", place)),
            place=place,
        )

    def fields(self, listed: list[Entry]) -> tuple[StructField | PartUse, ...]:
        self.reader.unique("field", ((f["name"], at) for f, at in listed if "name" in f))
        read = (self.part(e, "fields") if "part" in e.value else self._field(*e) for e in listed)
        return tuple(filter(None, read))

    def read(self, entry: Entry) -> Binding | None:
        value, place = entry
        if not isinstance(value, str):
            is_part = "part" in value
            return self.part(entry, "bindings") if is_part else self._binding(value, None, place)
        if value in self.handles:
            self.listed.add(value)
            return self._binding(self.handles[value].value, value, self.handles[value].place)
        if self.parts.get(value) == "bindings":
            return self.part(Entry({"part": value}, place), "bindings")
        if value in self.ports or value in self.intermediates:
            return self._binding({"name": value}, None, place)
        parts = (name for name, kind in self.parts.items() if kind == "bindings")
        known = [*self.handles, *parts, *self.ports, *self.intermediates]
        self.reader.report(place, unknown("binding", value, dict.fromkeys(known)))
        return None

    def _binding(self, value: dict[str, Any], handle: str | None, place: Place) -> Binding | None:
        name = value.get("name") or handle or value.get("arg") or value.get("scratch")
        if not (name and name.isascii() and name.isidentifier()):
            self.reader.report(place, "needs a name that WGSL can use")
            return None
        when = self.reader.guards(items(value, "when", place))
        buffer = value.get("buffer", "uniform" if "struct" in value else None)
        if ("struct" in value) != (buffer == "uniform"):
            self.reader.report(place, "a binding is a uniform if, and only if, it has a struct")
            return None
        if buffer == "uniform":
            return UniformBinding(
                name=name,
                struct_name=value.get("structName", "Params"),
                fields=self.fields(items(value, "struct", place)),
                when=when,
            )
        source = self._source(value, name, place)
        if source is None:
            return None
        if isinstance(source, Port) and source.host:
            advice = f"pass hostValues.{source.key} in a uniform"
            self.reader.report(place, f"a host input has no buffer to bind: {advice}")
            return None
        if isinstance(source, Port) and source.view:
            self.reader.report(place, f"a view has no buffer of its own: bind {source.view}")
            return None
        if ("items" in value) != (isinstance(source, Port) and source.variadic):
            self.reader.report(place, "a binding has items if, and only if, its port is variadic")
            return None
        if not source.dtype and "elementType" not in value:
            self.reader.report(place, "needs an elementType, since its port has no dtype")
            return None
        writable = isinstance(source, Intermediate) or source.key in self.outputs
        return StorageBinding(
            name=name,
            source=source,
            writable=buffer == "storage" if buffer else writable,
            element=lookup(value.get("elementType") or _scalar(source), place.key("elementType")),
            length=lookup(value["length"], place.key("length")) if "length" in value else None,
            items=self.reader.optional(value, "items", place),
            when=when,
        )

    def _source(self, value: dict[str, Any], name: str, place: Place) -> Port | Intermediate | None:
        candidates: Mapping[str, Port | Intermediate]
        if "scratch" in value:
            what, key, candidates = "intermediate", value["scratch"], self.intermediates
        else:
            what, key = "port", value.get("arg", name)
            candidates = {**self.ports, **self.intermediates}
        if key not in candidates:
            self.reader.report(place, unknown(what, key, candidates))
        return candidates.get(key)

    def _field(self, stated: dict[str, Any], place: Place) -> StructField:
        name = stated["name"]
        if listed := self.reader.optional(stated, "each", place):
            if stated.keys() & {"value", "default"}:
                self.reader.report(place, "a field with each has no value or default")
            return StructField(name, stated["type"], listed, is_list=True)
        value = self.reader.optional(stated, "value", place)
        default = self.reader.optional(stated, "default", place)
        if value is None and name in self.args:
            value = Member(Name("args"), Const(name))
            if default is not None:
                value = Call("filter", "default", (value, default))
        if (value or default) is None:
            self.reader.report(place, f"needs a value, a default or an argument named {name!r}")
        return StructField(name, stated["type"], value or default or Invalid())


def _scalar(source: Port | Intermediate) -> str:
    dtype = (source.storage or source.dtype) if isinstance(source, Port) else source.dtype
    return DTYPES[dtype].wgsl if dtype in DTYPES else f"${dtype}"


def lookup(value: str | int, place: Place) -> Expr:
    """`$name` is one of the pass's values; anything else stands for itself."""
    if isinstance(value, str) and value.startswith("$"):
        return Source(Name(value[1:], at=1), value, place)
    return Const(plain(value))


def conflicts(bound: Iterable[tuple[Binding, Place]], place: Place) -> Iterator[Problem]:
    """Among the bindings of one pass. Two conditional ones may offer alternatives for a name."""
    names: set[str] = set()
    structs: dict[str, list[object]] = {}
    buffers: dict[int, StorageBinding] = {}
    for binding, at in bound:
        if binding.when or isinstance(binding, PartUse):
            continue
        if binding.name in names:
            yield Problem(at, f"duplicate WGSL name {binding.name!r}")
        names.add(binding.name)
        if isinstance(binding, UniformBinding):
            layout: list[object] = [(f.name, getattr(f, "type", None)) for f in binding.fields]
            if structs.setdefault(binding.struct_name, layout) != layout:
                yield Problem(place, f"two different structs are named {binding.struct_name}")
            continue
        other = buffers.setdefault(id(binding.source), binding)
        if other is not binding and not binding.items and (other.writable or binding.writable):
            message = f"{other.name} and {binding.name} bind one buffer, and one writes to it"
            yield Problem(place, message)
