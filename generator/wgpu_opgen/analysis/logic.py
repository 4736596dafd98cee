"""Comparisons and logic. Operands keep their order, since earlier ones protect later ones."""

import operator
from dataclasses import replace

from ..runtime.language import values
from ..syntax import types
from ..syntax.nodes import Apply, Attribute, Binary, Conditional, Const, Expr, ListOf, Ref, Unary
from ..syntax.types import Kind, Type
from .arithmetic import as_number, is_safe_divisor
from .constants import (
    FALSE,
    TRUE,
    UNDEFINED,
    apply,
    behind_name,
    folded,
    is_constant,
    is_literally,
    literal,
    value_of,
)

_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_OPPOSITES = {"==": "!=", "in": "not in", "is": "is not"}
_OPPOSITES |= {negative: positive for positive, negative in _OPPOSITES.items()}
_SCALARS = (Kind.BOOL, Kind.NUMBER, Kind.STRING)


def cannot_fail(expr: Expr) -> bool:
    """Whether leaving `expr` out could change nothing but its value."""
    match expr:
        case Const() | Ref() | Attribute():
            return True
        case Unary("not", operand):
            return cannot_fail(operand)
        case ListOf(items):
            return all(map(cannot_fail, items))
        case Binary(op, left, right) if op in ("and", "or", *_OPPOSITES):
            return cannot_fail(left) and cannot_fail(right)
        case Binary(op, left, right) if op in _ORDERINGS:
            return all(cannot_fail(side) and not side.type.missing for side in (left, right))
    return False


def _may_be_nan(value: Type) -> bool:
    return value.kind is Kind.ANY or (value.kind is Kind.NUMBER and not value.finite)


def known_truth(expr: Expr) -> bool | None:
    return values.truthy(value_of(expr)) if is_constant(expr) else None


def as_condition(expr: Expr) -> Expr:
    """An expression whose truth in Python is that of `expr` in the format."""
    match expr:
        case _ if is_constant(expr):
            return literal(known_truth(expr))
        case Apply(values.nan_is_false, [operand]):
            return as_condition(operand)
        case Binary("and" | "or" as op, left, right) if not expr.type.is_always(Kind.BOOL):
            left, right = as_condition(left), as_condition(right)
            if isinstance(right, Const) and right.value is (op == "and"):
                return left
            if isinstance(right, Const) and cannot_fail(left):
                return right
            return logical(op, left, right)
    return apply(values.truthy, types.BOOL, expr) if _may_be_nan(expr.type) else expr


def negation(operand: Expr) -> Expr:
    match operand:
        case Binary(op, left, right) if op in _OPPOSITES:
            return Binary(_OPPOSITES[op], left, right, type=types.BOOL)
        case Unary("not", inner) if inner.type.is_always(Kind.BOOL):
            return inner
    if _may_be_nan(operand.type) or operand.type.kind in (Kind.LIST, Kind.MAP):
        return apply(values.falsy, types.BOOL, operand)
    return folded(Unary("not", operand, type=types.BOOL), values.falsy, operand)


def logical(op: str, left: Expr, right: Expr) -> Expr:
    deciding = op == "or"
    if (truth := known_truth(left)) is not None:
        return left if truth is deciding else right
    if left.type.is_always(Kind.BOOL):
        if is_literally(right, not deciding):
            return left
        if is_literally(right, deciding) and cannot_fail(left):
            return right
    if isinstance(right, Binary) and right.op == op and not _may_be_nan(right.type):
        # Both groupings evaluate the same operands in the same order; this one needs no brackets.
        return logical(op, logical(op, left, right.left), right.right)
    result = types.join(left.type, right.type)
    if _may_be_nan(left.type):
        left = Apply(values.nan_is_false, (left,), type=left.type)
    return Binary(op, left, right, type=result)


def conditional(test: Expr, then: Expr, otherwise: Expr) -> Expr:
    """`test` is what `as_condition` gives."""
    if (truth := known_truth(test)) is not None:
        return then if truth else otherwise
    if cannot_fail(test) and isinstance(then, Const) and is_literally(otherwise, then.value):
        return then
    if test.type.is_always(Kind.BOOL):
        if is_literally(then, True) and is_literally(otherwise, False):
            return test
        if is_literally(otherwise, False) and then.type.kind is Kind.BOOL:
            return logical("and", test, then)
        if is_literally(then, False) and otherwise.type.kind is Kind.BOOL:
            return logical("and", _opposite(test), otherwise)
    return Conditional(test, then, otherwise, type=types.join(then.type, otherwise.type))


def _opposite(test: Expr) -> Expr:
    """`not test`, as a conjunction where it can be, so that each clause is reported alone."""
    match test:
        case Binary("or", left, right):
            return logical("and", _opposite(left), _opposite(right))
    return negation(test)


def is_defined(expr: Expr) -> Expr:
    if isinstance(behind_name(expr), Const) or (cannot_fail(expr) and not expr.type.undefined):
        return FALSE if is_literally(expr, None) else TRUE
    return Binary("is not", expr, UNDEFINED, type=types.BOOL)


def comparison(op: str, left: Expr, right: Expr) -> Expr:
    if op in _ORDERINGS:
        left, right = as_number(left), as_number(right)
        return folded(Binary(op, left, right, type=types.BOOL), _ORDERINGS[op], left, right)
    holds = _equality(left, right) if op in ("==", "!=") else _membership(left, right)
    return holds if op in ("==", "in") else negation(holds)


def _equality(left: Expr, right: Expr) -> Expr:
    match left:
        # A remainder is zero whatever sign a language gives it.
        case Apply(values.mod, [dividend, divisor]) if is_safe_divisor(divisor):
            if is_literally(right, 0):
                left = Binary("%", dividend, divisor, type=replace(left.type, natural=False))
    if left.type.kind is right.type.kind and left.type.kind in _SCALARS:
        return folded(Binary("==", left, right, type=types.BOOL), values.equal, left, right)
    return apply(values.equal, types.BOOL, left, right)


def _membership(item: Expr, container: Expr) -> Expr:
    element = container.type.element
    if container.type.kind in (Kind.FEATURES, Kind.STRING):
        element = types.STRING
    alike = element is not None and element.kind in _SCALARS and item.type.is_always(element.kind)
    exact = is_constant(container) or not _may_be_nan(item.type)
    if alike and exact and not container.type.missing:
        native = Binary("in", item, container, type=types.BOOL)
        return folded(native, values.contains, container, item)
    return apply(values.contains, types.BOOL, container, item)
