"""Resolves a shader library: its definitions see only their parameters and its imports."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from pathlib import PurePosixPath

from .. import model
from ..problems import Problem, SourceError
from ..runtime.language.wording import suggestion, unknown
from ..runtime.planning.plan import FOLD_WIDTH
from ..syntax import statements as source
from ..syntax import types
from ..syntax.nodes import Const, Expr, Invalid, Name, Symbol, walk
from ..syntax.types import Kind, Type
from .constants import is_constant, literal
from .declarations import Signature, conformed, declared_type
from .functions import EXTRA_HELPERS, HELPERS, TEMPLATE_GLOBALS, BadCall
from .naming import ANNOTATION_NAMES, BUILTIN_NAMES, Names, functions_in, pascal_case, snake_case
from .resolver import Path, Resolver
from .runtime_names import RUNTIME_NAMES, STANDARD_NAMES
from .scope import ref
from .template_code import Formula, Function, Library, Record
from .template_flow import Knowledge
from .template_statements import StatementResolver
from .templates import RENDER_NAMES, finish, settled

Libraries = Callable[[model.Library], Library]

_COMMENT = re.compile(r"^[ \t]*\{#-?(.*?)-?#\}[ \t]*$", re.DOTALL | re.MULTILINE)
_Definition = source.Macro | source.Record | source.Function | source.Import
_FIXED_NAMES = {*(HELPERS.keys() - EXTRA_HELPERS.keys()), *TEMPLATE_GLOBALS, "range"}
_CALLER = Type(Kind.MACRO)


def import_names(library: Library, names: Iterable[str], into: dict[str, Signature]) -> list[str]:
    """Returns what is wrong with the import."""
    faults = []
    for name in names:
        if name not in library.exports:
            faults.append(f"{library.name} has no {name!r}{suggestion(name, library.exports)}")
        elif into.setdefault(name, library.exports[name]) is not library.exports[name]:
            faults.append(f"{name} is imported from two libraries")
    return faults


def imports_of(template: model.Template, libraries: Libraries) -> dict[str, Signature]:
    """A failed import is fatal, or else every use of its name would be reported too."""
    imported: dict[str, Signature] = {}
    for statement in template.body:
        if isinstance(statement, source.Import):
            library = libraries(template.libraries[statement.library])
            if messages := import_names(library, statement.names, imported):
                raise SourceError(template.problem(statement.line, fault) for fault in messages)
    return imported


def module_of(library: model.Library) -> str:
    path = PurePosixPath(library.template.name)
    words = (*path.parent.parts, path.name.partition(".")[0])
    return ".".join(["shaders", *(Names().claim(snake_case(word)) for word in words)])


def resolve_library(
    library: model.Library, libraries: Libraries, problems: list[Problem]
) -> Library:
    return _LibraryResolver(library, libraries, problems).library


class _LibraryResolver:
    def __init__(
        self, library: model.Library, libraries: Libraries, problems: list[Problem]
    ) -> None:
        self._template = template = library.template
        self._problems = problems
        self._visible = imports_of(template, libraries)
        self._comments = _comments_by_next_line(template)
        imported = (signature.symbol.name for signature in self._visible.values())
        self._names = Names([*RUNTIME_NAMES, *STANDARD_NAMES, "property", *RENDER_NAMES, *imported])
        self._names.reserve(BUILTIN_NAMES)
        self.library = Library(template.name, module_of(library))

        records = [s for s in template.body if isinstance(s, source.Record)]
        macros = [s for s in template.body if isinstance(s, source.Macro)]
        self._refuse_other_statements()
        declared = {record: self._declare_record(record.definition) for record in records}
        signatures = [(macro, self._declare_macro(macro)) for macro in macros]
        for statement in template.body:
            if isinstance(statement, source.Record):
                self.library.records.append(self._record(statement.definition, declared[statement]))
            elif isinstance(statement, source.Function):
                self.library.formulas.append(self._formula(statement))
        self.library.macros = [self._macro(*pair) for pair in signatures]
        self.library.description = self._comments.get(0, "")

    def _report(self, line: int, message: str) -> Expr:
        self._problems.append(self._template.problem(line, message))
        return Invalid()

    def _refuse_other_statements(self) -> None:
        for statement in self._template.body:
            if not (isinstance(statement, _Definition) or _is_blank(statement)):
                message = "a library holds only imports and definitions: include other files"
                self._report(_line_of(statement), message)

    def _declare(self, written: source.Macro, name: str, result: Type) -> Signature:
        if written.name in self._visible or written.name in _FIXED_NAMES:
            self._report(written.line, f"{written.name} is already defined")
        symbol = Symbol(written.name, name=name, module=self.library.module)
        signature = Signature(symbol, result, by_keyword=result.record is not None)
        # A name in a default is reported below, as no constant.
        constants = _MemberResolver({}, {}, lambda line, message: Invalid())
        for key, default in written.parameters:
            try:
                stated = written.types.get(key)
                declared = declared_type(stated, self._visible) if stated else types.ANY
                if default and not is_constant(value := constants.resolve(default)):
                    raise BadCall("must have a constant default")
                if default:
                    signature.defaults[key] = conformed(value, declared)
            except BadCall as error:
                self._report(written.line, f"{key}: {error}")
                declared = types.ANY
            signature.parameters[key] = Symbol(key, declared)
        self._visible[written.name] = self.library.exports[written.name] = signature
        return signature

    def _declare_macro(self, written: source.Macro) -> Signature:
        name = snake_case(written.name)
        signature = self._declare(written, self._names.claim(name, f"{name}_macro"), types.STRING)
        if written.reads_caller:
            signature.parameters["caller"] = Symbol("caller", _CALLER)
        return signature

    def _declare_record(self, written: source.Macro) -> Signature:
        name = pascal_case(written.name)
        record = types.Record(self._names.claim(name, f"{name}Record"), self.library.module)
        return self._declare(written, record.name, Type(Kind.RECORD, record=record))

    def _record(self, written: source.Macro, signature: Signature) -> Record:
        record = Record(signature, self._comments.pop(written.line, ""))
        names = Names(["self", "property", *ANNOTATION_NAMES])
        members: dict[str, Expr] = {}
        resolver = _MemberResolver(members, self._visible, self._report)

        def add(symbol: Symbol) -> None:
            assert signature.result.record
            if symbol.source_name in members:
                self._report(written.line, f"{symbol.source_name} is defined twice")
            symbol.is_member, symbol.name = True, names.claim(snake_case(symbol.source_name))
            members[symbol.source_name] = ref(symbol)
            signature.result.record.members[symbol.source_name] = symbol.name, symbol.type

        for symbol in signature.parameters.values():
            add(symbol)
        for symbol, value, about in self._assignments(written, resolver, "record"):
            add(symbol)
            record.derived.append((symbol, value, about))
        return record

    def _assignments(
        self, written: source.Macro, resolver: Resolver, what: str
    ) -> Iterator[tuple[Symbol, Expr, str]]:
        for statement in written.body:
            if isinstance(statement, source.Set):
                value = resolver.resolve(statement.value)
                about = self._comments.pop(_first_line(statement), "")
                yield Symbol(statement.name, value.type), value, about
            elif not _is_blank(statement):
                self._report(_line_of(statement), f"a {what}'s body only sets names")

    def _formula(self, function: source.Function) -> Formula:
        written = function.definition
        name = snake_case(written.name)
        # Its type follows from its body, which therefore sees only earlier functions.
        known: dict[str, Expr] = {}
        resolver = _MemberResolver(known, dict(self._visible), self._report)
        signature = self._declare(written, self._names.claim(name, f"{name}_function"), types.ANY)
        known |= {key: ref(symbol) for key, symbol in signature.parameters.items()}
        assigned = []
        for symbol, value, about in self._assignments(written, resolver, "function"):
            if symbol.source_name in known:
                self._report(written.line, f"{symbol.source_name} is defined twice")
            known[symbol.source_name] = ref(symbol)
            assigned.append((symbol, value, about))
        result = resolver.resolve(function.result)
        signature.result = result.type
        called = functions_in([result, *(value for _, value, _ in assigned)])
        names = Names([*called, "text", *ANNOTATION_NAMES])
        for symbol in (*signature.parameters.values(), *(entry[0] for entry in assigned)):
            symbol.name = names.claim(snake_case(symbol.source_name))
        return Formula(signature, self._comments.pop(written.line, ""), assigned, result)

    def _macro(self, written: source.Macro, signature: Signature) -> Function:
        resolver = settled(
            partial(_MacroBodyResolver, self._template, self._visible, written, signature)
        )
        self._problems += resolver.problems
        function = resolver.render
        finish(function)
        function.symbol, function.description = (
            signature.symbol,
            self._comments.pop(written.line, ""),
        )
        for own, declared in zip(function.parameters, signature.parameters.values(), strict=True):
            declared.name = own.name
        return function


def _first_line(statement: source.Set) -> int:
    return min(part.at for part in walk(statement.value) if part.at)


class _MemberResolver(Resolver):
    """For what a record derives from its fields, or a function from its parameters."""

    functions = HELPERS | TEMPLATE_GLOBALS
    lenient_text = True

    def __init__(
        self,
        members: Mapping[str, Expr],
        imported: Mapping[str, Signature],
        report: Callable[[int, str], Expr],
    ) -> None:
        self._members = members
        self.imported = imported
        self._report = report

    def report(self, node: Expr, message: str) -> Expr:
        return self._report(node.at, message)

    def path_of(self, node: Expr) -> Path | None:
        return (node.id,) if isinstance(node, Name) and node.id not in self.targets else None

    def look_up(self, path: Path, node: Expr) -> Expr:
        return self._members.get(path[0]) or self.report(
            node, unknown("name", path[0], self._members)
        )


class _MacroBodyResolver(StatementResolver):
    def __init__(
        self,
        template: model.Template,
        imported: Mapping[str, Signature],
        written: source.Macro,
        signature: Signature,
        knowledge: Knowledge,
    ) -> None:
        super().__init__(template, (), imported, knowledge)
        self._written = written
        self._signature = signature

    def run(self) -> None:
        for name, declared in self._signature.parameters.items():
            symbol = self.knowledge.symbol(self._written, name)
            self.knowledge.widen(symbol, declared.type)
            self.render.parameters[symbol] = self._signature.defaults.get(name)
            self.bind(symbol)
        self.render.body[:] = self.scoped(self._written.body, owner=self._written)

    def look_up(self, path: Path, node: Expr) -> Expr:
        if path == ("DISPATCH_FOLD_WIDTH",):
            return literal(FOLD_WIDTH)
        if self.is_variable(path[0]):
            # It is set, but not on every way here.
            return literal(None)
        names = [name for frame in self.frame.outwards() for name in frame.names]
        hint = suggestion(path[0], names) or ": a library's macro sees only its parameters"
        return self.report(node, f"unknown name {path[0]!r}{hint}")


def _is_blank(statement: source.Statement) -> bool:
    return isinstance(statement, source.Output) and all(
        isinstance(part, Const) and str(part.value).isspace() for part in statement.parts
    )


def _line_of(statement: source.Statement) -> int:
    held = statement.parts if isinstance(statement, source.Output) else vars(statement).values()
    return next((part.at for part in held if isinstance(part, Expr)), getattr(statement, "line", 1))


def _comments_by_next_line(template: model.Template) -> dict[int, str]:
    """A comment describes what follows it. Under 0 is one that opens the file and stands apart."""
    text = "\n".join(line for _, line in template.lines)
    comments = {}
    for comment in _COMMENT.finditer(text):
        describes_file = comment.start() == 0 and text[comment.end() :].startswith("\n\n")
        line = 0 if describes_file else text.count("\n", 0, comment.end()) + 2
        paragraphs = re.split(r"\n\s*\n", comment[1].strip())
        comments[line] = "\n\n".join(" ".join(paragraph.split()) for paragraph in paragraphs)
    return comments
