"""Converts Jinja2's expression nodes into ours, refusing what the format lacks."""

from functools import lru_cache

import jinja2
from jinja2 import nodes as jinja

from .. import limits
from ..runtime.language.values import NULL
from . import grammar
from .nodes import (
    Binary,
    Call,
    Clause,
    Comprehension,
    Conditional,
    Const,
    Expr,
    ListOf,
    MapOf,
    Member,
    Name,
    Unary,
)

_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "lteq": "<=", "gt": ">", "gteq": ">="}
_COMPARISONS |= {"in": "in", "notin": "not in"}


class ParseError(Exception):
    def __init__(self, message: str, at: int) -> None:
        super().__init__(message)
        self.at = at


@lru_cache(maxsize=4096)
def parse_expression(text: str) -> Expr:
    if len(text) > limits.EXPRESSION_LENGTH:
        raise ParseError(f"an expression may have {limits.EXPRESSION_LENGTH} characters", 0)
    try:
        return convert(grammar.parse_expression(text))
    except jinja2.TemplateSyntaxError as error:
        message = (error.message or "").replace("end of template", "end of expression")
        raise ParseError(message, len(text) if "end of" in message else error.lineno) from None
    except RecursionError:
        raise _too_deep(0) from None
    except ValueError:
        raise ParseError("a number has too many digits", 0) from None


def _too_deep(at: int) -> ParseError:
    return ParseError(f"an expression may nest {limits.EXPRESSION_DEPTH} deep", at)


def convert(tree: jinja.Node, depth: int = 0, subject: Expr | None = None) -> Expr:
    """`subject` is what the innermost filter of a block applies to."""
    at = tree.lineno or 0
    if depth > limits.EXPRESSION_DEPTH:
        raise _too_deep(at)

    def child(part: jinja.Node | None) -> Expr:
        return Const(None, at=at) if part is None else convert(part, depth + 1, subject)

    def call(form: str, name: str, *leading: Expr) -> Call:
        assert isinstance(tree, jinja.Call | jinja.Filter | jinja.Test)
        if tree.dyn_args or tree.dyn_kwargs:
            raise ParseError("* and ** are not supported in calls", at)
        keywords = tuple(str(keyword.key) for keyword in tree.kwargs)
        values = (*tree.args, *(keyword.value for keyword in tree.kwargs))
        start = tree.node.lineno if form == "function" and tree.node else at
        return Call(form, name, (*leading, *map(child, values)), keywords, at=start)

    match tree:
        case jinja.TemplateData():
            return Const(tree.data, at=at)
        case jinja.Const():
            return Const(NULL if tree.value is None else tree.value, at=at)
        case jinja.Name():
            return Name(tree.name, at=at)
        case jinja.List() | jinja.Tuple():
            return ListOf(tuple(map(child, tree.items)), at=at)
        case jinja.Dict():
            keys = tuple(getattr(pair.key, "value", None) for pair in tree.items)
            if not all(isinstance(key, str) for key in keys) or len(set(keys)) < len(keys):
                raise ParseError("a map's keys must be distinct quoted strings", at)
            return MapOf(tuple(map(str, keys)), tuple(child(p.value) for p in tree.items), at=at)
        case jinja.Getattr():
            return Member(child(tree.node), Const(tree.attr, at=at + 1), at=at)
        case jinja.Getitem(arg=jinja.Slice() as bounds):
            parts = (tree.node, bounds.start, bounds.stop, bounds.step)
            return Call("slice", "slice", tuple(map(child, parts)), at=at)
        case jinja.Getitem():
            return Member(child(tree.node), child(tree.arg), at=at)
        case jinja.Call(node=jinja.Name(name=grammar.COMPREHENSION), args=[entry, *loops]):
            clauses = (clause for clause in map(child, loops) if isinstance(clause, Clause))
            return Comprehension(child(entry), tuple(clauses), at=at)
        case jinja.For():
            test = child(tree.test) if tree.test else Const(True, at=at)
            return Clause(loop_targets(tree), child(tree.iter), test, at=at)
        case jinja.Call(node=jinja.Name() as callee):
            return call("function", callee.name)
        case jinja.Call(node=jinja.Getattr() as method):
            return call("method", method.attr, child(method.node))
        case jinja.Filter():
            return call(
                "filter", tree.name, subject if subject and not tree.node else child(tree.node)
            )
        case jinja.Test():
            return call("test", tree.name, child(tree.node))
        case jinja.UnaryExpr():
            return Unary(tree.operator, child(tree.node), at=at)
        case jinja.And() | jinja.Or() | jinja.Concat():
            return _chain(tree, depth)
        case jinja.BinExpr():
            return Binary(tree.operator, child(tree.left), child(tree.right), at=at)
        case jinja.Compare(ops=[operand]):
            return Binary(_COMPARISONS[operand.op], child(tree.expr), child(operand.expr), at=at)
        case jinja.CondExpr():
            return Conditional(child(tree.test), child(tree.expr1), child(tree.expr2), at=at)
    raise ParseError("this kind of expression is not supported", at)


def loop_targets(loop: jinja.For) -> tuple[str, ...]:
    targets = loop.target.items if isinstance(loop.target, jinja.Tuple) else [loop.target]
    names = tuple(target.name for target in targets if isinstance(target, jinja.Name))
    if loop.recursive or not names or len(set(names)) < len(targets):
        raise ParseError("a loop takes distinct names, and is not recursive", loop.lineno)
    return names


def _chain(tree: jinja.And | jinja.Or | jinja.Concat, depth: int) -> Expr:
    op = "~" if isinstance(tree, jinja.Concat) else tree.operator
    operands = []
    first: jinja.Node = tree
    while type(first) is type(tree):
        first, last = first.iter_child_nodes()
        operands.append(last)
    if len(operands) >= limits.CHAIN_LENGTH:
        raise ParseError(f"a run of {op!r} may have {limits.CHAIN_LENGTH} operands", tree.lineno)
    chain = convert(first, depth + 1)
    for operand in reversed(operands):
        chain = Binary(op, chain, convert(operand, depth + 1), at=operand.lineno)
    return chain
