"""Reads a variant or a part, with its intermediates and passes."""

from dataclasses import dataclass, replace
from typing import Any

from .. import limits
from ..model import (
    Binding,
    Intermediate,
    Part,
    PartUse,
    Pass,
    Repeat,
    Step,
    StorageBinding,
    Variant,
)
from ..problems import Place, SourceError, fatal
from ..runtime.language.wording import unknown
from ..runtime.planning.plan import FOLD_WIDTH
from ..syntax.nodes import Binary, Call, Const, Expr, Source
from .bindings import BindingReader, conflicts, lookup
from .document import Entry
from .values import ValueReader, entries, items


@dataclass(frozen=True)
class VariantReader:
    reader: ValueReader
    bindings: BindingReader
    parameters: frozenset[str] = frozenset()
    """Those of the part that is being read."""

    def variant(self, entry: Entry, index: int) -> Variant:
        value, place = entry
        reader = self.reader
        scoped, intermediates = self.with_intermediates(value, place)
        return Variant(
            id=value.get("id", f"variant_{index}"),
            description=value.get("description", ""),
            priority=value.get("priority", 0),
            guards=reader.requirements(value, place) + reader.guards(items(value, "when", place)),
            demote_when=reader.guards(items(value, "demoteWhen", place)),
            superseded_by=tuple(value.get("supersededBy", ())),
            tunables=reader.tunables(entries(value, "tunables", place)),
            derives=reader.derives(entries(value, "derive", place)),
            intermediates=intermediates,
            steps=scoped._steps(value, place, depth=0),
            place=place,
        )

    def part(self, name: str, entry: Entry, kind: str) -> Part:
        value, place = entry
        reader = self.reader
        scoped, intermediates = self.with_intermediates(value, place)
        parameters = frozenset(value.get("parameters", ()))
        return Part(
            name=name,
            kind=kind,
            description=value.get("description", ""),
            parameters=reader.declarations(entries(value, "parameters", place)),
            place=place,
            derives=reader.derives(entries(value, "derive", place)),
            intermediates=intermediates,
            bindings=scoped._bindings(value, place),
            fields=scoped.bindings.fields(items(value, "fields", place)),
            shader=self._shader(value, place) if kind == "shader" else None,
            steps=replace(scoped, parameters=parameters)._steps(value, place, depth=0),
        )

    def with_intermediates(
        self, parent: dict[str, Any], place: Place
    ) -> "tuple[VariantReader, tuple[Intermediate, ...]]":
        """Those of `parent`, and a reader whose bindings can name them."""
        listed = items(parent, "intermediates", place)
        self.reader.unique("intermediate", ((item["id"], at) for item, at in listed))
        own = {item["id"]: self._intermediate(item, at) for item, at in listed}
        bindings = replace(self.bindings, intermediates={**self.bindings.intermediates, **own})
        return replace(self, bindings=bindings), tuple(own.values())

    def _intermediate(self, value: dict[str, Any], place: Place) -> Intermediate:
        if value["id"] in self.bindings.ports:
            self.reader.report(place, "an intermediate may not have a port's name")
        shape = self.reader.expression(value["shape"], place.key("shape"))
        return Intermediate(value["id"], value["dtype"], shape, value.get("zeroInit", False), place)

    def _steps(self, parent: dict[str, Any], place: Place, depth: int) -> tuple[Step, ...]:
        if depth > limits.LOOP_DEPTH:
            raise fatal(place, f"repeat groups may nest {limits.LOOP_DEPTH} deep")
        steps: list[Step | None] = []
        for index, (value, at) in enumerate(items(parent, "passes", place)):
            if "repeat" in value:
                count = self.reader.expression(value["repeat"]["count"], at.key("repeat.count"))
                inside = self._steps(value, at, depth + 1)
                steps.append(Repeat(count, value["repeat"]["index"], inside))
            elif "part" in value:
                steps.append(self.bindings.part(Entry(value, at), "passes"))
            else:
                steps.append(self._pass(value, at, f"pass_{index}"))
        return tuple(filter(None, steps))

    def _pass(self, value: dict[str, Any], place: Place, by_position: str) -> Pass:
        bindings = self._bindings(value, place)
        storage = [b.name for b in bindings if isinstance(b, StorageBinding) and not b.items]
        for pair, at in items(value, "viewAlias", place):
            for name in pair.values():
                if name not in storage:
                    self.reader.report(at, unknown("storage binding", name, storage))
        label = value.get("name", value.get("id", by_position))
        sizes = {
            k: self.reader.expression(*size)
            for k, size in entries(value, "dispatch", place).items()
        }
        # In the published format a name is plain text, whatever it starts with.
        may_refer = self.reader.in_strategy or label.removeprefix("$") in self.parameters
        is_balanced = value["dispatch"].get("balanced", False)
        return Pass(
            id=value.get("id", by_position if label.startswith("$") else label.rpartition(".")[2]),
            name=lookup(label, place.key("name")) if may_refer else Const(label),
            shader=self._shader(value, place),
            when=self.reader.guards(items(value, "when", place)),
            derives=self.reader.derives(entries(value, "derive", place)),
            bindings=bindings,
            dispatch=_grid(sizes, is_balanced),
            threads=(sizes["threads"], *_factors(sizes["workgroupSize"]))
            if "threads" in sizes
            else (),
            is_balanced=is_balanced,
            submit_after=value.get("submitAfter", False),
            view_alias=tuple(
                (pair["input"], pair["output"]) for pair in value.get("viewAlias", ())
            ),
            profile=ValueReader().expression(value.get("profile", {}), place),
            place=place,
        )

    def _shader(self, parent: dict[str, Any], place: Place) -> str | PartUse:
        if isinstance(shader := parent["shader"], str):
            return shader
        if use := self.bindings.part(Entry(shader, place.key("shader")), "shader"):
            return use
        raise SourceError([])

    def _bindings(self, parent: dict[str, Any], place: Place) -> tuple[Binding, ...]:
        listed = items(parent, "bindings", place)
        bound = [(b, entry.place) for entry in listed if (b := self.bindings.read(entry))]
        self.reader.problems += conflicts(bound, place.key("bindings"))
        return tuple(binding for binding, _ in bound)


def _grid(sizes: dict[str, Expr], is_balanced: bool) -> tuple[Expr, Expr, Expr]:
    one, width = Const(1), Const(FOLD_WIDTH)
    if "x" in sizes:
        return sizes["x"], sizes.get("y", one), sizes.get("z", one)
    count = sizes.get("workgroups") or _call("ceilDiv", sizes["threads"], sizes["workgroupSize"])
    rows = _call("ceilDiv", count, width)
    if is_balanced:
        return _call("ceilDiv", count, _call("max", one, rows)), rows, one
    return _call("min", count, width), rows, one


def _factors(size: Expr) -> list[Expr]:
    match size:
        case Source(Binary("*", left, right)):
            return [f for side in (left, right) for f in _factors(replace(size, tree=side))]
    return [size]


def _call(helper: str, *arguments: Expr) -> Expr:
    return Call("function", helper, arguments)
