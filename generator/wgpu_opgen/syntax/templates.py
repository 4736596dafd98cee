"""Converts Jinja2's statement nodes into ours, refusing what is not supported."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import jinja2
from jinja2 import nodes as jinja

from .. import limits
from . import grammar
from .expressions import ParseError, convert, loop_targets
from .nodes import Call, Const, Expr, Member, Name
from .statements import (
    Block,
    Body,
    CallBlock,
    For,
    Function,
    If,
    Import,
    Jump,
    Macro,
    Output,
    Record,
    Set,
    SetMember,
    Statement,
)

_IMPORT_FORM = 'an import is written from "FILE" import NAME, and stands outside every block'
_UNSUPPORTED: dict[type[jinja.Node], str] = {
    jinja.Include: "an include must name its file in quotes, with no options",
    jinja.Import: _IMPORT_FORM,
    jinja.FromImport: _IMPORT_FORM,
    jinja.Assign: "set takes plain names",
}


def parse_template(text: str) -> tuple[Body, list[ParseError]]:
    errors: list[ParseError] = []
    try:
        return _Converter(errors).body(grammar.parse_template(text).body), errors
    except jinja2.TemplateSyntaxError as error:
        return (), [ParseError(error.message or "", error.lineno)]
    except RecursionError:
        return (), [ParseError("the template nests too deeply", 1)]
    except ValueError:
        return (), [ParseError("a number has too many digits", 1)]


@dataclass(frozen=True)
class _Converter:
    errors: list[ParseError]
    depth: int = 0
    loops: int = 0
    """The loops around this point, within the nearest macro or block."""

    def body(self, statements: Iterable[jinja.Node]) -> Body:
        converted = []
        for statement in statements:
            try:
                converted.append(self.statement(statement))
            except ParseError as error:
                self.errors.append(error)
        return tuple(converted)

    def statement(self, tree: jinja.Node) -> Statement:
        line = tree.lineno
        if self.depth > limits.BLOCK_DEPTH or self.loops > limits.LOOP_DEPTH:
            message = f"blocks may nest {limits.BLOCK_DEPTH} deep, and loops {limits.LOOP_DEPTH}"
            raise ParseError(message, line)
        inner = replace(self, depth=self.depth + 1)
        match tree:
            case jinja.Output():
                return Output(tuple(map(convert, tree.nodes)))
            case jinja.If():
                otherwise = inner.body(tree.else_)
                for branch in reversed(tree.elif_):
                    otherwise = (If(convert(branch.test), inner.body(branch.body), otherwise),)
                return If(convert(tree.test), inner.body(tree.body), otherwise)
            case jinja.For():
                names = loop_targets(tree)
                test = convert(tree.test) if tree.test else None
                body = replace(inner, loops=self.loops + 1).body(tree.body)
                return For(names, convert(tree.iter), test, body, inner.body(tree.else_))
            case jinja.Break() | jinja.Continue():
                keyword = type(tree).__name__.lower()
                if not self.loops:
                    raise ParseError(f"{keyword} must stand directly in a loop", line)
                return Jump(keyword, line)
            case jinja.Assign(target=jinja.Name(name=grammar.RETURN)):
                raise ParseError("return stands at the end of a function, and nowhere else", line)
            case jinja.Assign(target=jinja.Name() | jinja.NSRef() as target):
                return _assignment(target, convert(tree.node))
            case jinja.Assign(target=jinja.Tuple() as names) if all(
                isinstance(name, jinja.Name) for name in names.items
            ):
                return _unpacking(names, convert(tree.node))
            case jinja.AssignBlock(target=jinja.Name() | jinja.NSRef() as target):
                return _assignment(target, inner.block(f"{target.name}_text", tree))
            case jinja.FilterBlock():
                return Output((inner.block("unfiltered", tree),))
            case jinja.FromImport(template=jinja.Const(value=str(library))) if not (
                self.depth or tree.with_context or any(isinstance(n, tuple) for n in tree.names)
            ):
                return Import(library, tuple(map(str, tree.names)), line)
            case jinja.Macro() if tree.name.startswith(grammar.RECORD):
                return Record(inner.macro(tree.name.removeprefix(grammar.RECORD), tree))
            case jinja.Macro() if tree.name.startswith(grammar.FUNCTION):
                return inner.function(tree)
            case jinja.Macro():
                return inner.macro(tree.name, tree)
            case jinja.CallBlock():
                call = convert(tree.call)
                assert isinstance(call, Call)
                return CallBlock(call, inner.macro(f"{call.name}_body", tree))
        message = _UNSUPPORTED.get(type(tree), "this statement is not supported")
        raise ParseError(message, line)

    def macro(self, name: str, tree: jinja.Macro | jinja.CallBlock) -> Macro:
        given: Sequence[jinja.Name | jinja.Keyword] = tree.args
        names = [p.key if isinstance(p, jinja.Keyword) else p.name for p in given]
        types = {p.key: convert(p.value) for p in given if isinstance(p, jinja.Keyword)}
        if len(set(names)) < len(names):
            raise ParseError("a parameter is named twice", tree.lineno)
        defaults = [None] * (len(names) - len(tree.defaults)) + [*map(convert, tree.defaults)]
        body = replace(self, loops=0).body(tree.body)
        read = {part.name for part in tree.find_all(jinja.Name)} - set(names)
        reads_caller = isinstance(tree, jinja.Macro) and "caller" in read
        parameters = tuple(zip(names, defaults, strict=True))
        return Macro(name, parameters, body, tree.lineno, repr(tree), reads_caller, types)

    def function(self, tree: jinja.Macro) -> Function:
        statements = [s for s in tree.body if not isinstance(s, jinja.Output)]
        match statements[-1:]:
            case [jinja.Assign(target=jinja.Name(name=grammar.RETURN)) as last]:
                tree.body = [statement for statement in tree.body if statement is not last]
                definition = self.macro(tree.name.removeprefix(grammar.FUNCTION), tree)
                return Function(definition, convert(last.node))
        raise ParseError("a function ends with return", tree.lineno)

    def block(self, name: str, tree: jinja.AssignBlock | jinja.FilterBlock) -> Expr:
        body = replace(self, loops=0).body(tree.body)
        text = Block(Macro(name, (), body, tree.lineno), at=tree.lineno)
        return convert(tree.filter, subject=text) if tree.filter else text


def _assignment(target: jinja.Name | jinja.NSRef, value: Expr) -> Statement:
    if isinstance(target, jinja.NSRef):
        return SetMember(Name(target.name, at=target.lineno), target.attr, value)
    return Set(target.name, value)


def _unpacking(targets: jinja.Tuple, value: Expr) -> Statement:
    # With a space in it, the name is none of the template's own.
    whole = Name("unpacked values")
    parts = (
        Set(target.name, Member(whole, Const(position)))
        for position, target in enumerate(targets.find_all(jinja.Name))
    )
    return If(Const(True), (Set(whole.id, value), *parts), ())
