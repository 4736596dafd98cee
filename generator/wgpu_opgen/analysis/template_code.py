"""A template with every name bound and typed, in the shape of the Python that it becomes."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from ..runtime.planning.origins import Origin
from ..syntax.nodes import Const, Expr, Symbol, Text
from .declarations import Signature
from .resolver import Path


@dataclass(eq=False)
class Write:
    text: Expr
    origins: list[Origin]
    """Of each of its `marks`."""


def marks(text: Expr) -> int:
    """How many visible characters and computed values it has. Joining texts adds these up."""
    parts = text.parts if isinstance(text, Text) else (text,)
    return sum(len("".join(str(p.value).split())) if isinstance(p, Const) else 1 for p in parts)


@dataclass(eq=False)
class Assign:
    symbol: Symbol
    value: Expr


@dataclass(eq=False)
class Evaluate:
    call: Expr


@dataclass(eq=False)
class Jump:
    keyword: str
    line: int


@dataclass(eq=False)
class If:
    test: Expr
    then: "Code"
    otherwise: "Code"


@dataclass(eq=False)
class For:
    targets: list[Symbol]
    loop: Symbol | None
    """Set if the body reads `loop`."""
    items: Expr
    test: Expr | None
    body: "Code"


@dataclass(eq=False)
class Variables:
    """The symbols of one Jinja scope, and the scopes in it that share its Python function."""

    symbols: list[Symbol] = field(default_factory=list)
    nested: "list[Variables]" = field(default_factory=list)


@dataclass(eq=False)
class Function:
    """The template itself, a macro, or the body of a block."""

    symbol: Symbol
    parameters: dict[Symbol, Expr | None] = field(default_factory=dict)
    """Each with the default that some call relies on."""
    body: "Code" = field(default_factory=list)
    variables: Variables = field(default_factory=Variables)
    captures: dict[Symbol, None] = field(default_factory=dict)
    """What it reads of the functions around it."""
    description: str = ""


Statement = Write | Assign | Evaluate | Jump | If | For | Function
Code = list[Statement]


@dataclass(eq=False)
class Shader:
    template: str
    class_name: str
    fields: dict[Path, Symbol]
    optional_fields: set[Symbol]
    """Those that some pass leaves undefined."""
    render: Function


@dataclass(eq=False)
class Record:
    signature: Signature
    description: str
    derived: list[tuple[Symbol, Expr, str]] = field(default_factory=list)
    """What follows from its fields, each with its description."""


@dataclass(eq=False)
class Formula:
    """A library's `function`, which gives a value and not text."""

    signature: Signature
    description: str
    locals: list[tuple[Symbol, Expr, str]]
    """Each with its description."""
    result: Expr


@dataclass(eq=False)
class Library:
    name: str
    module: str
    """Its dotted path in the package."""
    description: str = ""
    exports: dict[str, Signature] = field(default_factory=dict)
    records: list[Record] = field(default_factory=list)
    formulas: list[Formula] = field(default_factory=list)
    macros: list[Function] = field(default_factory=list)


def blocks_of(statement: Statement) -> list[Code]:
    if isinstance(statement, If):
        return [statement.then, statement.otherwise]
    return [statement.body] if isinstance(statement, For | Function) else []


def statements_in(code: Code, into_functions: bool = True) -> Iterator[Statement]:
    for statement in code:
        yield statement
        if into_functions or not isinstance(statement, Function):
            for block in blocks_of(statement):
                yield from statements_in(block, into_functions)


def expressions_in(code: Code) -> Iterator[Expr]:
    for statement in statements_in(code):
        held = statement.parameters if isinstance(statement, Function) else vars(statement)
        yield from (value for value in held.values() if isinstance(value, Expr))
