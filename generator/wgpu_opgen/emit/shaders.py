"""Compiled templates: a class for each, and a function for each macro of a library."""

import re
from collections import Counter
from collections.abc import Iterator

import libcst as cst

from ..analysis import template_code as code
from ..analysis.arithmetic import text_of
from ..analysis.constants import UNDEFINED, literal
from ..analysis.naming import annotation, citing
from ..runtime.planning.origins import Origin
from ..syntax.nodes import Const, Expr, Symbol, Text
from . import python
from .expressions import Expressions, Level, runs_of
from .literals import docstring, string
from .python import Module, Node, Statement, call, line
from .source_lines import marked

# A line of WGSL takes the blank lines after it.
_LINE = re.compile(r"[^\n]*\n+|[^\n]+")


def shader_class(shader: code.Shader, module: Module) -> Statement:
    fields = [
        python.assign(
            symbol.name,
            module.use("UNDEFINED") if symbol in shader.optional_fields else None,
            module.annotation(symbol.type),
        )
        for symbol in shader.fields.values()
    ]
    parameters = [python.SELF, module.parameter("declarations", "str")]
    body = python.paragraphs(
        [python.assign("template", string(shader.template))],
        fields,
        [_FunctionEmitter(shader.render, module).definition(parameters)],
    )
    return _frozen_class(shader.class_name, "Shader", body, module)


def library_module(library: code.Library) -> str:
    symbols = (signature.symbol.name for signature in library.exports.values())
    module = Module(library.module, symbols)
    body = [_record_class(record, module) for record in library.records]
    body += [_formula(formula, module) for formula in library.formulas]
    body += [_FunctionEmitter(macro, module).definition() for macro in library.macros]
    return module.text(f"{library.description}\n\nFrom {library.name}.".strip(), body)


def _frozen_class(name: str, base: str, body: list[Statement], module: Module) -> Statement:
    options = {"frozen": python.name("True"), "kw_only": python.name("True")}
    decorator = call(module.use("dataclass"), keywords=options)
    return python.class_of(name, [module.use(base)], body, decorator)


def _record_class(record: code.Record, module: Module) -> Statement:
    signature, emit = record.signature, Expressions(module, "self")
    defaults = {key: emit(value) for key, value in signature.defaults.items()}
    fields = [
        python.assign(symbol.name, defaults.get(key), module.annotation(symbol.type))
        for key, symbol in signature.parameters.items()
    ]
    names = {s.name for s in (*signature.parameters.values(), *(d[0] for d in record.derived))}
    properties = [
        python.function(
            symbol.name,
            [python.SELF],
            module.annotation(symbol.type),
            [*docstring(citing(about, names), depth=2), *emit.returning(value)],
            decorator=python.name("property"),
        )
        for symbol, value, about in record.derived
    ]
    about = docstring(citing(record.description, names), depth=1)
    body = python.paragraphs(about, fields, properties)
    return _frozen_class(signature.symbol.name, "Record", body, module)


def _formula(formula: code.Formula, module: Module) -> Statement:
    signature, emit = formula.signature, Expressions(module, None)
    defaults = {key: emit(value) for key, value in signature.defaults.items()}
    parameters = [
        module.parameter(symbol.name, symbol.type, defaults.get(key))
        for key, symbol in signature.parameters.items()
    ]
    names = {symbol.name for symbol in signature.parameters.values()}
    body = [
        *docstring(citing(formula.description, names), depth=1),
        *(
            python.local(symbol, emit(value), about, module)
            for symbol, value, about in formula.locals
        ),
        *emit.returning(formula.result),
    ]
    returns = module.annotation(signature.result)
    return python.function(signature.symbol.name, parameters, returns, body)


def _lines_of(text: Expr) -> list[Expr]:
    lines: list[tuple[Expr, ...]] = [()]
    for part in text.parts if isinstance(text, Text) else (text,):
        for piece in (
            map(literal, _LINE.findall(part.value)) if isinstance(part, Const) else (part,)
        ):
            lines[-1] += (piece,)
            if isinstance(piece, Const) and piece.value.endswith("\n"):
                lines.append(())
    return [text_of(*run) for parts in lines for run in runs_of(parts)]


