"""Resolved expressions as libcst nodes, for manifests and templates alike."""

import builtins
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum, auto
from functools import reduce
from typing import Any

import libcst as cst

from ..analysis.constants import is_literally, literal
from ..analysis.naming import Names, functions_in, snake_case
from ..analysis.runtime_names import RUNTIME_NAMES
from ..runtime.language.values import NULL
from ..syntax.nodes import (
    Apply,
    Attribute,
    Binary,
    Bounds,
    Comprehension,
    Conditional,
    Const,
    Expr,
    Invoke,
    ListOf,
    MapOf,
    Ref,
    Subscript,
    Symbol,
    Target,
    Text,
    Unary,
    symbols_in,
    walk,
)
from ..syntax.types import Kind
from . import python
from .literals import LINE_LENGTH, escaped, string
from .python import Module, Node


class Level(IntEnum):
    """How tightly Python binds. libcst adds no parentheses by itself."""

    CONDITIONAL = auto()
    OR = auto()
    AND = auto()
    NOT = auto()
    COMPARISON = auto()
    SUM = auto()
    PRODUCT = auto()
    SIGN = auto()
    ATOM = auto()


_OPERATORS: dict[str, tuple[Level, Any]] = {
    "or": (Level.OR, cst.Or()),
    "and": (Level.AND, cst.And()),
    "==": (Level.COMPARISON, cst.Equal()),
    "!=": (Level.COMPARISON, cst.NotEqual()),
    "<": (Level.COMPARISON, cst.LessThan()),
    "<=": (Level.COMPARISON, cst.LessThanEqual()),
    ">": (Level.COMPARISON, cst.GreaterThan()),
    ">=": (Level.COMPARISON, cst.GreaterThanEqual()),
    "in": (Level.COMPARISON, cst.In()),
    "not in": (Level.COMPARISON, cst.NotIn()),
    "is": (Level.COMPARISON, cst.Is()),
    "is not": (Level.COMPARISON, cst.IsNot()),
    "+": (Level.SUM, cst.Add()),
    "-": (Level.SUM, cst.Subtract()),
    "*": (Level.PRODUCT, cst.Multiply()),
    "/": (Level.PRODUCT, cst.Divide()),
    "//": (Level.PRODUCT, cst.FloorDivide()),
    "%": (Level.PRODUCT, cst.Modulo()),
}
_LONGEST_CHOICE = LINE_LENGTH - len("        return ")
_SAFE_INSIDE_F_STRING = re.compile(r"[\w <>,.;:+*/=()\[\]-]*", re.ASCII)


def fits_in_f_string(expr: Expr) -> bool:
    """Python 3.11 allows no backslash, `#` or reused quote between an f-string's braces."""
    return isinstance(expr, Const) or not any(
        isinstance(part, Text | MapOf)
        or (
            isinstance(part, Const)
            and isinstance(part.value, str)
            and not _SAFE_INSIDE_F_STRING.fullmatch(part.value)
        )
        for part in walk(expr)
    )


