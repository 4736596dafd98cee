"""A kernel package as its files state it, with includes, families and defaults filled in."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from .problems import Place, Problem
from .runtime.planning.origins import Origin
from .syntax.nodes import Expr
from .syntax.statements import Body


@dataclass(frozen=True, kw_only=True)
class Port:
    key: str
    onnx: str | None
    dtype: str
    optional: bool
    rank: Expr | None
    shape: Expr | None
    range: Expr | None
    range_check: str | None
    range_exempt: Expr | None
    indexes: Expr | None
    """The sizes of the axes that an input's tuples point along."""
    storage: str | None
    narrowing: str | None
    packed: bool
    host: bool
    sampled: bool
    """Whether the op may read only a little of it. Only `lint` asks."""
    sequential: bool
    """Whether each of its steps depends on the last. Only `lint` asks."""
    variadic: bool
    dtype_code: Expr | None
    view: str | None
    """The key of the input whose memory an output is."""
    counted: "Counted | None"
    description: str
    place: Place


@dataclass(frozen=True)
class Counted:
    """An output's size along `axis` is the word `at` of the intermediate `by`."""

    axis: Expr
    by: str
    at: int


@dataclass(frozen=True, kw_only=True)
class Parameter:
    """An attribute, a scalar argument or a tunable."""

    key: str
    kind: str | None
    """None for an attribute whose type is not stated."""
    default: Any = None
    required: bool = False
    values: tuple[Any, ...] | None = None
    description: str = ""
    place: Place


@dataclass(frozen=True)
class Derive:
    name: str
    value: Expr
    description: str
    place: Place
    type: Expr | None = None
    """As a strategy declares it."""


@dataclass(frozen=True)
class Intermediate:
    id: str
    dtype: str
    shape: Expr
    zero_init: bool
    place: Place


@dataclass(frozen=True, kw_only=True)
class PartUse:
    """Stands where the part's bindings, fields, shader or passes go."""

    name: str
    arguments: Mapping[str, Expr]
    when: tuple[Expr, ...]
    place: Place


@dataclass(frozen=True, kw_only=True)
class StorageBinding:
    name: str
    source: Port | Intermediate
    writable: bool
    element: Expr
    length: Expr | None
    items: Expr | None
    """For a variadic port: the start and the end of the tensors to bind."""
    when: tuple[Expr, ...]


@dataclass(frozen=True)
class StructField:
    name: str
    type: str
    value: Expr
    is_list: bool = False
    """Whether it stands for a numbered field for each entry of `value`."""


@dataclass(frozen=True, kw_only=True)
class UniformBinding:
    name: str
    struct_name: str
    fields: tuple[StructField | PartUse, ...]
    when: tuple[Expr, ...]


Binding = StorageBinding | UniformBinding | PartUse


@dataclass(frozen=True, kw_only=True, eq=False)
class Pass:
    id: str
    name: Expr
    shader: str | PartUse
    when: tuple[Expr, ...]
    derives: tuple[Derive, ...]
    bindings: tuple[Binding, ...]
    dispatch: tuple[Expr, Expr, Expr]
    threads: tuple[Expr, ...]
    """Where the dispatch is given so: its `threads`, then the factors of its `workgroupSize`."""
    is_balanced: bool
    submit_after: bool
    view_alias: tuple[tuple[str, str], ...]
    profile: Expr
    """Never evaluated, but what it reads counts as used."""
    place: Place


@dataclass(frozen=True)
class Repeat:
    count: Expr
    index: str
    steps: "tuple[Step, ...]"


Step = Pass | Repeat | PartUse


def flattened(steps: tuple[Step, ...]) -> Iterator[Pass | PartUse]:
    for step in steps:
        yield from flattened(step.steps) if isinstance(step, Repeat) else (step,)


def passes_in(steps: tuple[Step, ...]) -> list[Pass]:
    """Without those of the parts that `steps` use."""
    return [step for step in flattened(steps) if isinstance(step, Pass)]


@dataclass(frozen=True)
class Declaration:
    """A typed name: a value that a strategy needs, or a part's parameter."""

    name: str
    type: Expr
    default: Expr | None
    description: str
    place: Place


@dataclass(frozen=True, kw_only=True)
class Part:
    """A named list of bindings, fields or passes, or a shader. It becomes a method."""

    name: str
    kind: str
    """One of `PART_KINDS`."""
    description: str
    parameters: tuple[Declaration, ...]
    place: Place
    is_need: bool = False
    """Whether it is for a user of the strategy to give."""
    optional: bool = False
    """Whether a need that nobody meets is empty."""
    derives: tuple[Derive, ...] = ()
    intermediates: tuple[Intermediate, ...] = ()
    bindings: tuple[Binding, ...] = ()
    fields: tuple[StructField | PartUse, ...] = ()
    shader: str | PartUse | None = None
    steps: tuple[Step, ...] = ()


PART_KINDS = ("bindings", "fields", "shader", "passes")


@dataclass(frozen=True, kw_only=True)
class Variant:
    id: str
    description: str
    priority: float
    guards: tuple[Expr, ...]
    """`requires`, written as guards, then `when`."""
    demote_when: tuple[Expr, ...]
    superseded_by: tuple[str, ...]
    tunables: tuple[Parameter, ...]
    derives: tuple[Derive, ...]
    intermediates: tuple[Intermediate, ...]
    steps: tuple[Step, ...]
    place: Place


