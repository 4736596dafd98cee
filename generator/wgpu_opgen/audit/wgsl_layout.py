"""The constants and the sizes of types in a WGSL module.

What is not understood counts as the least it could be.
"""

import ast
import operator
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from ..runtime.planning import wgsl

_CONSTANT = re.compile(r"\b(?:const|override)\s+(\w+)\s*(?::\s*\w+\s*)?=([^;]+);")
_STATED = re.compile(r"@\s*(size|align)\s*(\([^@]*\))")
_VECTOR_OR_MATRIX = re.compile(r"(?:vec|mat([234])x)([234])([fhiu]?)")
_SCALAR_BYTES = {"f32": 4, "i32": 4, "u32": 4, "bool": 4, "f16": 2}
_FUNCTIONS: dict[Any, Callable[..., int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.floordiv,
    ast.Mod: operator.mod,
    ast.LShift: lambda number, bits: number << bits % 64,
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    "min": min,
    "max": max,
    "u32": int,
    "i32": int,
}
_NOT_UNDERSTOOD = (ArithmeticError, LookupError, RecursionError, SyntaxError, TypeError, ValueError)


class Layout(NamedTuple):
    size: int
    alignment: int

    @property
    def stride(self) -> int:
        return round_up(self.size, self.alignment)


def round_up(size: int, multiple: int) -> int:
    return size + -size % multiple


class Module(wgsl.Module):
    def __init__(self, source: str) -> None:
        super().__init__(source)
        self._constants = dict(_CONSTANT.findall(self.code))

    def size_of(self, kind: str) -> int:
        try:
            return self._layout(kind).size
        except _NOT_UNDERSTOOD:
            return 1

    def integers(self, text: str) -> list[int]:
        """The values of a list of expressions; none if any is not understood."""
        try:
            tree = _parsed(text)
            return list(map(self._value, tree.elts if isinstance(tree, ast.Tuple) else [tree]))
        except _NOT_UNDERSTOOD:
            return []

    def _value(self, node: ast.expr) -> int:
        match node:
            case ast.Constant(int(number)):
                return number
            case ast.Name(name):
                return self._value(_parsed(self._constants[name]))
            case ast.BinOp(left, op, right):
                return _FUNCTIONS[type(op)](self._value(left), self._value(right))
            case ast.Call(ast.Name(name), arguments):
                return _FUNCTIONS[name](*map(self._value, arguments))
        raise LookupError

    def _layout(self, kind: str) -> Layout:
        name, _, rest = self.resolved(kind).partition("<")
        name, arguments = name.strip(), wgsl.split(rest.removesuffix(">"))
        if name in self.structs:
            return self._struct(self.structs[name])
        element = self._layout(arguments[0]) if arguments else None
        if shaped := _VECTOR_OR_MATRIX.fullmatch(name):
            columns, lanes = int(shaped[1] or 0), int(shaped[2])
            scalar = element.size if element else 2 if shaped[3] == "h" else 4
            vector = Layout(lanes * scalar, round_up(lanes, 2) * scalar)
            return Layout(columns * vector.stride, vector.alignment) if columns else vector
        if element:  # An array, or an atomic.
            count = self._count(arguments[1]) if arguments[1:] else 1
            return Layout(count * element.stride, element.alignment)
        size = _SCALAR_BYTES.get(name, 1)
        return Layout(size, size)

    def _struct(self, members: list[wgsl.Member]) -> Layout:
        end, widest = 0, 1
        for member in members:
            stated = {name: self._count(text) for name, text in _STATED.findall(member.attributes)}
            layout = self._layout(member.type)
            alignment = max(layout.alignment, stated.get("align", 1))
            end = round_up(end, alignment) + max(layout.size, stated.get("size", 1))
            widest = max(widest, alignment)
        return Layout(round_up(end, widest), widest)

    def _count(self, expression: str) -> int:
        return max([1, *self.integers(expression)])


def _parsed(expression: str) -> ast.expr:
    unsuffixed = re.sub(r"\b(\d+|0[xX][\da-fA-F]+)[ui]\b", r"\1", expression)
    return ast.parse(f"({unsuffixed})", mode="eval").body
