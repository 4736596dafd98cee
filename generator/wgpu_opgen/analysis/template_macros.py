"""Resolves macros, and the bodies of blocks, into functions."""

from abc import abstractmethod
from collections.abc import Hashable

from ..runtime.language.rendering import raise_exception
from ..syntax import statements as source
from ..syntax import types
from ..syntax.nodes import Apply, Binary, Call, Const, Expr, Invoke, Name, Symbol
from ..syntax.types import Kind, Type
from . import logic
from .constants import FALSE, TRUE, UNDEFINED, literal
from .scope import ref
from .template_code import Assign, Code, Function, If
from .template_flow import DefinedMacro, Frame
from .template_resolver import TemplateResolver

_OMITTED = Symbol("OMITTED", name="OMITTED")
_CALLABLE = Type(Kind.MACRO)


class MacroResolver(TemplateResolver):
    @abstractmethod
    def scoped(self, body: source.Body, owner: Hashable) -> Code:
        """Resolves `body` as all of the current frame."""

    def define(self, macro: source.Macro) -> None:
        if macro.name in self.imported:
            self.report(Expr(at=macro.line), f"the macro {macro.name} is imported already")
        definitions = self.frame.macros.setdefault(macro.name, [])
        last = definitions[-1] if definitions else None
        if last and not last.flag and last.source.fingerprint == macro.fingerprint:
            return
        if any(earlier.called_by_macro for earlier in definitions):
            message = f"the macro {macro.name} is defined again after another macro has used it"
            self.report(Expr(at=macro.line), message)
        flag = Symbol(f"has_{macro.name}", types.BOOL) if self.in_branch else None
        definitions.append(DefinedMacro(macro, self.frame, flag))
        if flag:
            self.frame.variables.symbols.append(flag)
            self.flow.add(flag)
            self.code.append(Assign(flag, TRUE))

    def definitions(self) -> Code:
        """What goes before the statements of the current frame, once they are resolved."""
        macros = [macro for group in self.frame.macros.values() for macro in group]
        functions = [macro.function for macro in macros if macro.function]
        return [*functions, *(Assign(macro.flag, FALSE) for macro in macros if macro.flag)]

    def _candidates(self, name: str) -> list[tuple[Expr, DefinedMacro]]:
        """The definitions that a call here may reach, the latest first, each with its condition."""
        found: list[tuple[Expr, DefinedMacro]] = []
        for frame in self.frame.outwards():
            here = frame.function is self.frame.function
            for macro in reversed(frame.macros.get(name, ())):
                if macro.flag is None or (here and macro.flag in self.flow.surely):
                    return [*found, (TRUE, macro)]
                if not here or macro.flag in self.flow.possibly:
                    self.capture(macro.flag)
                    found.append((ref(macro.flag), macro))
        return found

    def _function(self, macro: DefinedMacro) -> Function:
        if macro.function:
            return macro.function
        written = macro.source
        function = macro.function = Function(Symbol(written.name, _CALLABLE))
        parameters = dict(written.parameters) | ({"caller": None} if written.reads_caller else {})
        with self.entering(Frame(macro.frame, function, function.variables)):
            defaults: Code = []
            for name, default in parameters.items():
                symbol = self.knowledge.symbol(written, name)
                function.parameters[symbol] = None
                if symbol in self.knowledge.omitted:
                    value = function.parameters[symbol] = self.resolve(default or UNDEFINED)
                    self.knowledge.widen(symbol, value.type)
                    if not isinstance(value, Const):
                        function.parameters[symbol] = ref(_OMITTED)
                        is_omitted = Binary("is", ref(symbol), ref(_OMITTED), type=types.BOOL)
                        defaults.append(If(is_omitted, [Assign(symbol, value)], []))
                self.bind(symbol)
            function.body = defaults + self.scoped(written.body, owner=written)
        return function

    def block_function(self, macro: source.Macro) -> Symbol:
        """Defines the body of a block where it stands. Its caller is not known."""
        for name, _ in macro.parameters:
            symbol = self.knowledge.symbol(macro, name)
            self.knowledge.widen(symbol, types.ANY)
            self.knowledge.note(self.knowledge.omitted, symbol)
        function = self._function(DefinedMacro(macro, self.frame))
        self.code.append(function)
        return function.symbol

    def resolve(self, node: Expr) -> Expr:
        if isinstance(node, source.Block):
            return Invoke(self.block_function(node.macro), (), type=types.STRING)
        if isinstance(node, Name) and self._is_macro(node.id):
            return self.report(node, f"the macro {node.id} can only be called")
        return super().resolve(node)

    def possibly_undefined(self, node: Expr) -> Expr:
        if not (isinstance(node, Name) and self._is_macro(node.id)):
            return super().possibly_undefined(node)
        value = UNDEFINED
        for condition, _ in self._candidates(node.id):
            value = logic.conditional(condition, TRUE, value)
        return value

    def _is_macro(self, name: str) -> bool:
        return not self.is_variable(name) and any(name in f.macros for f in self.frame.outwards())

    def callables(self, node: Call) -> list[str]:
        frames = self.frame.outwards() if node.form == "function" else ()
        return [name for frame in frames for name in frame.macros]

    def call(self, node: Call) -> Expr:
        callers = (frame.names.get("caller") for frame in self.frame.outwards())
        caller = next(filter(None, callers), None)
        if (node.form, node.name) == ("function", "caller") and caller and not node.keywords:
            self.capture(caller)
            self.knowledge.widen(caller, _CALLABLE)
            return Invoke(caller, tuple(map(self.resolve, node.arguments)), type=types.STRING)
        return self.invoke(node) if node.name in self.callables(node) else super().call(node)

    def invoke(self, node: Call, caller: Expr | None = None) -> Expr:
        if node.name not in self.callables(node):
            if caller and node.name in self.imported:
                given = [*map(self.resolve, node.arguments), caller]
                return self.call_imported(node, given, (*node.keywords, "caller"))
            return self.report(node, f"a call block needs a macro, and {node.name} is not one")
        arguments = [*map(self.resolve, node.arguments)]
        message = literal(f"the macro {node.name} is not defined")
        result: Expr = Apply(raise_exception, (message,), type=types.STRING)
        for condition, macro in reversed(self._candidates(node.name)):
            result = logic.conditional(
                condition, self._call(macro, node, arguments, caller), result
            )
        return result

    def _call(
        self, macro: DefinedMacro, node: Call, arguments: list[Expr], caller: Expr | None
    ) -> Expr:
        written = macro.source
        names = [name for name, _ in written.parameters]
        positional = len(arguments) - len(node.keywords)
        given = [*names[:positional], *node.keywords]
        if positional > len(names) or len(set(given)) < len(given) or not set(given) <= set(names):
            return self.report(node, f"the macro takes {node.name}({', '.join(names)})")
        if written.reads_caller:
            names.append("caller")
            if caller:
                given, arguments = [*given, "caller"], [*arguments, caller]
        symbols = {name: self.knowledge.symbol(written, name) for name in names}
        for name, argument in zip(given, arguments, strict=True):
            self.knowledge.widen(symbols[name], argument.type)
        for name in names:
            if name not in given:
                self.knowledge.note(self.knowledge.omitted, symbols[name])
        function = self._function(macro)
        macro.called_by_macro |= self.frame.function not in (macro.frame.function, function)
        for symbol in list(function.captures):
            self.capture(symbol)
        keywords = tuple(symbols[name] for name in given[positional:])
        return Invoke(function.symbol, tuple(arguments), keywords, type=types.STRING)
