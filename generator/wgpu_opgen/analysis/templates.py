"""Resolves a template for the passes that use it, and drops what none of them can reach."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from .. import model
from ..problems import Problem
from ..runtime.language.rendering import raise_exception
from ..syntax.nodes import Apply, Expr, Invoke, Symbol, symbols_in, walk
from .declarations import Signature
from .loader_quirks import SET_IN_LOOP, TEXT_BEFORE_JUMP, jumps_after_text
from .naming import ANNOTATION_NAMES, Names, annotation, functions_in, snake_case
from .resolver import Path
from .scope import Scope
from .template_code import (
    Assign,
    Code,
    For,
    Function,
    If,
    Shader,
    Variables,
    blocks_of,
    expressions_in,
    statements_in,
)
from .template_flow import Knowledge
from .template_statements import StatementResolver

_SHADER_MEMBERS = ("self", "template", "render", "wgsl", *ANNOTATION_NAMES)
RENDER_NAMES = ("self", "w", "declarations", "with_loop", "text", *ANNOTATION_NAMES)
_FACTS = {
    "shapes": "shape",
    "ranks": "rank",
    "present": "present",
    "tensorDtypes": "dtype",
    "dtypes": "type",
    "logicalDtypes": "logical_type",
}


def settled(make_resolver: Callable[[Knowledge], StatementResolver]) -> StatementResolver:
    """The resolver of the first round that learns nothing new."""
    knowledge = Knowledge(changed=True)
    while knowledge.changed:
        knowledge.changed = False
        resolver = make_resolver(knowledge)
        resolver.run()
    return resolver


def finish(function: Function) -> set[Symbol]:
    """Drops the variables that nothing reads, and names the rest. Returns what is read."""
    while _drop_unread(function.body, read := _symbols_read(function.body)):
        pass
    _name_variables(function, {*RENDER_NAMES, *functions_in(expressions_in(function.body))})
    return read


def resolve_template(
    template: model.Template,
    class_name: str,
    scopes: Sequence[Scope],
    imported: Mapping[str, Signature],
    problems: list[Problem],
) -> Shader:
    resolver = settled(partial(StatementResolver, template, scopes, imported))
    problems += resolver.problems
    if template.is_published:
        quirks = [
            (line, SET_IN_LOOP.format(symbol.source_name)) for symbol, line in resolver.carried
        ]
        jumps = jumps_after_text(resolver.render.body)
        quirks += [(jump.line, TEXT_BEFORE_JUMP.format(jump.keyword)) for jump in jumps]
        problems += [template.problem(*quirk) for quirk in quirks]

    read = finish(resolver.render)
    fields = {path: symbol for path, symbol in resolver.fields.items() if symbol in read}
    members = Names(_SHADER_MEMBERS)
    for path, symbol in fields.items():
        symbol.name = members.claim(_field_name(path), snake_case(symbol.source_name))
    optional = {s for path, s in fields.items() if not all(scope.find(path) for scope in scopes)}
    return Shader(template.name, class_name, fields, optional, resolver.render)


def _field_name(path: Path) -> str:
    """Such as `x_shape` for `shapes.x`."""
    if len(path) == 1 or path[0] in ("attrs", "args", "tunables", "device"):
        return snake_case(path[-1])
    words = (*path[1:], _FACTS[path[0]]) if path[0] in _FACTS else path
    return snake_case("_".join(words))


def _symbols_read(code: Code) -> set[Symbol]:
    return {symbol for expression in expressions_in(code) for symbol in symbols_in(expression)}


def _has_effect(expr: Expr) -> bool:
    """A macro may set a namespace's member, or raise."""
    return any(
        (isinstance(part, Invoke) and not part.type.record)
        or (isinstance(part, Apply) and part.function is raise_exception)
        for part in walk(expr)
    )


def _drop_unread(code: Code, read: set[Symbol]) -> bool:
    """Whether anything was dropped."""
    dropped = [_drop_unread(block, read) for statement in code for block in blocks_of(statement)]
    for statement in list(code):
        match statement:
            case Assign(symbol, value) if symbol not in read and not _has_effect(value):
                code.remove(statement)
            case If(test, [], []) if not _has_effect(test):
                code.remove(statement)
            case _:
                continue
        dropped.append(True)
    return any(dropped)


def _name_variables(function: Function, reserved: set[str]) -> None:
    """Names the variables of `function`, and the functions in it."""
    own = list(statements_in(function.body, into_functions=False))
    present = {*function.parameters, *(s.symbol for s in own if isinstance(s, Assign))}
    present |= {t for s in own if isinstance(s, For) for t in (*s.targets, s.loop) if t}
    captured = {symbol.name for symbol in function.captures}
    annotations: dict[str, str] = {}

    def name_scope(variables: Variables, around: set[str]) -> None:
        """Scopes side by side share a name, if that gives Python one type for it."""
        visible = set(around)
        for symbol in (symbol for symbol in variables.symbols if symbol in present):
            own_type = annotation(symbol.type)
            other_types = (name for name, known in annotations.items() if known != own_type)
            name = snake_case(symbol.source_name)
            inner = f"inner_{name}" if name in around - reserved else name
            symbol.name = Names([*visible, *other_types]).claim(name, inner)
            annotations[symbol.name] = own_type
            visible.add(symbol.name)
        for nested in variables.nested:
            name_scope(nested, visible)

    name_scope(function.variables, reserved | captured)
    names = Names([*reserved, *captured, *annotations])
    inner_functions = [statement for statement in own if isinstance(statement, Function)]
    for inner in inner_functions:
        name = snake_case(inner.symbol.source_name)
        inner.symbol.name = names.claim(name, f"{name}_macro")
    for inner in inner_functions:
        _name_variables(inner, reserved | {other.symbol.name for other in inner_functions})
