"""Descends from a failed guard, through named values, to the clauses that caused it."""

import ast
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import PurePath

from ..language.values import EVALUATION_ERRORS
from .call import DeriveError
from .facts import facts
from .selection import Decline
from .source_view import SourceView, member_name, path_of

_MAX_CAUSES = 64
_ABSENT = "no "


@dataclass(frozen=True)
class Cause:
    facts: tuple[str, ...]
    """The values in the clause, in words."""
    expected: str = ""
    """The clause that should have held, as code."""
    place: tuple[str, int] | None = None
    """The path of the module that the clause stands in, and its line."""
    through: tuple[str, ...] = ()
    """The named values between the guard and the clause."""

    @property
    def line(self) -> int | None:
        return self.place[1] if self.place else None

    @property
    def file(self) -> str | None:
        """From the package's parent folder."""
        return shown_path(self.place[0]) if self.place else None

    def __str__(self) -> str:
        expected = self.expected and f"expected {self.expected}"
        return "; ".join(filter(None, (", ".join(self.facts), expected)))


def causes(view: SourceView, decline: Decline) -> list[Cause]:
    """What decided `decline`, then whatever else in its guards does not hold."""
    found: list[Cause] = []
    is_named_value = decline.variant is None and decline.line is None
    view.locals = {}
    for statement in view.statements(decline.code):
        decisive = statement.lineno <= (decline.line or 0) <= (statement.end_lineno or 0)
        match statement:
            case ast.Expr(ast.Call(ast.Attribute(_, "commit"))):
                break
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(
                ast.Name(name), _, ast.expr() as value
            ):
                if decisive and decline.error:
                    found.append(Cause((*facts(view, value), decline.error), place=_place(value)))
                view.locals[name] = value
            case ast.Expr(ast.Call(ast.Attribute(_, "demote_if"), [guard])) if decisive:
                found += itertools.islice(_causes(view, guard, wanted=False), 1)
            case ast.Expr(ast.Call(ast.Name("require"), [guard])) if decisive and decline.error:
                phrases = (*facts(view, guard), decline.error)
                found.append(Cause(phrases, view.text(guard), _place(guard)))
            case ast.Return(ast.expr() as value) if decline.error and is_named_value:
                found.append(Cause((*facts(view, value), decline.error), place=_place(value)))
            case ast.Expr(ast.Call(ast.Name("require"), [guard])) if decisive or found:
                found += itertools.islice(_causes(view, guard, wanted=True), _MAX_CAUSES)
    place = (decline.code.co_filename, decline.line) if decline.line else None
    return found or [Cause((decline.error or "a guard is not exactly true",), place=place)]


def shown_path(path: str) -> str:
    return PurePath(*PurePath(path).parts[-3:]).as_posix()


def _place(node: ast.expr) -> tuple[str, int]:
    return path_of(node), node.lineno


def _causes(view: SourceView, node: ast.expr, wanted: bool) -> Iterator[Cause]:
    """Nothing if `node` is as wanted, or if it fails only because an earlier clause did."""
    try:
        if bool(view.value(node)) == wanted:
            return
    except (*EVALUATION_ERRORS, DeriveError):
        return
    if definition := view.definition(node):
        for cause in _causes(view, definition, wanted):
            yield replace(cause, through=(view.text(node), *cause.through))
        return
    match node:
        case ast.UnaryOp(ast.Not(), operand):
            yield from _causes(view, operand, not wanted)
        case ast.BoolOp(op, operands) if isinstance(op, ast.And) == wanted:
            for operand in operands:
                yield from _causes(view, operand, wanted)
        case ast.BoolOp(_, operands):
            yield _all_failed([next(_causes(view, operand, wanted)) for operand in operands])
        case ast.Call(ast.Name("all" | "any" as name), [ast.GeneratorExp(entry, clauses)]) if (
            wanted == (name == "all")
        ):
            listed = [fact for clause in clauses for fact in facts(view, clause.iter)]
            failed = next(v for v in view.iterations(clauses) if bool(v.value(entry)) != wanted)
            phrases = tuple(dict.fromkeys([*listed, *facts(failed, entry)]))
            expected = view.text(node if wanted else ast.UnaryOp(ast.Not(), node))
            yield Cause(phrases, expected, _place(node))
        case ast.Attribute(port, "present") if not wanted:
            yield Cause(tuple(facts(view, node)), f"{_ABSENT}{view.own_name(port)}", _place(node))
        case ast.IfExp(test, body, otherwise):
            taken = body if view.value(test) else otherwise
            if isinstance(taken, ast.Constant):
                yield from _causes(view, test, taken is not body)
            else:
                yield from _causes(view, taken, wanted)
        case _:
            phrases = tuple(facts(view, node))
            expected = view.text(node if wanted else ast.UnaryOp(ast.Not(), node))
            yield Cause(phrases, "" if phrases and _needs_no_code(node) else expected, _place(node))


def _all_failed(alternatives: list[Cause]) -> Cause:
    # In `not beta.present or beta.rank == 1`, only the second half is news.
    telling = [c for c in alternatives if c.expected and not c.expected.startswith(_ABSENT)]
    telling = telling or alternatives
    if len(telling) == 1:
        return telling[0]
    return Cause(
        tuple(dict.fromkeys(fact for cause in telling for fact in cause.facts)),
        " or ".join(cause.expected for cause in telling if cause.expected),
        telling[0].place,
    )


def _needs_no_code(node: ast.expr) -> bool:
    """Whether the words for `node` already say what was expected."""
    match node:
        case ast.Attribute(_, "present") | ast.Call(ast.Name("f16_ok")):
            return True
        case ast.Compare(ast.Constant(), _, [ast.Attribute(owner)]):
            return member_name(owner) == "device"
    return False
