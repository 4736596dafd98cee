"""Arithmetic, text and indexing: Python's operator where the types allow, else the runtime's."""

import operator
from collections.abc import Callable
from dataclasses import replace

from ..runtime.language import filters, values
from ..syntax import types
from ..syntax.nodes import Apply, Binary, Bounds, Conditional, Const, Expr, Subscript, Text, Unary
from ..syntax.types import Kind, Type
from .constants import UNDEFINED, apply, folded, is_constant, is_literally, literal, value_of

_NATIVE = {"+": operator.add, "-": operator.sub, "*": operator.mul}


def demanded(value: Expr) -> Expr:
    """For a place that fails on undefined, where a missing entry may as well fail at once."""
    match value:
        case Apply(values.at, [items, index]) if index.type.whole:
            entry = types.element_of(items.type)
            return Subscript(demanded(items), demanded(index), type=entry)
        case Conditional(test, then, otherwise) if value.type.undefined:
            then, otherwise = demanded(then), demanded(otherwise)
            return Conditional(test, then, otherwise, type=types.join(then.type, otherwise.type))
    return value


def as_number(operand: Expr) -> Expr:
    """A number that may be missing passes as it is, since Python then raises by itself."""
    operand = demanded(operand)
    is_number = operand.type.kind is Kind.NUMBER
    return operand if is_number else apply(values.number, types.FLOAT, operand)


def number_type(*operands: Expr) -> Type:
    """Has each property that all the operands have."""
    return replace(types.join(*(o.type for o in operands)), undefined=False, null=False)


def is_safe_divisor(expr: Expr) -> bool:
    is_nonzero = value_of(expr) != 0 if is_constant(expr) else expr.type.positive
    return is_nonzero and expr.type.finite and not expr.type.missing


def sign(op: str, operand: Expr) -> Expr:
    operand = as_number(operand)
    if op == "+":
        return arithmetic("*", operand, literal(1)) if operand.type.missing else operand
    negated = Unary("-", operand, type=replace(number_type(operand), natural=False, positive=False))
    return folded(negated, operator.neg, operand)


def arithmetic(op: str, left: Expr, right: Expr) -> Expr:
    kinds = {left.type.kind, right.type.kind}
    if op == "+" and kinds != {Kind.NUMBER}:
        if kinds == {Kind.LIST}:
            left, right = demanded(left), demanded(right)
            joined = replace(types.join(left.type, right.type), undefined=False, null=False)
            return folded(Binary(op, left, right, type=joined), operator.add, left, right)
        if Kind.STRING in kinds:
            return text_of(as_text(left), as_text(right))
        return apply(values.add, types.ANY, left, right)

    left, right = as_number(left), as_number(right)
    if (same := _unchanged_operand(op, left, right)) and not same.type.missing:
        return same
    result = number_type(left, right)
    if op in _NATIVE:
        # A product of floats can overflow; one of ints cannot.
        finite = result.finite and result.whole
        natural = result.natural and op != "-"
        signs = (left.type.positive, right.type.positive)
        positive = natural and result.whole and (any(signs) if op == "+" else all(signs))
        result = replace(result, natural=natural, positive=positive, finite=finite)
        return folded(Binary(op, left, right, type=result), _NATIVE[op], left, right)
    safe_divisor = is_safe_divisor(right)
    finite = result.finite and safe_divisor and right.type.whole
    result = replace(result, finite=finite, positive=False)
    function: Callable[..., float]
    if op == "/":
        function, result, native = values.div, replace(result, whole=False), safe_divisor
    elif op == "//":
        function, native = values.floor_div, result.whole and result.finite
    elif op == "%":
        function, native = values.mod, result.natural and safe_divisor
    else:
        function, result, native = values.power, types.FLOAT, False
    if native:
        return folded(Binary(op, left, right, type=result), function, left, right)
    return apply(function, result, left, right)


def _unchanged_operand(op: str, left: Expr, right: Expr) -> Expr | None:
    """A quotient prints with a decimal point, so `/` is never an identity here."""
    if op == "*" and is_literally(left, 1):
        return right
    if op == "*" or (op == "//" and left.type.whole):
        return left if is_literally(right, 1) else None
    if op == "+" and is_literally(left, 0) and right.type.whole:
        return right
    return left if op in "+-" and is_literally(right, 0) and left.type.whole else None


def _prints_as_in_python(value: Type) -> bool:
    return not value.missing and (value.kind is Kind.STRING or (value.whole and value.finite))


def as_text(operand: Expr, lenient: bool = False) -> Expr:
    """An operand of `~`."""
    operand = operand if lenient else demanded(operand)
    if _prints_as_in_python(operand.type):
        return operand
    return apply(filters.lenient_text if lenient else values.text, types.STRING, operand)


def as_printed(value: Expr) -> Expr:
    """What `{{ value }}` writes."""
    return value if _prints_as_in_python(value.type) else apply(filters.show, types.STRING, value)


def text_of(*pieces: Expr) -> Expr:
    """Joins what `as_text` and `as_printed` give."""
    parts: list[Expr] = []
    for piece in pieces:
        for part in piece.parts if isinstance(piece, Text) else (piece,):
            if not isinstance(part, Const):
                parts.append(part)
            elif parts and isinstance(last := parts[-1], Const):
                parts[-1] = literal(last.value + str(part.value))
            elif part.value != "":
                parts.append(literal(str(part.value)))
    if len(parts) == 1 and parts[0].type.kind is Kind.STRING:
        return parts[0]
    return Text(tuple(parts), type=types.STRING) if parts else literal("")


def member(owner: Expr, key: Expr) -> Expr:
    if owner.type.kind is Kind.NOTHING and isinstance(owner, Const):
        return UNDEFINED
    if owner.type.kind is Kind.LIST and key.type.is_always(Kind.NUMBER):
        entry = types.element_of(owner.type)
        if not entry.record:
            return apply(values.at, entry.or_undefined(), owner, key)
        # Records are never undefined, so this one must be there.
        index = key if key.type.whole else apply(values.whole, types.INT, key)
        return Subscript(owner, index, type=entry)
    return apply(values.member, types.ANY, owner, key)


def sliced(items: Expr, *bounds: Expr) -> Expr:
    given = list(bounds)
    while given and isinstance(given[-1], Const) and given[-1].value is None:
        given.pop()
    known = items.type.kind in (Kind.LIST, Kind.STRING)
    result = replace(items.type, undefined=False, null=False) if known else types.ANY
    if not known or not all(bound.type.whole or is_literally(bound, None) for bound in given):
        return apply(values.sliced, result, items, *given)
    native = Subscript(demanded(items), Bounds(tuple(given)), type=result)
    return folded(native, values.sliced, items, *given)
