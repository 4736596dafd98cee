"""Resolves a variant into the body of one function."""

import itertools
from collections import Counter
from dataclasses import dataclass, field

from .. import model
from ..runtime.language import helpers, values
from ..runtime.language.device_info import Limits
from ..runtime.planning.plan import FOLD_WIDTH
from ..syntax import types
from ..syntax.nodes import Apply, Expr, Invoke, Ref, Symbol, symbols_in, walk
from ..syntax.types import Kind
from .arithmetic import as_number
from .constants import apply, is_literally, list_of, literal
from .early_names import name_in_guards
from .functions import REFUSING_HELPERS
from .interface import KIND_TYPES
from .logic import comparison
from .manifest_resolver import ManifestResolver
from .naming import ANNOTATION_NAMES, Names, functions_in, snake_case
from .resolved import Derive, Interface, Pass, Repeat, Scratch, Storage, Uniform, Variant
from .scope import Scope, ref

_TUNABLE_METHOD = Symbol("tunable", is_member=True, name="tunable")
BODY_NAMES = (
    *("c", "passes", "require", "read", "write", "uniform", "u32", "i32", "f32"),
    *("text", "grid", "folded_grid", "repeat", *ANNOTATION_NAMES),
)


@dataclass
class VariantResolver:
    op: ManifestResolver
    interface: Interface
    op_guards: list[Expr]
    pass_scopes: list[tuple[Pass, Scope]] = field(default_factory=list)
    """Every pass so far, with the scope in which its template is rendered."""

    def variant(self, source: model.Variant) -> Variant:
        resolver = self.op.nested(source.place)
        guards = resolver.guards(source.guards, known=self.op_guards)
        demotions = [resolver.expression(clause) for clause in source.demote_when]
        derives = [self._tunable(resolver.scope, tunable) for tunable in source.tunables]
        derives += resolver.derives(source.derives)
        scratch = {
            item.id: Scratch(item, Symbol(item.id), _as_shape(resolver.expression(item.shape)))
            for item in source.intermediates
        }
        steps = self._steps(resolver, source.steps, scratch)
        demotions = [clause for clause in demotions if not is_literally(clause, False)]
        variant = Variant(source, guards, demotions, derives, list(scratch.values()), steps)
        variant.guards[:0] = _budget_guard(variant, self.op.scope)
        name_in_guards(variant, self.op.scope.named)
        return variant

    def _tunable(self, scope: Scope, tunable: model.Parameter) -> Derive:
        kind = next(other.kind for other in self.interface.tunables if other.name == tunable.key)
        arguments = (literal(tunable.key), literal(tunable.default))
        value = Invoke(_TUNABLE_METHOD, arguments, type=KIND_TYPES[kind])
        symbol = Symbol(tunable.key, value.type)
        scope.define("tunables", tunable.key, ref(symbol))
        return Derive(symbol, value)

    def _steps(
        self,
        resolver: ManifestResolver,
        sources: tuple[model.Pass | model.Repeat, ...],
        scratch: dict[str, Scratch],
    ) -> list[Pass | Repeat]:
        steps: list[Pass | Repeat] = []
        for source in sources:
            if isinstance(source, model.Pass):
                steps.append(self._pass(resolver, source, scratch))
                continue
            value = as_number(resolver.expression(source.count))
            count = Derive(Symbol(f"{source.index}_count", value.type), value)
            index = Symbol(source.index, types.SIZE)
            inside = resolver.nested(resolver.place)
            for name in (source.index, "index"):
                inside.scope.define("repeat", name, ref(index))
            for name in (f"{source.index}_count", "count"):
                inside.scope.define("repeat", name, ref(count.symbol))
            steps.append(Repeat(index, count, self._steps(inside, source.steps, scratch)))
        return steps

    def _pass(
        self, outer: ManifestResolver, source: model.Pass, scratch: dict[str, Scratch]
    ) -> Pass:
        resolver = outer.nested(source.place)
        condition = resolver.all_of(source.when)
        resolver.scope.has_type_variables = True
        derives = resolver.derives(source.derives)
        bindings = [self._binding(resolver, binding, scratch) for binding in source.bindings]
        kept = [b for b in bindings if b.condition is None or not is_literally(b.condition, False)]
        grid, is_folded = _grid(resolver, source.dispatch)
        step = Pass(source, Symbol(source.id), condition, derives, kept, grid, is_folded)
        self.pass_scopes.append((step, resolver.scope))
        return step

    def _binding(
        self, resolver: ManifestResolver, binding: model.Binding, scratch: dict[str, Scratch]
    ) -> Storage | Uniform:
        condition = resolver.all_of(binding.when)
        if isinstance(binding, model.UniformBinding):
            fields = [resolver.expression(field.value) for field in binding.fields]
            numbers = [v if v.type.kind is Kind.BOOL else _as_field(v) for v in fields]
            return Uniform(binding, numbers, condition)
        if isinstance(binding.source, model.Port):
            source = self.interface.ports[binding.source.key].symbol
        else:
            source = scratch[binding.source.id].symbol
        element = resolver.expression(binding.element)
        if element.type.kind is not Kind.STRING:
            element = apply(values.text, types.STRING, element)
        length = binding.length and as_number(resolver.expression(binding.length))
        return Storage(binding.name, ref(source), binding.writable, element, length, condition)


