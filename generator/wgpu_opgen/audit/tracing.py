"""Has a generated module note the operands of each comparison that it makes.

They tell the search what a request lacks, and where the thresholds lie. The module's logic is
untouched, and so are its line numbers, from which refusals are explained.
"""

import ast
import operator
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

_OPERATORS = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_COMPARING_HELPERS = {"equal", "same_shape", "broadcastable", "broadcast_shape", "matmul_shape"}
_NOTE = "_note_comparison"


class Site(NamedTuple):
    line: int
    is_ordering: bool


Comparison = tuple[int, Any, Any, bool]
"""The number of its site, its operands, and whether it held."""

sites: list[Site] = []
trace: list[Comparison] = []


def _note(site: int, compare: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
    result = False
    try:
        result = compare(left, right)
        return result
    finally:
        trace.append((site, left, right, result is not False))


class _Instrument(ast.NodeTransformer):
    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        kind = type(node.ops[0])
        if len(node.ops) > 1 or kind not in _OPERATORS:
            return node
        function = ast.Name(f"_{kind.__name__}", ast.Load())
        is_ordering = kind not in (ast.Eq, ast.NotEq)
        return self._noted(node, function, [node.left, *node.comparators], is_ordering)

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.func, ast.Name) and node.func.id in _COMPARING_HELPERS:
            return self._noted(node, node.func, node.args, False)
        return node

    def _noted(
        self, node: ast.expr, function: ast.expr, operands: list[ast.expr], is_ordering: bool
    ) -> ast.expr:
        sites.append(Site(node.lineno, is_ordering))
        arguments = [ast.Constant(len(sites) - 1), function, *operands]
        return ast.copy_location(ast.Call(ast.Name(_NOTE, ast.Load()), arguments, []), node)


def instrument(module: ModuleType) -> None:
    """Runs the module again, with its comparisons noted in `trace`."""
    path = Path(str(module.__file__))
    tree = ast.fix_missing_locations(_Instrument().visit(ast.parse(path.read_bytes())))
    vars(module).update({f"_{kind.__name__}": function for kind, function in _OPERATORS.items()})
    vars(module)[_NOTE] = _note
    exec(compile(tree, path, "exec"), vars(module))
