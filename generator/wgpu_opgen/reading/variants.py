"""Reads a variant with its intermediates and passes."""

from dataclasses import dataclass, replace
from typing import Any

from .. import limits
from ..model import Intermediate, Pass, Repeat, StorageBinding, UniformBinding, Variant
from ..problems import Place, fatal
from ..runtime.language.wording import unknown
from ..runtime.planning.plan import FOLD_WIDTH
from ..syntax.nodes import Call, Const, Expr
from .bindings import BindingReader
from .document import Entry
from .values import ValueReader, entries, items


@dataclass(frozen=True)
class VariantReader:
    reader: ValueReader
    bindings: BindingReader

    def variant(self, entry: Entry, index: int) -> Variant:
        value, place = entry
        reader = self.reader
        listed = items(value, "intermediates", place)
        reader.unique("intermediate", ((item["id"], at) for item, at in listed))
        intermediates = {item["id"]: self._intermediate(item, at) for item, at in listed}
        scoped = replace(self, bindings=replace(self.bindings, intermediates=intermediates))
        return Variant(
            id=value.get("id", f"variant_{index}"),
            description=value.get("description", ""),
            priority=value.get("priority", 0),
            guards=reader.requirements(value, place) + reader.guards(items(value, "when", place)),
            demote_when=reader.guards(items(value, "demoteWhen", place)),
            superseded_by=tuple(value.get("supersededBy", ())),
            tunables=reader.tunables(entries(value, "tunables", place)),
            derives=reader.derives(entries(value, "derive", place)),
            intermediates=tuple(intermediates.values()),
            steps=scoped._steps(value, place, depth=0),
            place=place,
        )

    def _intermediate(self, value: dict[str, Any], place: Place) -> Intermediate:
        if value["id"] in self.bindings.ports:
            self.reader.report(place, "an intermediate may not have a port's name")
        shape = self.reader.expression(value["shape"], place.key("shape"))
        return Intermediate(value["id"], value["dtype"], shape, value.get("zeroInit", False))

    def _steps(self, parent: dict[str, Any], place: Place, depth: int) -> tuple[Pass | Repeat, ...]:
        if depth > limits.LOOP_DEPTH:
            raise fatal(place, f"repeat groups may nest {limits.LOOP_DEPTH} deep")
        steps: list[Pass | Repeat] = []
        for index, (value, at) in enumerate(items(parent, "passes", place)):
            if "repeat" in value:
                count = self.reader.expression(value["repeat"]["count"], at.key("repeat.count"))
                inside = self._steps(value, at, depth + 1)
                steps.append(Repeat(count, value["repeat"]["index"], inside))
            else:
                steps.append(self._pass(value, at, value.get("id", f"pass_{index}")))
        return tuple(steps)

    def _pass(self, value: dict[str, Any], place: Place, pass_id: str) -> Pass:
        listed = items(value, "bindings", place)
        bound = [(b, entry.place) for entry in listed if (b := self.bindings.read(entry))]
        # Two conditional bindings may offer alternatives for one name.
        self.reader.unique("WGSL name", ((b.name, at) for b, at in bound if not b.when))
        always = [binding for binding, _ in bound if not binding.when]
        self._check_conflicts(always, place.key("bindings"))
        storage = [binding.name for binding, _ in bound if isinstance(binding, StorageBinding)]
        for pair, at in items(value, "viewAlias", place):
            for name in pair.values():
                if name not in storage:
                    self.reader.report(at, unknown("storage binding", name, storage))
        return Pass(
            id=pass_id,
            name=value.get("name", pass_id),
            shader=value["shader"],
            when=self.reader.guards(items(value, "when", place)),
            derives=self.reader.derives(entries(value, "derive", place)),
            bindings=tuple(binding for binding, _ in bound),
            dispatch=self._dispatch(value["dispatch"], place.key("dispatch")),
            submit_after=value.get("submitAfter", False),
            view_alias=tuple(
                (pair["input"], pair["output"]) for pair in value.get("viewAlias", ())
            ),
            place=place,
        )

    def _check_conflicts(self, bindings: list[StorageBinding | UniformBinding], at: Place) -> None:
        structs: dict[str, list[tuple[str, str]]] = {}
        buffers: dict[int, StorageBinding] = {}
        for binding in bindings:
            if isinstance(binding, UniformBinding):
                layout = [(field.name, field.type) for field in binding.fields]
                if structs.setdefault(binding.struct_name, layout) != layout:
                    self.reader.report(at, f"two different structs are named {binding.struct_name}")
                continue
            other = buffers.setdefault(id(binding.source), binding)
            if other is not binding and (other.writable or binding.writable):
                message = f"{other.name} and {binding.name} bind one buffer, and one writes to it"
                self.reader.report(at, message)

    def _dispatch(self, value: dict[str, Any], place: Place) -> tuple[Expr, Expr, Expr]:
        sizes = {key: self.reader.expression(size, place.key(key)) for key, size in value.items()}
        one, width = Const(1), Const(FOLD_WIDTH)
        if "x" in sizes:
            return sizes["x"], sizes.get("y", one), sizes.get("z", one)
        count = sizes.get("workgroups") or _call(
            "ceilDiv", sizes["threads"], sizes["workgroupSize"]
        )
        return _call("min", count, width), _call("ceilDiv", count, width), one


def _call(helper: str, *arguments: Expr) -> Expr:
    return Call("function", helper, arguments)
