"""An op with every name bound and typed: all that the emitters need."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from .. import model
from ..syntax.nodes import Expr, Symbol
from .template_code import Shader


@dataclass
class Port:
    source: model.Port
    symbol: Symbol
    shape: Expr | None = None
    range: tuple[Symbol, Expr] | None = None
    """The method that gives the range, and its value."""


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
    """The op's own, then those that only variants have, which have no default here."""

    @property
    def ports(self) -> dict[str, Port]:
        return {port.source.key: port for port in (*self.outputs, *self.inputs)}


@dataclass
class Derive:
    symbol: Symbol
    value: Expr
    description: str = ""


@dataclass
class Scratch:
    source: model.Intermediate
    symbol: Symbol
    shape: Expr


@dataclass
class Storage:
    name: str
    source: Expr
    writable: bool
    element: Expr
    length: Expr | None
    condition: Expr | None


@dataclass
class Uniform:
    source: model.UniformBinding
    values: list[Expr]
    condition: Expr | None


@dataclass
class Pass:
    source: model.Pass
    symbol: Symbol
    condition: Expr | None
    derives: list[Derive]
    bindings: list[Storage | Uniform]
    grid: list[Expr]
    """x, y and z, or only a count of workgroups if `is_folded`."""
    is_folded: bool
    shader: Shader | None = None
    shader_values: dict[Symbol, Expr] = field(default_factory=dict)

    def expressions(self) -> Iterator[Expr]:
        """All but its derives and the shader's values."""
        optional: list[Expr | None] = [self.condition, *self.grid]
        for binding in self.bindings:
            optional.append(binding.condition)
            if isinstance(binding, Storage):
                optional += [binding.source, binding.element, binding.length]
            else:
                optional += binding.values
        return (expression for expression in optional if expression is not None)


@dataclass
class Repeat:
    index: Symbol
    count: Derive
    steps: "list[Pass | Repeat]"


@dataclass
class Variant:
    source: model.Variant
    guards: list[Expr]
    demotions: list[Expr]
    derives: list[Derive]
    scratch: list[Scratch]
    steps: list[Pass | Repeat]
    early_derives: list[list[Derive]] = field(default_factory=list)
    """For each guard, the derives that stand in front of it."""
    name: str = ""

    def all_steps(self) -> Iterator[Pass | Repeat]:
        pending = self.steps[::-1]
        while pending:
            yield (step := pending.pop())
            pending += step.steps[::-1] if isinstance(step, Repeat) else []

    def passes(self) -> list[Pass]:
        return [step for step in self.all_steps() if isinstance(step, Pass)]

    def locals(self) -> list[Derive]:
        """In the order in which they are computed."""
        found = [*(derive for group in self.early_derives for derive in group), *self.derives]
        for step in self.all_steps():
            found += step.derives if isinstance(step, Pass) else [step.count]
        return found

    def expressions(self) -> Iterator[Expr]:
        yield from (*self.guards, *self.demotions)
        yield from (derive.value for derive in self.locals())
        yield from (scratch.shape for scratch in self.scratch)
        for step in self.passes():
            yield from (*step.expressions(), *step.shader_values.values())


@dataclass
class Op:
    kernel: model.Kernel
    class_name: str
    interface: Interface
    derives: list[Derive]
    guards: list[Expr]
    variants: list[Variant]
    shaders: list[Shader]

    @property
    def manifest(self) -> model.Manifest:
        return self.kernel.manifest

    @property
    def selection_order(self) -> list[Variant]:
        by_id = {variant.source.id: variant for variant in self.variants}
        return [by_id[variant.id] for variant in self.manifest.selection_order]
