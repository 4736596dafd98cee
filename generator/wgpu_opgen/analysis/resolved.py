"""An op or a strategy with every name bound and typed: all that the emitters need."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from .. import model
from ..problems import Place, Problem
from ..syntax.nodes import Expr, Symbol
from ..syntax.types import Kind
from .declarations import Signature
from .facts import Facts
from .template_code import Shader


@dataclass
class Port:
    source: model.Port
    symbol: Symbol
    shape: Expr | None = None
    methods: dict[str, tuple[Symbol, Expr]] = field(default_factory=dict)
    """By their keywords in the definition: what computes a range, a dtype's code or an axis."""


@dataclass
class Parameter:
    source: model.Parameter
    name: str
    """What the user calls it."""
    kind: str
    symbol: Symbol


@dataclass
class Interface:
    inputs: list[Port]
    outputs: list[Port]
    type_variables: Mapping[str, Symbol]
    attributes: list[Parameter]
    args: list[Parameter]
    tunables: list[Parameter]
    """Its own, then those that only its variants have, which have no default here."""

    @property
    def ports(self) -> dict[str, Port]:
        return {port.source.key: port for port in (*self.outputs, *self.inputs)}


@dataclass
class Derive:
    symbol: Symbol
    value: Expr
    description: str = ""


@dataclass
class Need:
    symbol: Symbol
    description: str
    is_required: bool
    default: Expr | None = None
    """Of a value."""


@dataclass(eq=False)
class Member:
    """Something that a `Call` class has, as the manifests that build on it see it."""

    what: str
    key: str
    symbol: Symbol
    place: Place
    reads: set[str] = field(default_factory=set)
    """The Python names of the members that computing it takes."""
    need: Need | None = None
    """Set while nothing has met it."""
    replaces: "Member | None" = None
    signature: Signature | None = None
    parameter: Parameter | None = None


@dataclass
class Scratch:
    source: model.Intermediate
    symbol: Symbol
    shape: Expr


@dataclass
class Splice:
    """A call of a part, in the list that its result goes into."""

    call: Expr
    condition: Expr | None = None
    derives: list[Derive] = field(default_factory=list)
    is_single: bool = False
    """Whether it gives one entry, and not a list."""

    def expressions(self) -> Iterator[Expr]:
        return filter(None, (self.call, self.condition))


@dataclass
class Storage:
    name: str
    source: Expr
    writable: bool
    element: Expr
    length: Expr | None
    condition: Expr | None

    @property
    def is_variadic(self) -> bool:
        return self.source.type.kind is Kind.PORTS

    def expressions(self) -> Iterator[Expr]:
        return filter(None, (self.source, self.element, self.length, self.condition))


@dataclass
class Field:
    name: str
    type: str
    value: Expr
    is_list: bool = False

    def expressions(self) -> Iterator[Expr]:
        yield self.value


@dataclass
class Uniform:
    name: str
    struct_name: str
    fields: list[Field | Splice]
    condition: Expr | None

    def expressions(self) -> Iterator[Expr]:
        yield from (expression for entry in self.fields for expression in entry.expressions())
        yield from filter(None, [self.condition])


Binding = Storage | Uniform | Splice


@dataclass
class TemplateUse:
    name: str
    shader: Shader | None = None
    """None under --plan-only."""
    values: dict[Symbol, Expr] = field(default_factory=dict)

    def expressions(self) -> Iterator[Expr]:
        yield from self.values.values()


@dataclass
class Pass:
    source: model.Pass
    symbol: Symbol
    label: Expr
    condition: Expr | None
    derives: list[Derive]
    shader: TemplateUse | Splice
    bindings: list[Binding]
    grid: list[Expr]
    layout: str
    """The runtime's function that takes `grid`: x, y and z, or only a count of workgroups."""
    facts: Facts
    """What holds wherever it runs."""

    def expressions(self) -> Iterator[Expr]:
        """All but those of its derives."""
        yield from filter(None, (self.label, self.condition, *self.grid))
        for entry in (self.shader, *self.bindings):
            yield from entry.expressions()


