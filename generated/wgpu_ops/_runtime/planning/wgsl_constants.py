"""Works out a WGSL module's whole constants, such as the size of its workgroup."""

import ast
import operator
import re
from collections.abc import Callable
from typing import Any

from . import wgsl

_CONSTANT = re.compile(r"\b(?:const|override)\s+(\w+)\s*(?::\s*\w+\s*)?=([^;]+);")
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
NOT_UNDERSTOOD = (ArithmeticError, LookupError, RecursionError, SyntaxError, TypeError, ValueError)


class Module(wgsl.Module):
    def __init__(self, source: str) -> None:
        super().__init__(source)
        self._constants = dict(_CONSTANT.findall(self.code))

    def integers(self, text: str) -> list[int]:
        """The values of a list of expressions; none if any is not understood."""
        try:
            tree = _parsed(text)
            return list(map(self._value, tree.elts if isinstance(tree, ast.Tuple) else [tree]))
        except NOT_UNDERSTOOD:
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


def _parsed(expression: str) -> ast.expr:
    unsuffixed = re.sub(r"\b(\d+|0[xX][\da-fA-F]+)[ui]\b", r"\1", expression)
    return ast.parse(f"({unsuffixed})", mode="eval").body
