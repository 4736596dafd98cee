"""The constants and the sizes of types in a WGSL module.

What is not understood counts as the least it could be.
"""

import ast
import operator
import re
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

_CONSTANT = re.compile(r"\b(?:const|override)\s+(\w+)\s*(?::\s*\w+\s*)?=([^;]+);")
_ALIAS = re.compile(r"\balias\s+(\w+)\s*=([^;]+);")
_STRUCT = re.compile(r"\bstruct\s+(\w+)\s*\{([^}]*)\}")
_TOKEN = re.compile(r"<<|\w+|\S")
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


class Module:
    def __init__(self, code: str) -> None:
        """`code` has no comments."""
        self._constants = dict(_CONSTANT.findall(code))
        self._aliases = dict(_ALIAS.findall(code))
        self._structs = dict(_STRUCT.findall(code))

    def size_of(self, kind: str) -> int:
        try:
            return self._layout(_tokens(kind)).size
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

    def _layout(self, tokens: deque[str]) -> Layout:
        """Takes one type off the front of `tokens`."""
        name = tokens.popleft()
        if name in self._aliases:
            return self._layout(_tokens(self._aliases[name]))
        if name in self._structs:
            return self._struct(_tokens(self._structs[name]))
        element, count = None, 1
        if tokens and tokens[0] == "<":
            tokens.popleft()
            element = self._layout(tokens)
            count = self._number_before(">", tokens)
        if shaped := _VECTOR_OR_MATRIX.fullmatch(name):
            columns, lanes = int(shaped[1] or 0), int(shaped[2])
            scalar = element.size if element else 2 if shaped[3] == "h" else 4
            vector = Layout(lanes * scalar, round_up(lanes, 2) * scalar)
            return Layout(columns * vector.stride, vector.alignment) if columns else vector
        if element:  # An array, or an atomic.
            return Layout(count * element.stride, element.alignment)
        size = _SCALAR_BYTES.get(name, 1)
        return Layout(size, size)

    def _struct(self, tokens: deque[str]) -> Layout:
        end, widest = 0, 1
        stated: dict[str, int] = {}
        while tokens:
            token = tokens.popleft()
            if token == "@" and tokens[0] in ("size", "align"):
                attribute, _ = tokens.popleft(), tokens.popleft()
                stated[attribute] = self._number_before(")", tokens)
            elif token == ":":
                member = self._layout(tokens)
                alignment = max(member.alignment, stated.pop("align", 1))
                end = round_up(end, alignment) + max(member.size, stated.pop("size", 1))
                widest = max(widest, alignment)
        return Layout(round_up(end, widest), widest)

    def _number_before(self, closer: str, tokens: deque[str]) -> int:
        """Takes the tokens up to and with `closer`."""
        text = ""
        while (token := tokens.popleft()) != closer or text.count("(") > text.count(")"):
            text += token
        return max([1, *self.integers(text.strip(","))])


def _tokens(text: str) -> deque[str]:
    return deque(_TOKEN.findall(text))


def _parsed(expression: str) -> ast.expr:
    unsuffixed = re.sub(r"\b(\d+|0[xX][\da-fA-F]+)[ui]\b", r"\1", expression)
    return ast.parse(f"({unsuffixed})", mode="eval").body