@dataclass
class Repeat:
    index: Symbol
    count: Derive
    steps: "list[Step]"


Step = Pass | Repeat | Splice


@dataclass(kw_only=True, eq=False)
class Body:
    """What becomes one function."""

    derives: list[Derive] = field(default_factory=list)
    scratch: list[Scratch] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)

    def all_steps(self) -> Iterator[Step]:
        pending = self.steps[::-1]
        while pending:
            yield (step := pending.pop())
            pending += step.steps[::-1] if isinstance(step, Repeat) else []

    def passes(self) -> list[Pass]:
        return [step for step in self.all_steps() if isinstance(step, Pass)]

    def derive_owners(self) -> "list[Body | Pass | Splice]":
        return [self, *(step for step in self.all_steps() if not isinstance(step, Repeat))]

    def leading_locals(self) -> list[Derive]:
        return self.derives

    def locals(self) -> list[Derive]:
        """In the order in which they are computed."""
        found = list(self.leading_locals())
        for step in self.all_steps():
            found += [step.count] if isinstance(step, Repeat) else step.derives
        return found

    def results(self) -> Iterator[Expr]:
        """The expressions that are there for their own sake."""
        for step in self.all_steps():
            yield from () if isinstance(step, Repeat) else step.expressions()

    def expressions(self) -> Iterator[Expr]:
        yield from (derive.value for derive in self.locals())
        yield from (scratch.shape for scratch in self.scratch)
        yield from self.results()


@dataclass(kw_only=True, eq=False)
class Variant(Body):
    source: model.Variant
    guards: list[Expr]
    demotions: list[Expr]
    early_derives: list[list[Derive]] = field(default_factory=list)
    """For each guard, the derives that stand in front of it."""
    name: str = ""

    def leading_locals(self) -> list[Derive]:
        return [*(derive for group in self.early_derives for derive in group), *self.derives]

    def results(self) -> Iterator[Expr]:
        yield from (*self.guards, *self.demotions, *super().results())


@dataclass(kw_only=True, eq=False)
class Part(Body):
    signature: Signature
    kind: str
    """One of `model.PART_KINDS`, or "pass" for a single one that variants have in common."""
    description: str = ""
    is_abstract: bool = False
    bindings: list[Binding] = field(default_factory=list)
    fields: list[Field | Splice] = field(default_factory=list)
    shader: TemplateUse | Splice | None = None

    def results(self) -> Iterator[Expr]:
        yield from super().results()
        for entry in filter(None, (self.shader, *self.bindings, *self.fields)):
            yield from entry.expressions()


@dataclass(kw_only=True, eq=False)
class Unit:
    """An op, a strategy or a family."""

    kernel: model.Kernel
    module: str
    """Its dotted path in the package."""
    class_name: str
    """Of the class that users call. For a family, of its ops' base."""
    call_name: str
    strategies: "list[Unit]"
    """Each before those that it uses."""
    bases: "list[Unit]"
    interface: Interface
    members: dict[str, Member]
    """By Python name, with those of its bases."""
    own_members: list[Member]
    aliases: list[Derive]
    needs: list[Need]
    derives: list[Derive]
    scratch: list[Scratch]
    guards: list[Expr]
    parts: list[Part]
    variants: list[Variant]
    shaders: list[Shader]
    undefined_reads: dict[tuple[str, ...], Problem]
    """Each name that it reads and does not have, and what is wrong if a user of it does."""

    @property
    def manifest(self) -> model.Manifest:
        return self.kernel.manifest

    @property
    def family(self) -> "Unit | None":
        return next((base for base in self.bases if base.manifest.role == "family"), None)

    @property
    def lineage(self) -> "list[Unit]":
        return [self, *self.strategies]

    @property
    def selection_order(self) -> "list[tuple[Unit, Variant]]":
        by_id = {v.source.id: (unit, v) for unit in self.lineage for v in unit.variants}
        return [by_id[variant.id] for variant in self.manifest.selection_order]
