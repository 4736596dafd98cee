"""Resolves a template's statements."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager

from ..runtime import filters, rendering
from ..syntax import statements as source
from ..syntax import types
from ..syntax.nodes import Apply, Binary, Call, Const, Expr, Invoke, MapOf, Name, Symbol, symbols_in
from ..syntax.types import Kind, Type
from . import logic
from .arithmetic import as_printed, text_of
from .constants import FALSE, TRUE, UNDEFINED, literal
from .scope import ref
from .template_code import (
    Assign,
    Code,
    Evaluate,
    For,
    Function,
    If,
    Jump,
    Variables,
    Write,
    expressions_in,
)
from .template_flow import DefinedMacro, Frame, names_set_in
from .template_resolver import TemplateResolver

OMITTED = Symbol("OMITTED", name="OMITTED")
_CALLER = Type(Kind.MACRO)
_LONGEST_CONSTANT = 200


class StatementResolver(TemplateResolver):
    def run(self) -> None:
        self._code: Code = []
        self._assigned: set[Symbol] = set()
        self._in_branch = False
        self.render.body[:] = self._scoped(self.template.body, owner=None)

    def _scoped(self, body: source.Body, owner: Hashable) -> Code:
        """Resolves `body` as all of the current frame. Macros go before its statements."""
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
        return [*(macro.function for macro in frame.macros.values() if macro.function), *code]

    def _body(self, body: source.Body) -> Code:
        outer, self._code = self._code, []
        for statement in body:
            self._statement(statement)
        code, self._code = self._code, outer
        return code

    @contextmanager
    def _entering(self, frame: Frame) -> Iterator[Frame]:
        saved = self.frame, self.flow, self._in_branch
        self.frame, self.flow, self._in_branch = frame, self.flow.copy(), False
        yield frame
        self.frame, self.flow, self._in_branch = saved

    def _inner_frame(self) -> Frame:
        variables = Variables()
        self.frame.variables.nested.append(variables)
        return Frame(self.frame, self.frame.function, variables)

    def _statement(self, statement: source.Statement) -> None:
        match statement:
            case source.Output(parts):
                self._write(text_of(*(as_printed(self.resolve(part)) for part in parts)))
            case source.If():
                self._if(statement)
            case source.For():
                self._for(statement)
            case source.Jump(keyword):
                self._code.append(Jump(keyword))
            case source.Set(name, Call("function", "namespace") as value):
                self._set_namespace(self.frame.names[name], self.resolve(value))
            case source.Set(name, value):
                self._set(self.frame.names[name], self.resolve(value))
            case source.SetMember(owner, key, value) if member := self.namespace_member(owner, key):
                self._assign(member, self.resolve(value))
            case source.SetMember(namespace, key, value):
                arguments = (self.resolve(namespace), literal(key), self.resolve(value))
                self._code.append(Evaluate(Apply(rendering.assign, arguments)))
            case source.Macro():
                self._define(statement)
            case source.CallBlock(call, caller):
                self._write(self._invoke(call, ref(self._block_function(caller))))

    def _write(self, text: Expr) -> None:
        if self._code and isinstance(last := self._code[-1], Write):
            last.text = text_of(last.text, text)
        elif not (isinstance(text, Const) and text.value == ""):
            self._code.append(Write(text))

    def _assign(self, symbol: Symbol, value: Expr) -> None:
        self.knowledge.widen(symbol, value.type)
        self._code.append(Assign(symbol, value))

    def _set(self, symbol: Symbol, value: Expr) -> None:
        if symbol in self._assigned:
            self.knowledge.note(self.knowledge.reassigned, symbol)
        if isinstance(value, Const) and len(repr(value.value)) <= _LONGEST_CONSTANT:
            self.frame.constants[symbol] = value
        self._bind(symbol)
        self._assign(symbol, value)

    def _set_namespace(self, symbol: Symbol, value: Expr) -> None:
        whole = symbol in self.knowledge.escaping or symbol in self._assigned
        if whole or not self.is_settled(symbol) or not isinstance(value, MapOf):
            self._set(symbol, value)
            return
        self._bind(symbol)
        members = self.frame.namespaces[symbol] = {}
        for key, initial in zip(value.keys, value.values, strict=True):
            members[key] = self.knowledge.symbol((symbol, key), f"{symbol.source_name}_{key}")
            self.frame.variables.symbols.append(members[key])
            self.flow.add(members[key])
            self._assign(members[key], initial)

    def _bind(self, symbol: Symbol) -> None:
        self.flow.add(self.frame.declare(symbol))
        self._assigned.add(symbol)

    def _if(self, statement: source.If) -> None:
        test = self.condition(statement.test)
        if (truth := logic.known_truth(test)) is not None:
            for taken in statement.then if truth else statement.otherwise:
                self._statement(taken)
            return
        before, in_branch, self._in_branch = self.flow, self._in_branch, True
        self.flow = before.copy()
        then = self._body(statement.then)
        after_then, self.flow = self.flow, before.copy()
        otherwise = self._body(statement.otherwise)
        self.flow, self._in_branch = self.flow.either(after_then), in_branch
        self._code.append(If(test, then, otherwise))

    def _for(self, statement: source.For) -> None:
        items = self.resolve(statement.items)
        unpacks = len(statement.targets) > 1
        element = types.element_of(items.type)
        if unpacks or not items.type.is_always(Kind.LIST) or element == types.ANY:
            items = Apply(filters.each, (items,), type=types.list_of(types.ANY))
        element = types.element_of(element) if unpacks else element
        # As in Jinja2 and the loader, `else` runs unless some iteration reached its end.
        finished = Symbol("finished", types.BOOL)
        if statement.otherwise:
            self.frame.variables.symbols.append(finished)
            self._code.append(Assign(finished, FALSE))
        with self._entering(self._inner_frame()) as frame:
            targets = [self.knowledge.symbol(statement, name) for name in statement.targets]
            for target in targets:
                self.knowledge.widen(target, element)
                self._bind(target)
            test = statement.test and self.condition(statement.test)
            frame.loop = loop = Symbol("loop", types.LOOP)
            frame.variables.symbols.append(loop)
            self.flow.add(loop)
            body = self._scoped(statement.body, owner=statement)
        reads_loop = any(loop in symbols_in(expression) for expression in expressions_in(body))
        body += [Assign(finished, TRUE)] if statement.otherwise else []
        self._code.append(For(targets, loop if reads_loop else None, items, test, body))
        if statement.otherwise:
            with self._entering(self._inner_frame()):
                otherwise = self._scoped(statement.otherwise, owner=(statement, "else"))
            self._code.append(If(logic.negation(ref(finished)), otherwise, []))

    def _define(self, macro: source.Macro) -> None:
        earlier = self.frame.macros.get(macro.name)
        if earlier and earlier.source.fingerprint == macro.fingerprint:
            return
        if earlier and (earlier.function or self._in_branch):
            message = f"the macro {macro.name} is defined again, after a call or inside an if"
            self.report(Expr(at=macro.line), message)
        self.frame.macros[macro.name] = DefinedMacro(macro, self.frame)

    def _function(self, macro: DefinedMacro) -> Function:
        if macro.function:
            return macro.function
        written = macro.source
        function = macro.function = Function(Symbol(written.name, _CALLER))
        parameters = dict(written.parameters) | ({"caller": None} if written.reads_caller else {})
        with self._entering(Frame(macro.frame, function, function.variables)):
            defaults: Code = []
            for name, default in parameters.items():
                symbol = self.knowledge.symbol(written, name)
                function.parameters[symbol] = None
                if symbol in self.knowledge.omitted:
                    value = self.resolve(default) if default else UNDEFINED
                    self.knowledge.widen(symbol, value.type)
                    function.parameters[symbol] = (
                        value if isinstance(value, Const) else ref(OMITTED)
                    )
                    if not isinstance(value, Const):
                        is_omitted = Binary("is", ref(symbol), ref(OMITTED), type=types.BOOL)
                        defaults.append(If(is_omitted, [Assign(symbol, value)], []))
                self._bind(symbol)
            function.body = defaults + self._scoped(written.body, owner=written)
        return function

    def _block_function(self, macro: source.Macro) -> Symbol:
        """Defines the body of a block where it stands. Its caller is not known."""
        for name, _ in macro.parameters:
            symbol = self.knowledge.symbol(macro, name)
            self.knowledge.widen(symbol, types.ANY)
            self.knowledge.note(self.knowledge.omitted, symbol)
        function = self._function(DefinedMacro(macro, self.frame))
        self._code.append(function)
        return function.symbol

    def block(self, macro: source.Macro) -> Expr:
        return Invoke(self._block_function(macro), (), type=types.STRING)

    def callables(self, node: Call) -> list[str]:
        frames = self.frame.outwards() if node.form == "function" else ()
        return [name for frame in frames for name in frame.macros]

    def call(self, node: Call) -> Expr:
        if node.form != "function":
            return super().call(node)
        caller = next(
            (f.names["caller"] for f in self.frame.outwards() if "caller" in f.names), None
        )
        if node.name == "caller" and caller and not node.keywords:
            self.capture(caller)
            self.knowledge.widen(caller, _CALLER)
            return Invoke(caller, tuple(map(self.resolve, node.arguments)), type=types.STRING)
        return self._invoke(node) if node.name in self.callables(node) else super().call(node)

    def _invoke(self, node: Call, caller: Expr | None = None) -> Expr:
        macros = (frame.macros.get(node.name) for frame in self.frame.outwards())
        macro = next(filter(None, macros), None)
        if macro is None or node.form != "function":
            return self.report(node, f"a call block needs a macro, and {node.name} is not one")
        written = macro.source
        arguments = [*map(self.resolve, node.arguments)]
        names = [name for name, _ in written.parameters]
        positional = len(arguments) - len(node.keywords)
        given = [*names[:positional], *node.keywords]
        if positional > len(names) or len(set(given)) < len(given) or not set(given) <= set(names):
            return self.report(node, f"the macro takes {node.name}({', '.join(names)})")
        if written.reads_caller:
            names.append("caller")
            if caller:
                given.append("caller")
                arguments.append(caller)
        symbols = {name: self.knowledge.symbol(written, name) for name in names}
        for name, argument in zip(given, arguments, strict=True):
            self.knowledge.widen(symbols[name], argument.type)
        for name in names:
            if name not in given:
                self.knowledge.note(self.knowledge.omitted, symbols[name])
        function = self._function(macro)
        for symbol in list(function.captures):
            self.capture(symbol)
        keywords = tuple(symbols[name] for name in given[positional:])
        return Invoke(function.symbol, tuple(arguments), keywords, type=types.STRING)
