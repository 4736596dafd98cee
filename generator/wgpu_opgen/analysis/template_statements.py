"""Resolves a template's statements."""

from collections.abc import Hashable

from ..runtime.language import rendering
from ..runtime.planning.origins import Origin
from ..syntax import statements as source
from ..syntax import types
from ..syntax.nodes import Apply, Call, Const, Expr, MapOf, Name, Symbol, symbols_in
from . import iteration, logic
from .arithmetic import as_printed, text_of
from .constants import FALSE, TRUE, literal
from .scope import ref
from .template_code import (
    Assign,
    Code,
    Evaluate,
    For,
    If,
    Jump,
    Variables,
    Write,
    expressions_in,
    marks,
)
from .template_flow import Frame, names_set_in
from .template_macros import MacroResolver

_LONGEST_CONSTANT = 200


class StatementResolver(MacroResolver):
    def run(self) -> None:
        self.render.body[:] = self.scoped(self.template.body, owner=None)

    def scoped(self, body: source.Body, owner: Hashable) -> Code:
        frame = self.frame
        code: Code = []
        for name in dict.fromkeys(names_set_in(body)):
            if name in frame.names:
                continue
            symbol = frame.declare(self.knowledge.symbol(owner, name))
            if symbol in self.knowledge.read_unassigned:
                initial = self.read(name, Name(name), frame.parent)
                self.knowledge.widen(symbol, initial.type)
                code.append(Assign(symbol, initial))
        code += self._body(body)
        return [*self.definitions(), *code]

    def _body(self, body: source.Body) -> Code:
        outer, self.code = self.code, []
        for statement in body:
            self._statement(statement)
        code, self.code = self.code, outer
        return code

    def _inner_frame(self) -> Frame:
        variables = Variables()
        self.frame.variables.nested.append(variables)
        return Frame(self.frame, self.frame.function, variables)

    def _statement(self, statement: source.Statement) -> None:
        match statement:
            case source.Output(parts):
                texts = [as_printed(self.printed(part)) for part in parts]
                origins = [
                    o for pair in zip(parts, texts, strict=True) for o in self._origins(*pair)
                ]
                self._write(text_of(*texts), origins)
            case source.If():
                self._if(statement)
            case source.For():
                self._for(statement)
            case source.Jump(keyword, line):
                self.code.append(Jump(keyword, line))
            case source.Set(name, Call("function", "namespace") as value):
                self._set_namespace(self.frame.names[name], self.resolve(value))
            case source.Set(name, value):
                self._set(self.frame.names[name], self.resolve(value))
            case source.SetMember(owner, key, value) if member := self.namespace_member(owner, key):
                self._assign(member, self.resolve(value))
            case source.SetMember(namespace, key, value):
                arguments = (self.resolve(namespace), literal(key), self.resolve(value))
                self.code.append(Evaluate(Apply(rendering.assign, arguments)))
            case source.Macro():
                self.define(statement)
            case source.Record(definition) | source.Function(definition):
                what = type(statement).__name__.lower()
                self.report(Expr(at=definition.line), f"a {what} stands at the top of a library")
            case source.CallBlock(call, caller):
                text = self.invoke(call, ref(self.block_function(caller)))
                self._write(text, self._origins(call, text))

    def _origins(self, written: Expr, text: Expr) -> list[Origin]:
        lines = [text]
        if isinstance(written, Const) and isinstance(text, Const):
            lines = list(map(literal, str(text.value).split("\n")))
        numbered = enumerate(lines, written.at)
        return [o for at, line in numbered for o in [self.template.origin(at)] * marks(line)]

    def _write(self, text: Expr, origins: list[Origin]) -> None:
        if self.code and isinstance(last := self.code[-1], Write):
            last.text = text_of(last.text, text)
            last.origins += origins
        elif not (isinstance(text, Const) and text.value == ""):
            self.code.append(Write(text, origins))

    def _assign(self, symbol: Symbol, value: Expr) -> None:
        self.knowledge.widen(symbol, value.type)
        self.code.append(Assign(symbol, value))

    def _set(self, symbol: Symbol, value: Expr) -> None:
        if symbol in self.assigned:
            self.knowledge.note(self.knowledge.reassigned, symbol)
        if isinstance(value, Const) and len(repr(value.value)) <= _LONGEST_CONSTANT:
            self.frame.constants[symbol] = value
        self.bind(symbol)
        self._assign(symbol, value)

    def _set_namespace(self, symbol: Symbol, value: Expr) -> None:
        whole = symbol in self.knowledge.escaping or symbol in self.assigned
        if whole or not self.is_settled(symbol) or not isinstance(value, MapOf):
            self._set(symbol, value)
            return
        self.bind(symbol)
        members = self.frame.namespaces[symbol] = {}
        for key, initial in zip(value.keys, value.values, strict=True):
            members[key] = self.knowledge.symbol((symbol, key), f"{symbol.source_name}_{key}")
            self.frame.variables.symbols.append(members[key])
            self.flow.add(members[key])
            self._assign(members[key], initial)

    def _if(self, statement: source.If) -> None:
        test = self.condition(statement.test)
        if (truth := logic.known_truth(test)) is not None:
            for taken in statement.then if truth else statement.otherwise:
                self._statement(taken)
            return
        before, in_branch, self.in_branch = self.flow, self.in_branch, True
        self.flow = before.copy()
        then = self._body(statement.then)
        after_then, self.flow = self.flow, before.copy()
        otherwise = self._body(statement.otherwise)
        self.flow, self.in_branch = self.flow.either(after_then), in_branch
        self.code.append(If(test, then, otherwise))

    def _for(self, statement: source.For) -> None:
        items, kinds = self.iterated(statement.items, len(statement.targets))
        # As in Jinja2 and the loader, `else` runs unless some iteration reached its end.
        finished = Symbol("finished", types.BOOL)
        if statement.otherwise:
            self.frame.variables.symbols.append(finished)
            self.code.append(Assign(finished, FALSE))
        with self.entering(self._inner_frame()) as frame:
            targets = [self.knowledge.symbol(statement, name) for name in statement.targets]
            for target, kind in zip(targets, kinds, strict=True):
                self.knowledge.widen(target, kind)
                self.bind(target)
            test = statement.test and self.condition(statement.test)
            frame.loop = loop = Symbol("loop", types.LOOP)
            frame.variables.symbols.append(loop)
            self.flow.add(loop)
            body = self.scoped(statement.body, owner=statement)
        self.carried += [(s, line) for s, line in frame.stale_reads.items() if s in self.assigned]
        reads_loop = any(loop in symbols_in(expression) for expression in expressions_in(body))
        body += [Assign(finished, TRUE)] if statement.otherwise else []
        items = iteration.as_sequence(items) if reads_loop else items
        self.code.append(For(targets, loop if reads_loop else None, items, test, body))
        if statement.otherwise:
            with self.entering(self._inner_frame()):
                otherwise = self.scoped(statement.otherwise, owner=(statement, "else"))
            self.code.append(If(logic.negation(ref(finished)), otherwise, []))
