"""Replaces an expression with the name that the manifest has given to it."""

from collections.abc import Hashable
from dataclasses import dataclass, field

from ..syntax.nodes import Attribute, Expr, Invalid, Ref, Symbol, contents, map_children
from .constants import is_constant


@dataclass
class Numbering:
    """Gives two expressions one number if they are the same once derives are written out."""

    _by_structure: dict[Hashable, int] = field(default_factory=dict)
    _by_node: dict[Expr, int] = field(default_factory=dict)

    def of(self, expr: Expr) -> int:
        if expr not in self._by_node:
            if isinstance(expr, Ref) and (value := expr.symbol.value) and not _is_trivial(value):
                self._by_node[expr] = self.of(value)
            else:
                parts = (self._key(part) for part in contents(expr))
                structure = expr if isinstance(expr, Invalid) else (type(expr), *parts)
                number = self._by_structure.setdefault(structure, len(self._by_structure))
                self._by_node[expr] = number
        return self._by_node[expr]

    def _key(self, part: Hashable) -> Hashable:
        return self.of(part) if isinstance(part, Expr) else (type(part), part)


def _is_trivial(expr: Expr) -> bool:
    """Another name would say no more than these do."""
    return isinstance(expr, Attribute) or is_constant(expr)


@dataclass
class NamedValues:
    numbering: Numbering = field(default_factory=Numbering)
    _symbols: dict[int, Symbol] = field(default_factory=dict)

    def copy(self) -> "NamedValues":
        return NamedValues(self.numbering, dict(self._symbols))

    def add(self, symbol: Symbol) -> bool:
        """Whether `symbol` will be used for its value."""
        if not symbol.value or _is_trivial(symbol.value) or isinstance(symbol.value, Ref):
            return False
        return self._symbols.setdefault(self.numbering.of(symbol.value), symbol) is symbol

    def shorten(self, expr: Expr, defining: Symbol | None = None) -> Expr:
        """`expr` with each largest named part replaced. `defining` is the name that it is for."""
        if isinstance(expr, Ref):
            return expr
        symbol = self._symbols.get(self.numbering.of(expr))
        if symbol and symbol is not defining:
            return Ref(symbol, type=symbol.type)
        return map_children(expr, self.shorten)
