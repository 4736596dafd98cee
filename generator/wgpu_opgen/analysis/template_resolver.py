"""Resolves a template's expressions: its variables, and what it reads of the passes that use it."""

from abc import abstractmethod
from collections.abc import Sequence

from .. import model
from ..problems import Problem
from ..runtime import values
from ..syntax import statements, types
from ..syntax.nodes import Attribute, Call, Const, Expr, Invalid, MapOf, Member, Name, Symbol
from .arithmetic import arithmetic
from .constants import UNDEFINED, apply, list_of, literal
from .functions import HELPERS, TEMPLATE_GLOBALS
from .resolver import Path, Resolver, is_namespace
from .scope import Scope, ref
from .template_code import Function
from .template_flow import Flow, Frame, Knowledge

DECLARATIONS = Symbol("declarations", types.STRING, name="declarations")
_ENVIRONMENT = (("env",), ("env", "wgsl"), ("source",))
_LOOP_MEMBERS = {
    **dict.fromkeys(("index", "index0", "revindex", "revindex0", "length"), types.SIZE),
    **dict.fromkeys(("first", "last"), types.BOOL),
    **dict.fromkeys(("previtem", "nextitem"), types.ANY),
}


class TemplateResolver(Resolver):
    functions = HELPERS | TEMPLATE_GLOBALS
    lenient_text = True

    def __init__(
        self, template: model.Template, scopes: Sequence[Scope], knowledge: Knowledge
    ) -> None:
        self.template = template
        self.scopes = scopes
        self.knowledge = knowledge
        self.problems: list[Problem] = []
        self.fields: dict[Path, Symbol] = {}
        self.render = Function(Symbol("render", name="render"))
        self.frame = Frame(None, self.render, self.render.variables)
        self.flow = Flow()

    @abstractmethod
    def block(self, macro: statements.Macro) -> Expr:
        """The text of a `set` or `filter` block."""

    def report(self, node: Expr, message: str) -> Expr:
        self.problems.append(self.template.problem(node.at, message))
        return Invalid()

    def path_of(self, node: Expr) -> Path | None:
        match node:
            case Name(name) if self._is_variable(name):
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
            if not any(found):
                return UNDEFINED
            joined = types.join(*(value.type if value else types.UNDEFINED for value in found))
            self.fields[path] = Symbol("_".join(path), joined, is_member=True)
        return ref(self.fields[path])

    def resolve(self, node: Expr) -> Expr:
        match node:
            case statements.Block():
                return self.block(node.macro)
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
            case Name("loop") if self._loop():
                return self.report(node, "read one of loop's members, not the whole")
            case Name("varargs" | "kwargs" as name) if self.frame.function is not self.render:
                if not self._is_variable(name):
                    return self.report(node, f"{name} is not supported")
            case Name(name) if not self._is_variable(name):
                if any(name in frame.macros for frame in self.frame.outwards()):
                    return self.report(node, f"the macro {name} can only be called")
        if isinstance(node, Name) and self._is_variable(node.id):
            return self.read(node.id, node, self.frame)
        return super().resolve(node)

    def _is_variable(self, name: str) -> bool:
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
        if symbol not in self.flow.surely:
            self.knowledge.note(self.knowledge.read_unassigned, symbol)
        frames = list(self.frame.outwards())
        owner = next((f.function for f in frames if symbol in f.variables.symbols), None)
        for frame in frames:
            if frame.function is owner:
                break
            frame.function.captures[symbol] = None
