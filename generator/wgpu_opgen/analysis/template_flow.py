"""Jinja's scopes, and what is known about each variable.

A template is resolved several times. Each round starts from what the earlier ones learned, which
only ever widens, and the round that learns nothing new is the result.
"""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

from ..syntax import statements, types
from ..syntax.nodes import Expr, Symbol
from ..syntax.types import Type
from .template_code import Function, Variables


@dataclass
class Knowledge:
    symbols: dict[Hashable, Symbol] = field(default_factory=dict)
    lasting: set[Symbol] = field(default_factory=set)
    """Those symbols. Any other is made anew in each round, so nothing is learned of it."""
    read_unassigned: set[Symbol] = field(default_factory=set)
    """Variables that start with the value that their name has outside their scope."""
    reassigned: set[Symbol] = field(default_factory=set)
    omitted: set[Symbol] = field(default_factory=set)
    """Parameters that some call leaves out."""
    escaping: set[Symbol] = field(default_factory=set)
    """Namespaces that are used as a whole. Any other becomes one variable for each member."""
    changed: bool = False

    def symbol(self, owner: Hashable, name: str) -> Symbol:
        symbol = self.symbols.setdefault((owner, name), Symbol(name, types.NOTHING))
        self.lasting.add(symbol)
        return symbol

    def widen(self, symbol: Symbol, value: Type) -> None:
        joined = types.join(symbol.type, value)
        self.changed |= joined != symbol.type
        symbol.type = joined

    def note(self, facts: set[Symbol], symbol: Symbol) -> None:
        self.changed |= symbol not in facts
        facts.add(symbol)


@dataclass
class Flow:
    """What has been assigned on the way to a point."""

    surely: set[Symbol] = field(default_factory=set)
    possibly: set[Symbol] = field(default_factory=set)

    def copy(self) -> "Flow":
        return Flow(set(self.surely), set(self.possibly))

    def add(self, symbol: Symbol) -> None:
        self.surely.add(symbol)
        self.possibly.add(symbol)

    def either(self, other: "Flow") -> "Flow":
        return Flow(self.surely & other.surely, self.possibly | other.possibly)


@dataclass
class DefinedMacro:
    source: statements.Macro
    frame: "Frame"
    flag: Symbol | None = None
    """For a definition inside an `if`: a variable that says whether it has been reached."""
    function: Function | None = None
    """Set at the first call, so a macro that is never called costs nothing."""
    called_by_macro: bool = False


@dataclass
class Frame:
    """A scope: the template, a macro, a block, or one iteration of a loop."""

    parent: "Frame | None"
    function: Function
    variables: Variables
    names: dict[str, Symbol] = field(default_factory=dict)
    macros: dict[str, list[DefinedMacro]] = field(default_factory=dict)
    constants: dict[Symbol, Expr] = field(default_factory=dict)
    namespaces: dict[Symbol, dict[str, Symbol]] = field(default_factory=dict)
    stale_reads: dict[Symbol, int] = field(default_factory=dict)
    """Its variables that are read where it may not have set them yet, each with such a line."""
    loop: Symbol | None = None

    def outwards(self) -> Iterator["Frame"]:
        frame: Frame | None = self
        while frame:
            yield frame
            frame = frame.parent

    def declare(self, symbol: Symbol) -> Symbol:
        if symbol.source_name not in self.names:
            self.names[symbol.source_name] = symbol
            self.variables.symbols.append(symbol)
        return symbol


def names_set_in(body: statements.Body) -> Iterator[str]:
    """An `if` has no scope of its own."""
    for statement in body:
        if isinstance(statement, statements.Set):
            yield statement.name
        elif isinstance(statement, statements.If):
            yield from names_set_in(statement.then + statement.otherwise)
