"""Moves between Python values and the expressions that denote them."""

import math
from collections.abc import Callable
from typing import Any

from ..runtime.language import values
from ..syntax import types
from ..syntax.nodes import Apply, Const, Expr, ListOf, MapOf, Ref
from ..syntax.types import Kind, Type

_LONGEST_FOLDED = 200


def literal(value: Any) -> Expr:
    if isinstance(value, tuple):
        return list_of(*map(literal, value))
    if isinstance(value, dict):
        return MapOf(tuple(value), tuple(map(literal, value.values())), type=types.MAP)
    if values.is_number(value) and abs(value) > 2**53:
        value = float(value) if abs(value) < 2**1024 else math.inf if value > 0 else -math.inf
    return Const(value, type=_scalar_type(value))


def list_of(*items: Expr) -> Expr:
    return ListOf(items, type=types.list_of(types.join(*(item.type for item in items))))


def _scalar_type(value: Any) -> Type:
    if values.is_number(value):
        whole, finite = isinstance(value, int), math.isfinite(value)
        return Type(Kind.NUMBER, None, whole, finite, natural=not value < 0, positive=value > 0)
    if values.is_missing(value):
        return types.UNDEFINED if value is None else types.NULL
    return types.BOOL if isinstance(value, bool) else types.STRING


def behind_name(expr: Expr) -> Expr:
    """The constant that a derive names, or else `expr`. The name stays where nothing folds."""
    value = expr.symbol.value if isinstance(expr, Ref) else None
    return value if isinstance(value := value and behind_name(value), Const) else expr


def is_constant(expr: Expr) -> bool:
    if isinstance(expr, ListOf | MapOf):
        return all(map(is_constant, expr.items if isinstance(expr, ListOf) else expr.values))
    return isinstance(behind_name(expr), Const)


def value_of(expr: Expr) -> Any:
    if isinstance(expr, ListOf):
        return tuple(map(value_of, expr.items))
    if isinstance(expr, MapOf):
        return dict(zip(expr.keys, map(value_of, expr.values), strict=True))
    constant = behind_name(expr)
    assert isinstance(constant, Const)
    return constant.value


def is_literally(expr: Expr, value: object) -> bool:
    expr = behind_name(expr)
    return isinstance(expr, Const) and type(expr.value) is type(value) and expr.value == value


def folded(expr: Expr, function: Callable[..., Any], *operands: Expr) -> Expr:
    """The value of `expr`, which is `function(*operands)`, if it is known now and is short.

    What fails stays as it is, to fail at run time and only if it is reached.
    """
    if not all(map(is_constant, operands)):
        return expr
    try:
        value = function(*map(value_of, operands))
    except values.EVALUATION_ERRORS:
        return expr
    short = len(value) <= _LONGEST_FOLDED if isinstance(value, tuple | str) else True
    return literal(value) if short and len(repr(value)) <= _LONGEST_FOLDED else expr


def apply(function: Callable[..., Any], result: Type, *arguments: Expr) -> Expr:
    return folded(Apply(function, arguments, type=result), function, *arguments)


TRUE, FALSE, UNDEFINED = literal(True), literal(False), literal(None)
