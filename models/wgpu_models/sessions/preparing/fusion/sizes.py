"""Sizes of axes that are not known until a run, in a form that can prove two of them equal."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from typing import TypeAlias


@dataclass(frozen=True)
class Product:
    """A positive factor times some unknown sizes, by their numbers in order."""

    factor: int
    unknowns: tuple[int, ...]

    def __mul__(self, other: Size) -> Size:
        factor, unknowns = _terms(other)
        if factor < 1:
            raise ValueError("the product is no size")
        return Product(self.factor * factor, tuple(sorted(self.unknowns + unknowns)))

    __rmul__ = __mul__


Size: TypeAlias = int | Product
Shape: TypeAlias = tuple[Size, ...]


def _terms(size: Size) -> tuple[int, tuple[int, ...]]:
    return (size.factor, size.unknowns) if isinstance(size, Product) else (int(size), ())


def quotient(dividend: Size, divisor: Size) -> Size | None:
    """None unless it is whole, whatever the unknowns are."""
    (top, above), (bottom, below) = _terms(dividend), _terms(divisor)
    if bottom < 1 or top % bottom or Counter(below) - Counter(above):
        return None
    left = tuple((Counter(above) - Counter(below)).elements())
    return Product(top // bottom, left) if left else top // bottom


class Unknowns:
    """Makes the unknown sizes of one model. The same formula always gives the same one."""

    def __init__(self) -> None:
        self._by_formula: dict[Hashable, Product] = {}
        self._broadcast_from: dict[Size, frozenset[Size]] = {}
        self._clamped_from: dict[Size, Size] = {}

    def named(self, *formula: Hashable) -> Product:
        return self._by_formula.setdefault(formula, Product(1, (len(self._by_formula),)))

    def new(self) -> Product:
        return self.named(object())

    def clamped(self, size: Product, most: int) -> Product:
        result = self.named("least", size, most)
        if most > 1:
            self._clamped_from[result] = size
        return result

    def broadcast(self, a: Size, b: Size) -> Size:
        """The result's size, in any run that does not fail."""
        for one, other in ((a, b), (b, a)):
            if other in (one, 1) or self._clamped_from.get(other) == one:
                return one
        for one in (a, b):
            if isinstance(one, int):
                return one
        parts = frozenset[Size]().union(*(self._broadcast_from.get(s, {s}) for s in (a, b)))
        result = self.named("broadcast", parts)
        self._broadcast_from[result] = parts
        return result
