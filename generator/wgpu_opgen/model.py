"""A kernel package as its files state it, with includes, families and defaults filled in."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .problems import Place, Problem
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
    storage: str | None
    narrowing: str | None
    packed: bool
    description: str
    place: Place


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


@dataclass(frozen=True)
class Intermediate:
    id: str
    dtype: str
    shape: Expr
    zero_init: bool


@dataclass(frozen=True, kw_only=True)
class StorageBinding:
    name: str
    source: Port | Intermediate
    writable: bool
    element: Expr
    length: Expr | None
    when: tuple[Expr, ...]


@dataclass(frozen=True)
class StructField:
    name: str
    type: str
    value: Expr


@dataclass(frozen=True, kw_only=True)
class UniformBinding:
    name: str
    struct_name: str
    fields: tuple[StructField, ...]
    when: tuple[Expr, ...]


Binding = StorageBinding | UniformBinding


@dataclass(frozen=True, kw_only=True, eq=False)
class Pass:
    id: str
    name: str
    shader: str
    when: tuple[Expr, ...]
    derives: tuple[Derive, ...]
    bindings: tuple[Binding, ...]
    dispatch: tuple[Expr, Expr, Expr]
    submit_after: bool
    view_alias: tuple[tuple[str, str], ...]
    place: Place


@dataclass(frozen=True)
class Repeat:
    count: Expr
    index: str
    steps: "tuple[Pass | Repeat, ...]"


def passes_in(steps: tuple[Pass | Repeat, ...]) -> list[Pass]:
    return [
        p for step in steps for p in ([step] if isinstance(step, Pass) else passes_in(step.steps))
    ]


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
    steps: tuple[Pass | Repeat, ...]
    place: Place


@dataclass(frozen=True)
class Template:
    name: str
    body: Body
    lines: tuple[tuple[Place, str], ...]
    """Each line of the text with its includes, and where it comes from."""
    is_published: bool = False
    """Whether its package has a metadata.json, and so was written for the JavaScript loader."""

    def problem(self, line: int, message: str) -> Problem:
        place, text = self.lines[max(0, min(line, len(self.lines)) - 1)]
        return Problem(place, message, text.strip())


@dataclass(frozen=True, kw_only=True)
class Manifest:
    domain: str
    name: str
    description: str
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    types: Mapping[str, tuple[str, ...]]
    attributes: tuple[Parameter, ...]
    args: tuple[Parameter, ...]
    tunables: tuple[Parameter, ...]
    derives: tuple[Derive, ...]
    guards: tuple[Expr, ...]
    variants: tuple[Variant, ...]
    place: Place

    @property
    def id(self) -> str:
        return f"{self.domain}.{self.name}"

    @property
    def selection_order(self) -> list[Variant]:
        return sorted(self.variants, key=lambda variant: -variant.priority)


@dataclass(frozen=True, kw_only=True)
class Kernel:
    """One op's package."""

    manifest: Manifest
    templates: Mapping[str, Template] | None
    """None under --plan-only."""
    digests: Mapping[str, str]
    license: str | None
    license_text: str | None
    provenance: Mapping[str, Any]
    """The informational keys of the package's own metadata.json."""
