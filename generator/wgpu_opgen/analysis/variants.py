"""Resolves a variant or a part into the body of one function."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from .. import model
from ..runtime.language import helpers, values
from ..runtime.language.device_info import Limits
from ..runtime.planning.buffers import between
from ..runtime.planning.plan import FOLD_WIDTH
from ..syntax import types
from ..syntax.nodes import Apply, Expr, Invoke, ListOf, Symbol
from ..syntax.types import Kind
from .arithmetic import as_number, as_text, demanded, text_of
from .constants import apply, is_literally, list_of, literal
from .declarations import Signature
from .early_names import name_in_guards
from .interface import KIND_TYPES
from .logic import comparison
from .manifest_resolver import ManifestResolver
from .resolved import (
    Binding,
    Derive,
    Field,
    Interface,
    Part,
    Pass,
    Repeat,
    Scratch,
    Splice,
    Step,
    Storage,
    TemplateUse,
    Uniform,
    Variant,
)
from .scope import Scope, ref

_TUNABLE_METHOD = Symbol("tunable", is_member=True, name="tunable")
_OP_NAME = Symbol("op_name", types.STRING, is_member=True, name="op_name")

Buffers = Mapping[str, Symbol]
"""The intermediates in scope."""


@dataclass
class BodyResolver:
    top: ManifestResolver
    interface: Interface
    parts: Mapping[str, Signature]
    buffers: Buffers
    labels_passes: bool
    """Whether a pass's name gets that of the op in front, as a strategy's does."""
    template_scopes: list[tuple[TemplateUse, Scope]] = field(default_factory=list)
    """Every use of a template so far, with the scope in which it is rendered."""

    def variant(self, source: model.Variant) -> Variant:
        resolver = self.top.nested(source.place)
        guards = resolver.guards(source.guards)
        demotions = [resolver.clause(resolver.expression(c)) for c in source.demote_when]
        derives = [self._tunable(resolver.scope, tunable) for tunable in source.tunables]
        derives += resolver.derives(source.derives)
        scratch, buffers = self._scratch(resolver, source.intermediates)
        variant = Variant(
            source=source,
            guards=guards,
            demotions=[clause for clause in demotions if not is_literally(clause, False)],
            derives=derives,
            scratch=scratch,
            steps=self._steps(resolver, source.steps, buffers),
        )
        variant.guards[:0] = _budget_guard(variant, self.top.scope)
        name_in_guards(variant, self.top.scope.named)
        return variant

    def part(self, source: model.Part) -> Part:
        signature = self.parts[source.name]
        resolver = self.top.nested(source.place)
        resolver.scope.has_type_variables = True
        for name, symbol in signature.parameters.items():
            resolver.scope.define("derive", name, ref(symbol))
        derives = resolver.derives(source.derives)
        scratch, buffers = self._scratch(resolver, source.intermediates)
        return Part(
            signature=signature,
            kind=source.kind,
            description=source.description,
            is_abstract=source.is_need and not source.optional,
            derives=derives,
            scratch=scratch,
            steps=self._steps(resolver, source.steps, buffers),
            bindings=self._bindings(resolver, source.bindings, buffers),
            fields=self._fields(resolver, source.fields),
            shader=self._shader(resolver, source.shader) if source.shader else None,
        )

    def _tunable(self, scope: Scope, tunable: model.Parameter) -> Derive:
        kind = next(other.kind for other in self.interface.tunables if other.name == tunable.key)
        arguments = (literal(tunable.key), literal(tunable.default))
        value = Invoke(_TUNABLE_METHOD, arguments, type=KIND_TYPES[kind])
        symbol = Symbol(tunable.key, value.type)
        scope.define("tunables", tunable.key, ref(symbol))
        return Derive(symbol, value)

    def _scratch(
        self, resolver: ManifestResolver, sources: Iterable[model.Intermediate]
    ) -> tuple[list[Scratch], Buffers]:
        scratch = [resolve_scratch(resolver, source) for source in sources]
        return scratch, {**self.buffers, **{item.source.id: item.symbol for item in scratch}}

    def _steps(
        self, resolver: ManifestResolver, sources: Iterable[model.Step], buffers: Buffers
    ) -> list[Step]:
        steps: list[Step | None] = []
        for source in sources:
            if isinstance(source, model.Pass):
                steps.append(self._pass(resolver, source, buffers))
            elif isinstance(source, model.PartUse):
                steps.append(self._splice(resolver, source))
            else:
                steps.append(self._repeat(resolver, source, buffers))
        return list(filter(None, steps))

    def _repeat(self, resolver: ManifestResolver, source: model.Repeat, buffers: Buffers) -> Repeat:
        value = as_number(resolver.expression(source.count))
        count = Derive(Symbol(f"{source.index}_count", value.type), value)
        index = Symbol(source.index, types.SIZE)
        inside = resolver.nested(resolver.place)
        for name in (source.index, "index"):
            inside.scope.define("repeat", name, ref(index))
        for name in (f"{source.index}_count", "count"):
            inside.scope.define("repeat", name, ref(count.symbol))
        return Repeat(index, count, self._steps(inside, source.steps, buffers))

    def _splice(self, outer: ManifestResolver, use: model.PartUse) -> Splice | None:
        """None if it can never be reached."""
        resolver, condition = outer.under(use.when, use.place)
        call = resolver.part_call(self.parts[use.name], use.arguments)
        return None if _never(condition) else Splice(call, condition)

    def _shader(
        self, resolver: ManifestResolver, shader: str | model.PartUse
    ) -> TemplateUse | Splice:
        if isinstance(shader, model.PartUse):
            nested = resolver.nested(shader.place)
            return Splice(nested.part_call(self.parts[shader.name], shader.arguments))
        use = TemplateUse(shader)
        self.template_scopes.append((use, resolver.scope))
        return use

    def _pass(self, outer: ManifestResolver, source: model.Pass, buffers: Buffers) -> Pass | None:
        resolver, condition = outer.under(source.when, source.place)
        resolver.scope.has_type_variables = True
        derives = resolver.derives(source.derives)
        label = as_text(resolver.expression(source.name))
        bindings = self._bindings(resolver, source.bindings, buffers)
        grid, layout = _grid(resolver, source)
        if _never(condition):
            return None
        return Pass(
            source=source,
            symbol=Symbol(source.id),
            label=text_of(ref(_OP_NAME), literal("."), label) if self.labels_passes else label,
            condition=condition,
            derives=derives,
            shader=self._shader(resolver, source.shader),
            bindings=bindings,
            grid=grid,
            layout=layout,
            facts=resolver.scope.facts,
        )

    def _bindings(
        self, resolver: ManifestResolver, sources: Iterable[model.Binding], buffers: Buffers
    ) -> list[Binding]:
        return list(filter(None, (self._binding(resolver, source, buffers) for source in sources)))

    def _binding(
        self, outer: ManifestResolver, binding: model.Binding, buffers: Buffers
    ) -> Binding | None:
        if isinstance(binding, model.PartUse):
            return self._splice(outer, binding)
        resolver, condition = (
            outer.under(binding.when, outer.place) if binding.when else (outer, None)
        )
        if isinstance(binding, model.UniformBinding):
            fields = self._fields(resolver, binding.fields)
            resolved: Binding = Uniform(binding.name, binding.struct_name, fields, condition)
        else:
            if isinstance(binding.source, model.Port):
                source = self.interface.ports[binding.source.key].symbol
            else:
                source = buffers[binding.source.id]
            element = resolver.expression(binding.element)
            if element.type.kind is not Kind.STRING:
                element = apply(values.text, types.STRING, element)
            length = binding.length and as_number(resolver.expression(binding.length))
            buffer = ref(source)
            if isinstance(binding.items, ListOf):
                bounds = (as_number(resolver.expression(bound)) for bound in binding.items.items)
                buffer = Apply(between, (buffer, *bounds), type=types.PORTS)
            resolved = Storage(binding.name, buffer, binding.writable, element, length, condition)
        return None if _never(condition) else resolved

    def _fields(
        self, resolver: ManifestResolver, sources: Iterable[model.StructField | model.PartUse]
    ) -> list[Field | Splice]:
        fields = (
            self._splice(resolver, source)
            if isinstance(source, model.PartUse)
            else _field(source, resolver.expression(source.value))
            for source in sources
        )
        return list(filter(None, fields))


def resolve_scratch(resolver: ManifestResolver, source: model.Intermediate) -> Scratch:
    return Scratch(
        source, Symbol(source.id, types.SCRATCH), _as_shape(resolver.expression(source.shape))
    )


def _never(condition: Expr | None) -> bool:
    return condition is not None and is_literally(condition, False)


def _budget_guard(variant: Variant, scope: Scope) -> list[Expr]:
    """States a need for more buffers than WebGPU promises. The runtime checks every other case."""
    always = [step.bindings for step in variant.passes() if step.condition is None]
    counts = (sum(map(_is_one_buffer, group)) for group in always)
    needed = max(counts, default=0)
    if needed <= Limits.max_storage_buffers_per_shader_stage:
        return []
    limit = scope.namespaces["device", "limits"]["maxStorageBuffersPerShaderStage"]
    return [comparison(">=", limit, literal(needed))]


def _is_one_buffer(binding: Binding) -> bool:
    return isinstance(binding, Storage) and not binding.condition and not binding.is_variadic


def _field(source: model.StructField, value: Expr) -> Field:
    """What is not a number becomes NaN, which the check of the plan then names."""
    value = demanded(value)
    scalar = types.element_of(value.type) if source.is_list else value.type
    if scalar.kind not in (Kind.NUMBER, Kind.BOOL):
        convert = values.to_numbers if source.is_list else values.to_number
        value = apply(convert, types.ANY, value)
    return Field(source.name, source.type, value, source.is_list)


def _as_shape(shape: Expr) -> Expr:
    if shape.type.kind is Kind.NUMBER:
        return list_of(shape)
    if types.element_of(shape.type).kind is Kind.NUMBER:
        return shape
    return apply(values.to_numbers, types.list_of(types.FLOAT), shape)


def _grid(resolver: ManifestResolver, source: model.Pass) -> tuple[list[Expr], str]:
    """The arguments of one of the runtime's functions for a grid, and its name."""
    named = resolver.scope.named
    sizes = [as_number(resolver.operand(size)) for size in source.threads or source.dispatch]
    if source.threads:
        return list(map(named.shorten, sizes)), "balanced_" * source.is_balanced + "thread_grid"
    match sizes:
        case [x, Apply(helpers.ceil_div, [count, width]) as rows, z] if is_literally(
            width, FOLD_WIDTH
        ) and is_literally(z, 1):
            at_least_one = Apply(helpers.max, (literal(1), rows))
            for function, row in (
                ("folded_grid", Apply(helpers.min, (count, width))),
                ("balanced_grid", Apply(helpers.ceil_div, (count, at_least_one))),
            ):
                if named.numbering.of(x) == named.numbering.of(row):
                    return [named.shorten(count)], function
    while len(sizes) > 1 and is_literally(sizes[-1], 1):
        sizes.pop()
    return [named.shorten(size) for size in sizes], "grid"
