"""Moves a variant's derive in front of the first guard that spells it out."""

from collections.abc import Iterator

from ..syntax.nodes import Binary, Comprehension, Conditional, Expr, Ref, contents, symbols_in
from .resolved import Derive, Variant
from .reuse import NamedValues


def name_in_guards(variant: Variant, named: NamedValues) -> None:
    """`named` has the op's names. A derive moves only to where the guard computes it anyway."""
    named = named.copy()
    number = named.numbering.of
    for position, guard in enumerate(variant.guards):
        computed = {number(part) for part in _always_computed(guard) if not isinstance(part, Ref)}
        early: list[Derive] = []
        for derive in list(variant.derives):
            waiting = {other.symbol for other in variant.derives}
            is_ready = waiting.isdisjoint(symbols_in(derive.value))
            if is_ready and number(derive.value) in computed and named.add(derive.symbol):
                variant.derives.remove(derive)
                early.append(derive)
        variant.early_derives.append(early)
        variant.guards[position] = named.shorten(guard)


def _always_computed(expr: Expr) -> Iterator[Expr]:
    yield expr
    if isinstance(expr, Comprehension):
        yield from _always_computed(expr.clauses[0].items)
        return
    parts = [part for part in contents(expr) if isinstance(part, Expr)]
    branches = isinstance(expr, Conditional) or (
        isinstance(expr, Binary) and expr.op in ("and", "or")
    )
    for part in parts[:1] if branches else parts:
        yield from _always_computed(part)
