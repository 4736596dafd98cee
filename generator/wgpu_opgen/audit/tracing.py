"""Has a generated module note the operands of each comparison that it makes.

They tell the search what a request lacks, and where the thresholds lie. The module's logic is
untouched, and so are its line numbers, from which refusals are explained.
"""

import ast
import math
from collections.abc import Callable, Sized
from functools import cache, partial
from types import CodeType
from typing import Any, NamedTuple

from ..runtime.language.rendering import count_up
from ..runtime.planning.plan import repeat
from ..runtime.planning.source_view import OPERATORS

_ORDERINGS = ("Lt", "LtE", "Gt", "GtE")
_MEMBERSHIPS = ("In", "NotIn", "contains")
_COMPARING_HELPERS = {
    "broadcast_shape",
    "broadcastable",
    "contains",
    "equal",
    "identical",
    "matmul_shape",
    "same_shape",
}
_ENTRIES_NOTED = 64
_LONGEST_RANGE = 256


class Site(NamedTuple):
    operator: str
    is_ordering: bool
    is_membership: bool
    function: tuple[str, str]
    """The module and name of the one that it is in."""


Comparison = tuple[int, Any, Any, bool]
"""The number of its site, its operands, and whether it held.

Looking for an item in a list counts as comparing it with each entry.
"""

sites: list[Site] = []
trace: list[Comparison] = []
is_selecting = False


class TooLong(Exception):
    """The request would cost as much as thousands of others, like a Split into 65,535 parts."""


def _bounded(make: Callable[..., Sized], *bounds: float) -> Sized:
    numbers = make(*bounds)
    if is_selecting and len(numbers) > _LONGEST_RANGE:
        raise TooLong(f"it has a range of more than {_LONGEST_RANGE} numbers, so it was not tried")
    return numbers


RANGES = {make.__name__: partial(_bounded, make) for make in (range, count_up, repeat)}
"""They take the place of a module's own, once it is loaded."""


def gap(comparison: Comparison) -> float | None:
    """The left side less the right, if both are finite numbers."""
    _, left, right, _ = comparison
    if type(left) in (int, float) and type(right) in (int, float):
        difference: float = left - right
        return difference if math.isfinite(difference) else None
    return None


def _note(site: int, compare: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
    result = False
    try:
        result = compare(left, right)
        return result
    finally:
        trace.append((site, left, right, result is not False))


def _note_entries(site: int, compare: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
    result = compare(left, right)
    item, container = (right, left) if sites[site].operator == "contains" else (left, right)
    if isinstance(container, tuple | dict):
        trace.extend((site, item, entry, result) for entry in tuple(container)[:_ENTRIES_NOTED])
    return result


class _Instrument(ast.NodeTransformer):
    def __init__(self, module: str) -> None:
        self._function = module, ""

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        outer = module, name = self._function
        self._function = module, name or node.name
        self.generic_visit(node)
        self._function = outer
        return node

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        operator = type(node.ops[0]).__name__
        if len(node.ops) > 1 or operator in ("Is", "IsNot"):
            return node
        return self._noted(node, operator, f"_{operator}", [node.left, *node.comparators])

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        match node:
            case ast.Call(ast.Name(name), [_, _], []) if name in _COMPARING_HELPERS:
                return self._noted(node, name, name, node.args)
        return node

    def _noted(
        self, node: ast.expr, operator: str, function: str, operands: list[ast.expr]
    ) -> ast.expr:
        sites.append(
            Site(operator, operator in _ORDERINGS, operator in _MEMBERSHIPS, self._function)
        )
        note = _note_entries if sites[-1].is_membership else _note
        arguments = [ast.Constant(len(sites) - 1), ast.Name(function, ast.Load()), *operands]
        call = ast.Call(ast.Name(note.__name__, ast.Load()), arguments, [])
        return ast.copy_location(call, node)


GLOBALS = {
    **{f"_{kind.__name__}": function for kind, function in OPERATORS.items()},
    **{note.__name__: note for note in (_note, _note_entries)},
}
"""What instrumented code needs in its module."""


@cache
def instrumented(text: str, module: str, filename: str) -> CodeType:
    """The module's code, with its comparisons noted in `trace`."""
    tree = ast.fix_missing_locations(_Instrument(module).visit(ast.parse(text)))
    return compile(tree, filename, "exec")
