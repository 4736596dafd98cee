"""What a `for` visits, in a comprehension or a template."""

from collections.abc import Sequence
from dataclasses import replace

from ..runtime.language import filters, rendering, values
from ..syntax import types
from ..syntax.nodes import Apply, Expr
from ..syntax.types import Kind, Type
from .constants import TRUE
from .functions import BadCall

PAIRING = frozenset({"zip", "enumerate"})

Iterated = tuple[Expr, list[Type]]
"""With the type of each variable."""


def plain(items: Expr, count: int) -> Iterated:
    element = types.element_of(items.type)
    if count > 1 or not items.type.is_always(Kind.LIST) or element == types.ANY:
        items = Apply(filters.each, (items,), type=types.list_of(types.ANY))
    return items, [types.element_of(element) if count > 1 else element] * count


def paired(name: str, lists: Sequence[Expr], count: int) -> Iterated:
    """`zip` fails unless its lists are equally long."""
    kinds = [types.element_of(items.type) for items in lists]
    checked = tuple(
        items if items.type.kind is Kind.LIST else Apply(values.to_list, (items,))
        for items in lists
    )
    if name == "enumerate":
        if len(lists) != 1 or count != 2:
            raise BadCall("takes one list, and gives two variables")
        return Apply(enumerate, checked), [types.SIZE, *kinds]
    if count != len(lists) or count < 2:
        raise BadCall("takes two or more lists, and gives a variable for each")
    return Apply(zip, (*checked, TRUE), ("strict",)), kinds


def lazily(items: Expr) -> Expr:
    """Python's own `range` where it is only looped over, and takes what it is given."""
    match items:
        case Apply(rendering.count_up, bounds) if all(b.type.whole for b in bounds):
            return replace(items, function=range)
    return items


def as_sequence(items: Expr) -> Expr:
    is_lazy = isinstance(items, Apply) and items.function in (zip, enumerate)
    return Apply(tuple, (items,)) if is_lazy else items
