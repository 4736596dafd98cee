"""Types that the sources declare, and calls of what they define: macros, records and parts.

A shared file is compiled without knowing its users, so it trusts its declarations. Each user's
values are held to them here.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ..runtime.language import values
from ..runtime.language.wording import listed, suggestion, unknown
from ..syntax import types
from ..syntax.nodes import (
    Comprehension,
    Expr,
    Invalid,
    Invoke,
    ListOf,
    Member,
    Name,
    Ref,
    Source,
    Symbol,
)
from ..syntax.types import Kind, Type
from .arithmetic import demanded
from .constants import apply, is_constant, list_of, value_of
from .functions import BadCall

_SCALAR_TYPES = {
    "bool": types.BOOL,
    "int": types.INT,
    "size": types.SIZE,
    "positive": types.POSITIVE,
    "float": types.FLOAT,
    "string": types.STRING,
    "any": types.ANY,
}
FAULTY_TYPE = replace(types.ANY)
"""Stands, by its identity, for a type that has been reported. Every value fits it."""


@dataclass(eq=False)
class Signature:
    symbol: Symbol
    result: Type
    parameters: dict[str, Symbol] = field(default_factory=dict)
    defaults: dict[str, Expr] = field(default_factory=dict)
    by_keyword: bool = False
    """Whether every argument is passed under its name, however the source gives it."""

    @property
    def is_record(self) -> bool:
        """As against a function that gives one."""
        return self.by_keyword and self.result.record is not None

    def call(self, arguments: Sequence[Expr], keywords: Sequence[str] = ()) -> Expr:
        """`keywords` name the last arguments."""
        names = list(self.parameters)
        positional = len(arguments) - len(keywords)
        given = [*names[:positional], *keywords]
        if stray := next((name for name in keywords if name not in names), None):
            raise BadCall(f"has no parameter {stray!r}{suggestion(stray, names)}")
        if positional > len(names) or len(set(given)) < len(given):
            raise BadCall(f"takes ({', '.join(names)})")
        if missing := [name for name in names if name not in (*given, *self.defaults)]:
            raise BadCall(f"needs {listed(missing, 'and')}")
        converted = []
        for name, argument in zip(given, arguments, strict=True):
            try:
                converted.append(conformed(argument, self.parameters[name].type))
            except BadCall as error:
                raise BadCall(f"is called wrongly: {name} {error}") from None
        named = given if self.by_keyword else given[positional:]
        symbols = tuple(self.parameters[name] for name in named)
        return Invoke(self.symbol, tuple(converted), symbols, type=self.result)


def declared_type(written: Expr, imported: Mapping[str, Signature]) -> Type:
    known = _SCALAR_TYPES | {name: s.result for name, s in imported.items() if s.is_record}
    match written:
        case Source(tree):
            return declared_type(tree, imported)
        case Member(Name("list"), element):
            return types.list_of(declared_type(element, imported))
        case Name(name) if name in known:
            return known[name]
        case Name(name):
            raise BadCall(unknown("type", name, known))
        case Invalid():
            return types.ANY
    raise BadCall("a type is a name such as size, or list[...] of one")


def type_name(value: Type) -> str:
    if value.record:
        return value.record.name
    if value.kind is Kind.LIST and value.element:
        return f"list[{type_name(value.element)}]"
    if value.kind is Kind.NUMBER and value.whole:
        return "positive" if value.positive else "size" if value.natural else "int"
    return {Kind.NUMBER: "float", Kind.NOTHING: "undefined"}.get(
        value.kind, value.kind.name.lower()
    )


def conformed(value: Expr, declared: Type) -> Expr:
    """`value`, with a check at run time where its type does not show that it fits."""
    given = value.type
    if declared is FAULTY_TYPE or _is_reported(value):
        return value
    if declared.kind is Kind.ANY and given.record:
        raise BadCall(f"is a {given.record.name}, and so must be declared as one")
    value = _demanded_throughout(value, declared)
    if not _fits(value.type, declared):
        value = _converted(value, declared)
    if is_constant(value) and not _in_range(value_of(value), declared):
        raise BadCall(f"must be {type_name(declared)}, got {value_of(value)}")
    return value


def _demanded_throughout(value: Expr, declared: Type) -> Expr:
    if declared.kind in (Kind.ANY, Kind.BOOL):
        return value
    match value, declared.element:
        case ListOf(items), Type() as element:
            return list_of(*(_demanded_throughout(item, element) for item in items))
        case Comprehension(entry, clauses), Type() as element:
            entry = _demanded_throughout(entry, element)
            return Comprehension(entry, clauses, type=types.list_of(entry.type))
    return demanded(value)


def _is_reported(value: Expr) -> bool:
    if isinstance(value, Ref) and value.symbol.value:
        return _is_reported(value.symbol.value)
    return isinstance(value, Invalid)


def _converted(value: Expr, declared: Type) -> Expr:
    given = value.type
    if declared.kind is Kind.BOOL and given.kind in (Kind.BOOL, Kind.ANY, Kind.NOTHING):
        return apply(values.truthy, declared, value)
    if given.kind in (declared.kind, Kind.ANY) and (check := _check_for(declared, given)):
        checked = apply(check, declared, value)
        # A constant that passes its check is folded.
        if is_constant(value) and not is_constant(checked):
            raise BadCall(f"must be {type_name(declared)}, got {value_of(value)}")
        return checked
    doubt = " that may be undefined" * (given.missing and given.kind is declared.kind)
    raise BadCall(f"must be {type_name(declared)}, got {type_name(given)}{doubt}")


def _check_for(declared: Type, given: Type) -> Callable[[Any], object] | None:
    if element := declared.element:
        entries = types.element_of(given)
        if element.whole and entries.kind in (Kind.NUMBER, Kind.ANY):
            return values.wholes
        is_open = entries.kind in (element.kind, Kind.ANY) and not element.record
        return values.to_list if is_open or _fits(entries, element) else None
    if declared.kind is Kind.NUMBER:
        return values.whole if declared.whole else values.number
    return values.text if declared.kind is Kind.STRING else None


def _fits(given: Type, declared: Type) -> bool:
    if declared.kind is Kind.ANY:
        return True
    if given.missing:
        return False
    if declared.element and given.element:
        return given.element == types.NOTHING or _fits(given.element, declared.element)
    is_alike = given.kind is declared.kind and given.record is declared.record
    return is_alike and given.whole >= declared.whole


def _in_range(value: object, declared: Type) -> bool:
    if isinstance(value, tuple):
        return all(_in_range(entry, declared.element or types.ANY) for entry in value)
    return not (declared.natural and isinstance(value, int) and value < declared.positive)
