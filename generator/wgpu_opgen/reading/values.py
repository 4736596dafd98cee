"""Reads the JSON that stands in an expression's position."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ..model import Declaration, Derive, Parameter
from ..problems import Place, Problem
from ..runtime.language.values import NULL
from ..runtime.planning.definition import TUNABLE_KINDS
from ..syntax.expressions import ParseError, parse_expression
from ..syntax.nodes import Const, Expr, Invalid, ListOf, MapOf, Source
from .document import Entry

_DESCRIBED = {"value", "description"}
_STRATEGY_DERIVES = [_DESCRIBED, {"value", "type"}, {"value", "type", "description"}]


def entries(parent: Mapping[str, Any], key: str, place: Place) -> dict[str, Entry]:
    """The map under `key`, each value with its place."""
    return {k: Entry(v, place.key(key).key(k)) for k, v in parent.get(key, {}).items()}


def items(parent: Mapping[str, Any], key: str, place: Place) -> list[Entry]:
    """The list under `key`, each value with its place."""
    return [Entry(v, place.key(key).item(i, v)) for i, v in enumerate(parent.get(key, ()))]


@dataclass
class ValueReader:
    problems: list[Problem] = field(default_factory=list)
    in_strategy: bool = False
    """A strategy's derives may state their types, and its passes may compute their names."""

    def report(self, place: Place, message: str) -> None:
        self.problems.append(Problem(place, message))

    def expression(self, value: Any, place: Place) -> Expr:
        """Strings are parsed, at any depth; other scalars stand for themselves."""
        if isinstance(value, list):
            return ListOf(tuple(self.expression(v, place.item(i)) for i, v in enumerate(value)))
        if isinstance(value, dict):
            members = (self.expression(item, place.key(key)) for key, item in value.items())
            return MapOf(tuple(value), tuple(members))
        if not isinstance(value, str):
            return Const(NULL if value is None else value)
        try:
            return Source(parse_expression(value), value, place)
        except ParseError as error:
            self.problems.append(Problem(place, str(error), value, error.at))
            return Invalid()

    def optional(self, parent: Mapping[str, Any], key: str, place: Place) -> Expr | None:
        return self.expression(parent[key], place.key(key)) if key in parent else None

    def guards(self, guards: Iterable[Entry]) -> tuple[Expr, ...]:
        return tuple(self.expression(*guard) for guard in guards)

    def derives(self, derives: Mapping[str, Entry]) -> tuple[Derive, ...]:
        read = []
        for name, (value, place) in derives.items():
            if name == "$use":
                self.report(place, "$use is an authoring macro, and must be expanded first")
                continue
            forms = _STRATEGY_DERIVES if self.in_strategy else [_DESCRIBED]
            stated = value if isinstance(value, dict) and set(value) in forms else {"value": value}
            expression = self.expression(stated["value"], place)
            description = str(stated.get("description", ""))
            declared = self.optional(stated, "type", place)
            read.append(Derive(name, expression, description, place, declared))
        return tuple(read)

    def declarations(self, declared: Mapping[str, Entry]) -> tuple[Declaration, ...]:
        """Each is a type, or an object that has one."""
        read = []
        for name, (value, place) in declared.items():
            stated = value if isinstance(value, dict) else {"type": value}
            kind = self.expression(stated["type"], place.key("type"))
            default = self.optional(stated, "default", place)
            read.append(Declaration(name, kind, default, stated.get("description", ""), place))
        return tuple(read)

    def tunables(self, tunables: Mapping[str, Entry]) -> tuple[Parameter, ...]:
        return tuple(
            Parameter(
                key=name,
                kind=TUNABLE_KINDS[type(value["default"])],
                default=value["default"],
                description=value.get("description", ""),
                place=place,
            )
            for name, (value, place) in tunables.items()
        )

    def requirements(self, parent: Mapping[str, Any], place: Place) -> tuple[Expr, ...]:
        """`requires`, as the guards that it means."""
        requires, at = parent.get("requires", {}), place.key("requires")
        guards = [f"device.features.has({name!r})" for name in requires.get("features", ())]
        for name, least in requires.get("limits", {}).items():
            guards.append(f"device.limits[{name!r}] >= {least:f}")
        if "subgroupMinSize" in requires:
            guards.append("has(device.adapterInfo, 'subgroupMinSize')")
            guards.append(f"device.adapterInfo.subgroupMinSize >= {requires['subgroupMinSize']:f}")
        if "subgroupMatrixConfigs" in requires:
            guards.append(f"device.hasSubgroupMatrix({requires['subgroupMatrixConfigs']!r})")
        return tuple(self.expression(guard, at) for guard in guards)

    def unique(self, what: str, named: Iterable[tuple[str, Place]]) -> None:
        seen = set()
        for name, place in named:
            if name in seen:
                self.report(place, f"duplicate {what} {name!r}")
            seen.add(name)