class _FunctionEmitter:
    def __init__(self, function: code.Function, module: Module) -> None:
        self._function = function
        self._module = module
        self._emit = Expressions(module, "self")
        own = list(code.statements_in(function.body, into_functions=False))
        bound = [s.symbol for s in own if isinstance(s, code.Assign)]
        bound += [target for s in own if isinstance(s, code.For) for target in s.targets]
        self._nonlocals = sorted({symbol.name for symbol in bound if symbol in function.captures})
        counts = Counter(symbol.name for symbol in bound)
        captured = {c for s in own if isinstance(s, code.Function) for c in s.captures}
        # Elsewhere mypy infers the type that analysis found.
        self._unannotated = {
            symbol.name
            for symbol in bound
            if counts[symbol.name] > 1 or symbol in captured or "Any" in annotation(symbol.type)
        } - {parameter.name for parameter in (*function.parameters, *function.captures)}

    def definition(self, parameters: list[cst.Param] | None = None) -> Statement:
        function = self._function
        macros = [s for s in function.body if isinstance(s, code.Function)]
        leading = next((i for i, s in enumerate(function.body) if s not in macros), len(macros))
        outer = [cst.NameItem(python.name(name)) for name in self._nonlocals]
        # mypy wants to have seen a name before a macro declares it nonlocal.
        nested = [s for macro in macros for s in code.statements_in(macro.body)]
        shared = [s.symbol for s in nested if isinstance(s, code.Assign)]
        shared = [symbol for symbol in function.variables.symbols if symbol in shared]
        names = {symbol.name for symbol in function.parameters}
        head = docstring(citing(function.description, names), depth=1)
        body = head + python.paragraphs(
            [line(cst.Nonlocal(outer))] if outer else [],
            [python.assign(s.name, None, self._annotation(s)) for s in shared],
            self._code(function.body[:leading]),
            self._writing(function.body[leading:]),
        )
        returns = self._module.annotation("str")
        return python.function(
            function.symbol.name, parameters or self._parameters(), returns, body
        )

    def _writing(self, statements: code.Code) -> list[Statement]:
        """Text that is one line, and comes last, is simply returned."""
        *earlier, last = statements or [code.Write(literal(""), [])]
        writes_earlier = any(isinstance(s, code.Write) for s in code.statements_in(earlier, False))
        if isinstance(last, code.Write) and not writes_earlier and len(_lines_of(last.text)) <= 1:
            returned = line(cst.Return(self._emit(last.text)))
            return [*self._code(earlier), marked(returned, last.origins)]
        return [
            python.assign("w", call(self._module.use("Writer"))),
            *self._code(statements),
            line(cst.Return(call(python.attribute("w", "text")))),
        ]

    def _parameters(self) -> list[cst.Param]:
        parameters: list[cst.Param] = []
        for symbol, default in self._function.parameters.items():
            # Python wants a default on every parameter after the first that has one.
            value = default or (UNDEFINED if parameters and parameters[-1].default else None)
            emitted = self._emit(value) if value else None
            parameters.append(self._module.parameter(symbol.name, symbol.type, emitted))
        return parameters

    def _annotation(self, symbol: Symbol) -> cst.Annotation | None:
        """Given once, where the name is first bound."""
        if symbol.name not in self._unannotated:
            return None
        self._unannotated.remove(symbol.name)
        return self._module.annotation(symbol.type)

    def _code(self, statements: code.Code) -> list[Statement]:
        return [emitted for statement in statements for emitted in self._statement(statement)]

    def _statement(self, statement: code.Statement) -> list[Statement]:
        emit = self._emit
        match statement:
            case code.Write():
                return list(self._writes(statement))
            case code.Assign(symbol, value):
                return [python.assign(symbol.name, emit(value), self._annotation(symbol))]
            case code.Evaluate(effect):
                return [line(emit(effect))]
            case code.Jump(keyword):
                return [line(cst.Break() if keyword == "break" else cst.Continue())]
            case code.If():
                return [self._if(statement)]
            case code.For():
                return self._for(statement)
        return [_FunctionEmitter(statement, self._module).definition()]

    def _writes(self, statement: code.Write) -> Iterator[Statement]:
        """No call writes for two lines of the template, as it could where `{{-` joins them."""
        end = 0
        for piece in _lines_of(statement.text):
            runs: list[tuple[list[Origin], list[Expr]]] = [([], [])]
            for part in piece.parts if isinstance(piece, Text) else (piece,):
                start, end = end, end + code.marks(part)
                origins = statement.origins[start:end]
                if origins and runs[-1][0][-1:] not in ([], origins[:1]):
                    runs.append(([], []))
                runs[-1][0].extend(origins)
                runs[-1][1].append(part)
            for origins, parts in runs:
                yield marked(line(call(python.name("w"), self._emit(text_of(*parts)))), origins)

    def _if(self, statement: code.If) -> cst.If:
        if not statement.then:
            test: Node = cst.UnaryOperation(cst.Not(), self._emit(statement.test, Level.SUM))
            return cst.If(test, python.block(self._code(statement.otherwise)))
        then = python.block(self._code(statement.then))
        otherwise: cst.If | cst.Else | None
        match statement.otherwise:
            case []:
                otherwise = None
            case [code.If() as chained]:
                otherwise = self._if(chained)
            case _:
                otherwise = cst.Else(python.block(self._code(statement.otherwise)))
        return cst.If(self._emit(statement.test), then, otherwise)

    def _for(self, statement: code.For) -> list[Statement]:
        declarations = [
            python.assign(target.name, None, declared)
            for target in statement.targets
            if (declared := self._annotation(target))
            and annotation(target.type) not in ("int", "str")
        ]
        names = [python.name(target.name) for target in statement.targets]
        target: cst.Name | cst.Tuple = names[0] if len(names) == 1 else python.tuple_of(names)
        items = self._emit(statement.items, Level.OR)
        if statement.test:
            source = cst.CompFor(target, items, [cst.CompIf(self._emit(statement.test, Level.OR))])
            items = call(python.name("tuple"), cst.GeneratorExp(target, source, lpar=[], rpar=[]))
        if statement.loop:
            target = python.tuple_of([python.name(statement.loop.name), target])
            items = call(self._module.use("with_loop"), items)
        return [*declarations, cst.For(target, items, python.block(self._code(statement.body)))]
