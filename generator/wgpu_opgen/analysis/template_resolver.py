"""Resolves a template's expressions: its variables, and what it reads of the passes that use it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from .. import model
from ..problems import Problem
from ..runtime.language import values
from ..runtime.language.rendering import loop_members
from ..runtime.language.wording import listed, suggestion
from ..syntax import types
from ..syntax.nodes import Apply, Attribute, Call, Const, Expr, Invalid, MapOf, Member, Name, Symbol
from .arithmetic import arithmetic
from .constants import UNDEFINED, apply, behind_name, is_literally, list_of, literal
from .declarations import Signature
from .functions import HELPERS, TEMPLATE_GLOBALS
from .resolver import Path, Resolver, is_namespace, is_near_miss, no_such_member
from .scope import Scope, ref, undeclared
from .template_code import Code, Function
from .template_flow import Flow, Frame, Knowledge

DECLARATIONS = Symbol("declarations", types.STRING, name="declarations")
_DECLARED = ("attrs", "args", "tunables", "device")
_ENVIRONMENT = (("env",), ("env", "wgsl"), ("source",))
_LOOP_MEMBERS = {
    **dict.fromkeys(("index", "index0", "revindex", "revindex0", "length"), types.SIZE),
    **dict.fromkeys(("first", "last"), types.BOOL),
    **dict.fromkeys(("previtem", "nextitem"), types.ANY),
}


def _common_constant(values: Sequence[Expr | None]) -> Expr | None:
    """The value that every pass gives, if they all give the same."""
    first = values[0] and behind_name(values[0])
    alike = isinstance(first, Const) and all(v and is_literally(v, first.value) for v in values)
    return first if alike else None


class TemplateResolver(Resolver):
    functions = HELPERS | TEMPLATE_GLOBALS
    lenient_text = True

    def __init__(
        self,
        template: model.Template,
        scopes: Sequence[Scope],
        imported: Mapping[str, Signature],
        knowledge: Knowledge,
    ) -> None:
        self.imported = imported
        self.template = template
        self.scopes = scopes
        self.knowledge = knowledge
        self.problems: list[Problem] = []
        self.fields: dict[Path, Symbol] = {}
        self.render = Function(Symbol("render", name="render"))
        self.frame = Frame(None, self.render, self.render.variables)
        self.flow = Flow()
        self.code: Code = []
        """The block that statements are being added to."""
        self.in_branch = False
        self.assigned: set[Symbol] = set()
        self.carried: list[tuple[Symbol, int]] = []
        """The `stale_reads` of loops."""

    @contextmanager
    def entering(self, frame: Frame) -> Iterator[Frame]:
        saved = self.frame, self.flow, self.in_branch
        self.frame, self.flow, self.in_branch = frame, self.flow.copy(), False
        yield frame
        self.frame, self.flow, self.in_branch = saved

    def bind(self, symbol: Symbol) -> None:
        self.flow.add(self.frame.declare(symbol))
        self.assigned.add(symbol)

    def report(self, node: Expr, message: str) -> Expr:
        self.problems.append(self.template.problem(node.at, message))
        return Invalid()

    def path_of(self, node: Expr) -> Path | None:
        match node:
            case Name(name) if self.is_variable(name):
                return None
            case Member(owner, Const(str(key))) if (path := self.path_of(owner)) in _ENVIRONMENT:
                if (*path, key) == ("env", "device"):
                    return ("device",)
                return ("derive", key) if path == ("source",) else (*path, key)
        return super().path_of(node)

    def look_up(self, path: Path, node: Expr) -> Expr:
        if path == ("env", "wgsl", "resourceDeclarations"):
            return ref(DECLARATIONS)
        if path[0] == "env":
            return self.report(node, "env has only device and wgsl.resourceDeclarations")
        if path == ("source",):
            path = ("derive",)
        elif path[:-1] == ("derive",) and not is_namespace(path[1:]):
            path = path[1:]
        if path not in self.fields:
            found = [scope.find(path) for scope in self.scopes]
            for scope in (s for s, value in zip(self.scopes, found, strict=True) if not value):
                problem = self.template.problem(node.at, undeclared(path))
                scope.undefined_reads.setdefault(path, problem)
            if not any(found):
                return UNDEFINED
            if constant := _common_constant(found):
                return constant
            joined = types.join(*(value.type if value else types.UNDEFINED for value in found))
            self.fields[path] = Symbol("_".join(path), joined, is_member=True)
        return ref(self.fields[path])

    def call_imported(self, node: Call, arguments: list[Expr], keywords: tuple[str, ...]) -> Expr:
        """A name that is undefined may well be meant so, until a parameter refuses it."""
        call = super().call_imported(node, arguments, keywords)
        if isinstance(call, Invalid):
            paths = (self.path_of(argument) for argument in node.arguments)
            if missing := [p[0] for p in paths if p and len(p) == 1 and not self._is_given(p)]:
                last = self.problems.pop()
                message = f"{last.message}: no pass gives the template {listed(missing)}"
                self.problems.append(replace(last, message=message))
        return call

    def _is_given(self, path: Path) -> bool:
        return any(scope.find(path) for scope in self.scopes)

    def printed(self, node: Expr) -> Expr:
        """Undefined prints nothing, but a near miss of a known name is only ever a slip."""
        value, path = self.resolve(node), self.path_of(node)
        if record := value.type.record:
            return self.report(node, f"print a member of this {record.name}, not the whole")
        if path and path[0] in _DECLARED and len(path) > 1 and is_literally(value, None):
            choices = [name for scope in self.scopes for name in scope.choices(path)]
            if is_near_miss(path[-1], choices):
                return self.report(node, no_such_member(path, choices))
        # A published template may be shared with other ops, of which one has the name.
        if path and len(path) == 1 and is_literally(value, None) and not self.template.is_published:
            names = [name for scope in self.scopes for name in scope.choices(path)]
            names += [name for frame in self.frame.outwards() for name in frame.names]
            if path[0] not in names and is_near_miss(path[0], names):
                return self.report(node, f"unknown name {path[0]!r}{suggestion(path[0], names)}")
        return value

    def resolve(self, node: Expr) -> Expr:
        match node:
            case Name(name) | Member(Name(name)) if name in self.targets:
                return super().resolve(node)
            case Member(Name("loop"), Const(str(key))) if loop := self._loop():
                if key not in _LOOP_MEMBERS:
                    return self.report(node, f"loop.{key} is not supported")
                return Attribute(loop, key, type=_LOOP_MEMBERS[key])
            case Member(owner, Const(str(key))) if variable := self.namespace_member(owner, key):
                return ref(variable)
            case Call("method", "cycle", [Name("loop"), _, *_]) if loop := self._loop():
                choices = list_of(*map(self.resolve, node.arguments[1:]))
                position = Attribute(loop, "index0", type=types.SIZE)
                turn = arithmetic("%", position, literal(len(node.arguments) - 1))
                return apply(values.at, types.element_of(choices.type), choices, turn)
            case Call("function", "namespace" | "dict", arguments, keywords) if len(
                arguments
            ) == len(set(keywords)):
                return MapOf(keywords, tuple(map(self.resolve, arguments)), type=types.MAP)
            case Name("loop") if loop := self._loop():
                return Apply(loop_members, (loop,), type=types.MAP)
            case Name("varargs" | "kwargs" as name) if self.frame.function is not self.render:
                if not self.is_variable(name):
                    return self.report(node, f"{name} is not supported")
        if isinstance(node, Name) and self.is_variable(node.id):
            return self.read(node.id, node, self.frame)
        return super().resolve(node)

    def is_variable(self, name: str) -> bool:
        return any(name in frame.names for frame in self.frame.outwards())

    def _loop(self) -> Expr | None:
        for frame in self.frame.outwards():
            if frame.loop:
                self.capture(frame.loop)
                return ref(frame.loop)
        return None

    def _variable(self, name: str, innermost: Frame | None) -> tuple[Frame, Symbol] | None:
        for frame in innermost.outwards() if innermost else ():
            symbol = frame.names.get(name)
            in_this_function = frame.function is self.frame.function
            if symbol and (symbol in self.flow.possibly or not in_this_function):
                self.capture(symbol)
                return frame, symbol
        return None

    def read(self, name: str, node: Expr, innermost: Frame | None) -> Expr:
        """The value of `name` as the scope `innermost` sees it."""
        owner = (
            next((f for f in innermost.outwards() if name in f.names), None) if innermost else None
        )
        if owner and owner.names[name] not in self.flow.surely and node.at:
            owner.stale_reads.setdefault(owner.names[name], node.at)
        found = self._variable(name, innermost)
        if found is None:
            return self.look_up((name,), node)
        frame, symbol = found
        if symbol in frame.namespaces:
            self.knowledge.note(self.knowledge.escaping, symbol)
        if symbol in frame.constants and self.is_settled(symbol):
            return frame.constants[symbol]
        return ref(symbol)

    def is_settled(self, symbol: Symbol) -> bool:
        """Whether every read of `symbol` sees its one assignment."""
        return not (symbol in self.knowledge.reassigned or symbol in self.knowledge.read_unassigned)

    def namespace_member(self, owner: Expr, key: str) -> Symbol | None:
        """The variable that stands for `owner.key`, if there is one."""
        found = self._variable(owner.id, self.frame) if isinstance(owner, Name) else None
        member = found and found[0].namespaces.get(found[1], {}).get(key)
        if member:
            self.capture(member)
        return member

    def capture(self, symbol: Symbol) -> None:
        """Notes that the running function reads `symbol` here, itself or through a macro."""
        frames = list(self.frame.outwards())
        if symbol in self.knowledge.lasting and symbol not in self.flow.surely:
            self.knowledge.note(self.knowledge.read_unassigned, symbol)
        owner = next((f.function for f in frames if symbol in f.variables.symbols), None)
        for frame in frames:
            if frame.function is owner:
                break
            frame.function.captures[symbol] = None