@dataclass(frozen=True)
class Expressions:
    module: Module
    owner: str | None
    """What the call or shader is named here: "c" or "self". None leaves it out, for prose."""
    quote: str = '"'
    targets: Mapping[str, str] = field(default_factory=dict)
    """The Python names of the variables of the comprehensions around."""

    def __call__(self, expr: Expr, context: Level = Level.CONDITIONAL) -> Node:
        node, level = self._node(expr)
        return node if level >= context else python.parenthesized(node)

    def value(self, value: object) -> Node:
        return self(literal(value))

    def _node(self, expr: Expr) -> tuple[Node, Level]:
        match expr:
            case Const(int() | float() as number) if number < 0:
                return cst.UnaryOperation(cst.Minus(), self.value(-number)), Level.SIGN
            case Unary("not", operand):
                return cst.UnaryOperation(cst.Not(), self(operand, Level.SUM)), Level.NOT
            case Unary(_, operand):
                return cst.UnaryOperation(cst.Minus(), self(operand, Level.ATOM)), Level.SIGN
            case Binary():
                return self._binary(expr)
            case Conditional(test, then, otherwise):
                choice = cst.IfExp(self(test, Level.OR), self(then, Level.OR), self(otherwise))
                return choice, Level.CONDITIONAL
            case Text(parts) if not all(map(fits_in_f_string, parts)):
                pieces = map(self._f_string, runs_of(parts))
                joined = reduce(lambda a, b: cst.BinaryOperation(a, cst.Add(), b), pieces)
                return joined, Level.SUM
        return self._atom(expr), Level.ATOM

    def _binary(self, expr: Binary) -> tuple[Node, Level]:
        level, op = _OPERATORS[expr.op]
        if level is Level.COMPARISON:
            is_none = expr.op.startswith("is") and isinstance(expr.right, Const)
            right = python.name("None") if is_none else self(expr.right, Level.SUM)
            return cst.Comparison(
                self(expr.left, Level.SUM), [cst.ComparisonTarget(op, right)]
            ), level
        if level < Level.NOT:
            # Mixing `and` with `or` gets parentheses even where Python needs none.
            continues = isinstance(expr.left, Binary) and expr.left.op == expr.op
            left = self(expr.left, level if continues else Level.NOT)
            return cst.BooleanOperation(left, op, self(expr.right, Level.NOT)), level
        operands = self(expr.left, level), self(expr.right, Level(level + 1))
        return cst.BinaryOperation(operands[0], op, operands[1]), level

    def _atom(self, expr: Expr) -> Node:
        match expr:
            case Const(value):
                return self._constant(value)
            case Ref(symbol):
                return self.symbol(symbol)
            case Attribute(owner, name):
                return cst.Attribute(self(owner, Level.ATOM), python.name(name))
            case Subscript(owner, key):
                return cst.Subscript(
                    self(owner, Level.ATOM), [cst.SubscriptElement(self._key(key))]
                )
            case ListOf(items):
                return python.tuple_of(map(self, items))
            case MapOf(keys, values):
                return python.dict_of(zip(map(self.value, keys), map(self, values), strict=True))
            case Target(name):
                return python.name(self.targets[name])
            case Comprehension():
                return python.call(python.name("tuple"), self._generator(expr))
            case Apply(
                builtins.all | builtins.any | builtins.sum as function, [Comprehension() as entries]
            ):
                return python.call(python.name(function.__name__), self._generator(entries))
            case Apply(function, arguments, keywords):
                use = python.name if function.__module__ == "builtins" else self.module.use
                return self._call(use(function.__name__), arguments, keywords)
            case Invoke(macro, arguments, parameters):
                return self._call(self.symbol(macro), arguments, tuple(p.name for p in parameters))
        assert isinstance(expr, Text), expr
        return self._f_string(expr.parts)

    def _key(self, key: Expr) -> cst.BaseSlice:
        if not isinstance(key, Bounds):
            return cst.Index(self(key))
        parts = [None if is_literally(part, None) else self(part, Level.OR) for part in key.parts]
        start, stop, step = (*parts, None, None, None)[:3]
        return cst.Slice(start, stop, step)

    def returning(self, expr: Expr) -> list[python.Statement]:
        """A choice that is too long for a line becomes an `if`, with a `return` for each side."""
        node = self(expr)
        if isinstance(expr, Conditional) and len(python.code_of(node)) > _LONGEST_CHOICE:
            chosen = cst.If(self(expr.test), python.block(self.returning(expr.then)))
            return [chosen, *self.returning(expr.otherwise)]
        return [python.line(cst.Return(node))]

    def _generator(self, expr: Comprehension) -> Node:
        # A variable must hide nothing that the comprehension reads.
        locals_read = (symbol.name for symbol in symbols_in(expr) if not symbol.is_member)
        invoked = (part.macro.name for part in walk(expr) if isinstance(part, Invoke))
        names = Names(["c", "self", "tuple", "text", *locals_read, *invoked, *functions_in([expr])])
        names.reserve(self.targets.values())
        inside, loops = self, []
        for clause in expr.clauses:
            items = inside(clause.items, Level.OR)
            own = {
                name: names.claim(name if name == "_" else snake_case(name))
                for name in clause.targets
            }
            inside = replace(inside, targets={**inside.targets, **own})
            variables = [python.name(name) for name in own.values()]
            target = (
                variables[0]
                if len(own) == 1
                else cst.Tuple([*map(cst.Element, variables)], lpar=[], rpar=[])
            )
            tests = [] if is_literally(clause.test, True) else [inside(clause.test, Level.OR)]
            loops.append(cst.CompFor(target, items, [*map(cst.CompIf, tests)]))
        nested = reduce(lambda inner, outer: outer.with_changes(inner_for_in=inner), loops[::-1])
        return cst.GeneratorExp(inside(expr.entry), nested, lpar=[], rpar=[])

    def symbol(self, symbol: Symbol) -> Node:
        if symbol.is_member and self.owner:
            return python.attribute(self.owner, symbol.name)
        if symbol.module:
            return self.module.use(symbol.name, symbol.module)
        is_imported = (
            symbol.name.isupper() and symbol.name in RUNTIME_NAMES and not symbol.is_member
        )
        return self.module.use(symbol.name) if is_imported else python.name(symbol.name)

    def _call(self, callee: Node, arguments: tuple[Expr, ...], keywords: tuple[str, ...]) -> Node:
        nodes = [*map(self, arguments)]
        positional = len(nodes) - len(keywords)
        named = dict(zip(keywords, nodes[positional:], strict=True))
        return python.call(callee, *nodes[:positional], keywords=named)

    def _constant(self, value: Any) -> Node:
        if value is None or value is NULL:
            return self.module.use("UNDEFINED" if value is None else "NULL")
        if isinstance(value, str):
            return string(value, self.quote)
        if isinstance(value, bool):
            return python.name(str(value))
        if isinstance(value, int):
            return cst.Integer(str(value))
        if not math.isfinite(value):
            return self.module.use("NAN" if math.isnan(value) else "INFINITY")
        return cst.Float(repr(abs(value)))

    def _f_string(self, parts: tuple[Expr, ...]) -> Node:
        if len(parts) == 1 and parts[0].type.kind is Kind.STRING:
            return self(parts[0], Level.PRODUCT)
        if not fits_in_f_string(parts[0]):
            return python.call(self.module.use("text"), self(parts[0]))
        inside = replace(self, quote="'")
        return cst.FormattedString(
            [
                cst.FormattedStringText(re.sub(r"[{}]", r"\g<0>\g<0>", escaped(part.value)))
                if isinstance(part, Const)
                else cst.FormattedStringExpression(inside(part))
                for part in parts
            ]
        )


def runs_of(parts: tuple[Expr, ...]) -> list[tuple[Expr, ...]]:
    """Splits text into runs that each fit one f-string, or are a single part."""
    runs: list[tuple[Expr, ...]] = []
    for part in parts:
        if runs and fits_in_f_string(part) and fits_in_f_string(runs[-1][-1]):
            runs[-1] += (part,)
        else:
            runs.append((part,))
    return runs