def _budget_guard(variant: Variant, scope: Scope) -> list[Expr]:
    """States a need for more buffers than WebGPU promises. The runtime checks every other case."""
    always = [step.bindings for step in variant.passes() if step.condition is None]
    counts = (sum(isinstance(b, Storage) and not b.condition for b in group) for group in always)
    needed = max(counts, default=0)
    if needed <= Limits.max_storage_buffers_per_shader_stage:
        return []
    limit = scope.namespaces["device", "limits"]["maxStorageBuffersPerShaderStage"]
    return [comparison(">=", limit, literal(needed))]


def _as_field(value: Expr) -> Expr:
    """What is not a number becomes NaN, which the check of the plan then names."""
    return value if value.type.kind is Kind.NUMBER else apply(values.to_number, types.FLOAT, value)


def _as_shape(shape: Expr) -> Expr:
    if shape.type.kind is Kind.NUMBER:
        return list_of(shape)
    if types.element_of(shape.type).kind is Kind.NUMBER:
        return shape
    return apply(values.to_numbers, types.list_of(types.FLOAT), shape)


def _grid(resolver: ManifestResolver, dispatch: tuple[Expr, ...]) -> tuple[list[Expr], bool]:
    named = resolver.scope.named
    sizes = [as_number(resolver.operand(size)) for size in dispatch]
    match sizes:
        case [
            Apply(helpers.min, [count, x_width]),
            Apply(helpers.ceil_div, [same, y_width]),
            z,
        ] if (
            named.numbering.of(count) == named.numbering.of(same)
            and is_literally(x_width, FOLD_WIDTH)
            and is_literally(y_width, FOLD_WIDTH)
            and is_literally(z, 1)
        ):
            return [named.shorten(count)], True
    while len(sizes) > 1 and is_literally(sizes[-1], 1):
        sizes.pop()
    return [named.shorten(size) for size in sizes], False


def checks_the_request(derive: Derive) -> bool:
    return any(isinstance(p, Apply) and p.function in REFUSING_HELPERS for p in walk(derive.value))


def tidy(variant: Variant) -> None:
    """Drops unread locals, inlines those that only a shader reads, and names the rest."""
    passes = variant.passes()
    reads = Counter(symbol for guard in variant.guards for symbol in symbols_in(guard))
    for step in passes:
        for expression in (*step.expressions(), *step.shader_values.values()):
            reads.update(symbols_in(expression))
    variant.scratch = [scratch for scratch in variant.scratch if reads[scratch.symbol]]
    for scratch in variant.scratch:
        reads.update(symbols_in(scratch.shape))
    repeats = [step for step in variant.all_steps() if isinstance(step, Repeat)]
    reads.update(step.count.symbol for step in repeats)
    live = {}
    for derive in reversed(variant.locals()):
        if reads[derive.symbol] or checks_the_request(derive):
            live[derive.symbol] = derive
            reads.update(symbols_in(derive.value))

    for step in passes:
        for parameter, value in step.shader_values.items():
            local = live.get(value.symbol) if isinstance(value, Ref) else None
            if local and reads[local.symbol] == 1 and not local.description:
                step.shader_values[parameter] = live.pop(local.symbol).value
    owners: list[Variant | Pass] = [variant, *passes]
    for owner in owners:
        owner.derives = [derive for derive in owner.derives if derive.symbol in live]
    _name_locals(variant, repeats)


def _name_locals(variant: Variant, repeats: list[Repeat]) -> None:
    names = Names([*BODY_NAMES, *functions_in(variant.expressions())])

    def name(symbol: Symbol, alternative: str) -> None:
        own = snake_case(symbol.source_name)
        symbol.name = names.claim(own, snake_case(alternative.format(own)))

    for derive in (*itertools.chain(*variant.early_derives), *variant.derives):
        name(derive.symbol, "{}_value")
    for scratch in variant.scratch:
        name(scratch.symbol, "{}_scratch")
    for group in repeats:
        name(group.index, "{}_index")
        name(group.count.symbol, "{}")
    for step in variant.passes():
        for derive in step.derives:
            name(derive.symbol, snake_case(step.source.id) + "_{}")
        name(step.symbol, "{}_pass")
