"""Reads a pass's bindings, and fills in the keys that the format lets them leave out."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..model import Binding, Intermediate, Port, StorageBinding, StructField, UniformBinding
from ..problems import Place
from ..runtime.language.dtypes import DTYPES
from ..runtime.language.values import plain
from ..runtime.language.wording import unknown
from ..syntax.nodes import Call, Const, Expr, Invalid, Member, Name, Source
from .document import Entry
from .values import ValueReader, items


@dataclass(frozen=True)
class BindingReader:
    reader: ValueReader
    handles: Mapping[str, Entry]
    ports: Mapping[str, Port]
    outputs: frozenset[str]
    args: frozenset[str]
    intermediates: Mapping[str, Intermediate]

    def read(self, entry: Entry) -> Binding | None:
        value, place = entry
        if not isinstance(value, str):
            return self._binding(value, None, place)
        if value in self.handles:
            return self._binding(self.handles[value].value, value, self.handles[value].place)
        if value in self.ports or value in self.intermediates:
            return self._binding({"name": value}, None, place)
        known = [*self.handles, *self.ports, *self.intermediates]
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
            fields = items(value, "struct", place)
            self.reader.unique("field", ((field["name"], at) for field, at in fields))
            return UniformBinding(
                name=name,
                struct_name=value.get("structName", "Params"),
                fields=tuple(self._field(*field) for field in fields),
                when=when,
            )
        source = self._source(value, name, place)
        if source is None:
            return None
        writable = isinstance(source, Intermediate) or source.key in self.outputs
        return StorageBinding(
            name=name,
            source=source,
            writable=buffer == "storage" if buffer else writable,
            element=_lookup(value.get("elementType") or _scalar(source), place.key("elementType")),
            length=_lookup(value["length"], place.key("length")) if "length" in value else None,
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

    def _field(self, field: dict[str, Any], place: Place) -> StructField:
        name = field["name"]
        value = self.reader.optional(field, "value", place)
        default = self.reader.optional(field, "default", place)
        if value is None and name in self.args:
            value = Member(Name("args"), Const(name))
            if default is not None:
                value = Call("filter", "default", (value, default))
        if (value or default) is None:
            self.reader.report(place, f"needs a value, a default or an argument named {name!r}")
        return StructField(name, field["type"], value or default or Invalid())


def _scalar(source: Port | Intermediate) -> str:
    dtype = (source.storage or source.dtype) if isinstance(source, Port) else source.dtype
    return DTYPES[dtype].wgsl if dtype in DTYPES else f"${dtype}"


def _lookup(value: str | int, place: Place) -> Expr:
    """`$name` is one of the pass's values; anything else stands for itself."""
    if isinstance(value, str) and value.startswith("$"):
        return Source(Name(value[1:], at=1), value, place)
    return Const(plain(value))
