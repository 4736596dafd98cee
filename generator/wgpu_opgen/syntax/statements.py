"""A template's statements, as parsed."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from .nodes import Call, Expr


@dataclass(frozen=True, eq=False)
class Output:
    parts: tuple[Expr, ...]


@dataclass(frozen=True, eq=False)
class If:
    test: Expr
    then: "Body"
    otherwise: "Body"


@dataclass(frozen=True, eq=False)
class For:
    targets: tuple[str, ...]
    items: Expr
    test: Expr | None
    body: "Body"
    otherwise: "Body"


@dataclass(frozen=True, eq=False)
class Jump:
    keyword: str
    line: int


@dataclass(frozen=True, eq=False)
class Set:
    name: str
    value: Expr


@dataclass(frozen=True, eq=False)
class SetMember:
    namespace: Expr
    key: str
    value: Expr


@dataclass(frozen=True, eq=False)
class Macro:
    name: str
    parameters: tuple[tuple[str, Expr | None], ...]
    """Names with their defaults."""
    body: "Body"
    line: int
    fingerprint: str = ""
    """Equal for two definitions that read the same, as when a file is included twice."""
    reads_caller: bool = False
    types: Mapping[str, Expr] = field(default_factory=dict)
    """Of the parameters that state one."""


@dataclass(frozen=True, eq=False)
class Record:
    """Its parameters are its fields, and what its body sets follows from them."""

    definition: Macro


@dataclass(frozen=True, eq=False)
class Function:
    """Its body sets names, from which `result` follows."""

    definition: Macro
    result: Expr


@dataclass(frozen=True, eq=False)
class Import:
    library: str
    names: tuple[str, ...]
    line: int


@dataclass(frozen=True, eq=False)
class Block(Expr):
    """The text of a `set` or `filter` block."""

    macro: Macro


@dataclass(frozen=True, eq=False)
class CallBlock:
    call: Call
    caller: Macro


Statement = (
    Output | If | For | Jump | Set | SetMember | Macro | CallBlock | Record | Function | Import
)
Body = tuple[Statement, ...]
