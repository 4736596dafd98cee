"""Expressions. The parser gives the first group; analysis replaces some with the second."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from functools import cache
from typing import Any, cast, dataclass_transform

from ..problems import Place
from .types import ANY, Type


@dataclass(frozen=True, eq=False, kw_only=True)
class Expr:
    at: int = 0
    """The offset in a manifest's expression, or the line in a template."""
    type: Type = ANY


@dataclass_transform(frozen_default=True, eq_default=False)
def node(cls: type[Any]) -> Any:
    return dataclass(frozen=True, eq=False)(cls)


@node
class Source(Expr):
    """An expression of a manifest, with where it was written."""

    tree: Expr
    text: str
    place: Place


@node
class Invalid(Expr):
    """Stands where a problem has been reported, so that the search for more can go on."""


@node
class Const(Expr):
    value: Any


@node
class Name(Expr):
    id: str


@node
class ListOf(Expr):
    items: tuple[Expr, ...]


@node
class MapOf(Expr):
    keys: tuple[str, ...]
    values: tuple[Expr, ...]


@node
class Member(Expr):
    """`owner.key` or `owner[key]`."""

    owner: Expr
    key: Expr


@node
class Call(Expr):
    """A call, or a filter or test, whose subject is then the first argument."""

    form: str
    """"function", "method", "filter", "test" or "slice"."""
    name: str
    arguments: tuple[Expr, ...]
    keywords: tuple[str, ...] = ()
    """The names of the last arguments."""


@node
class Unary(Expr):
    op: str
    operand: Expr


@node
class Binary(Expr):
    """After analysis, only where Python's operator means the same."""

    op: str
    left: Expr
    right: Expr


@node
class Conditional(Expr):
    test: Expr
    then: Expr
    otherwise: Expr


@node
class Clause(Expr):
    """`for targets in items if test`."""

    targets: tuple[str, ...]
    items: Expr
    test: Expr


@node
class Comprehension(Expr):
    entry: Expr
    clauses: tuple[Clause, ...]


@node
class Target(Expr):
    """A variable of a comprehension around it."""

    name: str


@dataclass(eq=False)
class Symbol:
    """Something with a name in the generated code."""

    source_name: str
    type: Type = ANY
    is_member: bool = False
    """Whether it belongs to the call or the shader, and not to a function."""
    value: Expr | None = None
    """What a derive stands for."""
    name: str = ""
    module: str | None = None
    """Where in the package it is defined, if it has to be imported."""


@node
class Ref(Expr):
    symbol: Symbol


@node
class Attribute(Expr):
    owner: Expr
    name: str


@node
class Subscript(Expr):
    """Python's own `owner[key]`, which fails where there is no such entry."""

    owner: Expr
    key: Expr


@node
class Bounds(Expr):
    """The key of a slice: its start, stop and step, each undefined where it is left open."""

    parts: tuple[Expr, ...]


@node
class Apply(Expr):
    """A call of one of the runtime's functions, or of a built-in one."""

    function: Callable[..., Any]
    arguments: tuple[Expr, ...]
    keywords: tuple[str, ...] = ()


@node
class Invoke(Expr):
    """A call of something that the sources define: a macro, function, record or part."""

    macro: Symbol
    arguments: tuple[Expr, ...]
    keywords: tuple[Symbol, ...] = ()


@node
class Text(Expr):
    """Joins strings and integers."""

    parts: tuple[Expr, ...]


@cache
def _field_names(kind: Any) -> tuple[str, ...]:
    return tuple(field.name for field in fields(kind) if field.name not in ("at", "type"))


def contents(expr: Expr) -> Iterator[Any]:
    """The values of a node's own fields, with tuples flattened."""
    for name in _field_names(cast(Any, type(expr))):
        value = getattr(expr, name)
        yield from value if isinstance(value, tuple) else (value,)


def walk(expr: Expr) -> Iterator[Expr]:
    pending = [expr]
    while pending:
        current = pending.pop()
        yield current
        pending += [part for part in contents(current) if isinstance(part, Expr)][::-1]


def map_children(expr: Expr, change: Callable[[Expr], Expr]) -> Expr:
    def changed(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(changed, value))
        return change(value) if isinstance(value, Expr) else value

    return replace(
        expr, **{name: changed(getattr(expr, name)) for name in _field_names(cast(Any, type(expr)))}
    )


def symbols_in(expr: Expr) -> Iterator[Symbol]:
    return (part.symbol for part in walk(expr) if isinstance(part, Ref))