@dataclass(frozen=True, eq=False)
class Template:
    """A pass's template, or a library of macros and records that templates import."""

    name: str
    body: Body
    lines: tuple[tuple[Place, str], ...]
    """Each line of the text with its includes, and where it comes from."""
    libraries: "Mapping[str, Library]"
    """By the path that it imports each under."""
    names: Mapping[Path, str] = field(default_factory=dict)
    """What its file and each included one was found as."""
    is_published: bool = False
    """Whether its package has a metadata.json, and so was written for the JavaScript loader."""

    def problem(self, line: int, message: str) -> Problem:
        place, text = self._line(line)
        return Problem(place, message, text.strip())

    def origin(self, line: int) -> Origin:
        place, _ = self._line(line)
        return Origin(self.names[place.file], int(place.path.removeprefix("line ")))

    def _line(self, line: int) -> tuple[Place, str]:
        return self.lines[max(0, min(line, len(self.lines)) - 1)]


@dataclass(frozen=True, eq=False)
class Library:
    template: Template
    digests: Mapping[str, str]
    consulted: Mapping[Path, str | None]
    file: Path


@dataclass(frozen=True)
class Import:
    library: Library
    names: tuple[str, ...]
    place: Place


@dataclass(frozen=True, kw_only=True, eq=False)
class Manifest:
    """An op's manifest, a strategy, or what the rows of a family have in common.

    Ports, types, attributes and arguments include those of its strategies. The rest is its own.
    """

    domain: str
    name: str
    since_version: int | None
    top_level: bool
    serves: Mapping[str, Mapping[str, Any]]
    """The operators of tensors that it serves, each with the attributes that make it do so."""
    description: str
    uses: "tuple[Kernel, ...]"
    """Its strategies and theirs, each before those that it uses."""
    imports: tuple[Import, ...]
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    aliases: Mapping[str, str]
    """From a strategy's key for a port to the key here."""
    types: Mapping[str, tuple[str, ...]]
    attributes: tuple[Parameter, ...]
    args: tuple[Parameter, ...]
    tunables: tuple[Parameter, ...]
    needs: tuple[Declaration, ...]
    derives: tuple[Derive, ...]
    guards: tuple[Expr, ...]
    intermediates: tuple[Intermediate, ...]
    parts: tuple[Part, ...]
    variants: tuple[Variant, ...]
    unlisted_bindings: Mapping[str, Place]
    """The entries of `bindings` that no pass lists."""
    role: str
    """"op", "strategy" or "family"."""
    folder: Path
    """Where its case files and its own templates are."""
    place: Place

    @property
    def id(self) -> str:
        return f"{self.domain}.{self.name}"

    @property
    def lineage(self) -> "list[Manifest]":
        return [self, *(strategy.manifest for strategy in self.uses)]

    @property
    def passes(self) -> list[Pass]:
        """Those of its own variants and parts."""
        bodies: list[Variant | Part] = [*self.variants, *self.parts]
        return [step for body in bodies for step in passes_in(body.steps)]

    @cached_property
    def all_parts(self) -> Mapping[str, Part]:
        """A need gives way to the part that meets it."""
        parts = (part for manifest in self.lineage for part in manifest.parts)
        return {part.name: part for part in sorted(parts, key=lambda part: not part.is_need)}

    @property
    def selection_order(self) -> list[Variant]:
        variants = (variant for manifest in self.lineage for variant in manifest.variants)
        return sorted(variants, key=lambda variant: -variant.priority)

    def templates_of(self, steps: tuple[Step, ...]) -> Iterator[str]:
        """Those of the passes that `steps` may run, through any parts."""
        for step in flattened(steps):
            if isinstance(step, PartUse):
                yield from self.templates_of(self.all_parts[step.name].steps)
                continue
            shader: str | PartUse | None = step.shader
            while isinstance(shader, PartUse):
                shader = self.all_parts[shader.name].shader
            yield from [shader] if shader else []


@dataclass(frozen=True, kw_only=True, eq=False)
class Kernel:
    """A manifest with the files that belong to it: one op's package, or a strategy."""

    manifest: Manifest
    templates: Mapping[str, Template] | None
    """None under --plan-only."""
    digests: Mapping[str, str]
    consulted: Mapping[Path, str | None]
    """The state of each path that was read or looked for."""
    license: str | None = None
    license_text: str | None = None
    provenance: Mapping[str, Any] = field(default_factory=dict)
    """The informational keys of the package's own metadata.json."""

    @property
    def file(self) -> Path:
        return self.manifest.place.file

    @property
    def libraries(self) -> list[Library]:
        """Those that it imports itself."""
        templates = (self.templates or {}).values()
        found = [library for template in templates for library in template.libraries.values()]
        return list(dict.fromkeys([*(entry.library for entry in self.manifest.imports), *found]))


Unit = Kernel | Library
"""What is checked and generated on its own."""


def dependencies(unit: Unit) -> list[Unit]:
    """All that `unit` builds on, directly or not, each after what it builds on itself."""
    found: dict[Unit, None] = {}

    def visit(unit: Unit) -> None:
        if unit not in found:
            if isinstance(unit, Library):
                direct: list[Unit] = [*unit.template.libraries.values()]
            else:
                direct = [*unit.manifest.uses, *unit.libraries]
            for other in direct:
                visit(other)
            found[unit] = None

    visit(unit)
    return list(found)[:-1]


def consulted_for(unit: Unit) -> dict[Path, str | None]:
    """Every path that could change what `unit` means, with its state when it was read."""
    return {k: v for other in (*dependencies(unit), unit) for k, v in other.consulted.items()}
