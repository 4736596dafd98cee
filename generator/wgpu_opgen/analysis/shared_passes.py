"""Makes one method of a pass that several variants repeat.

What they all have goes into the method. A value in which they differ becomes a parameter, and a
binding that only some have gets a flag, unless their guards show that it goes with its port.
"""

import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import PurePosixPath

from ..syntax import types
from ..syntax.nodes import Attribute, Expr, Invoke, Ref, Symbol, contents, map_children, symbols_in
from ..syntax.types import Kind
from . import logic
from .constants import FALSE, TRUE, UNDEFINED, is_constant, is_literally
from .declarations import Signature
from .locals import BODY_NAMES
from .members import Members
from .naming import Names, functions_in, snake_case
from .resolved import (
    Derive,
    Field,
    Part,
    Pass,
    Repeat,
    Splice,
    Step,
    Storage,
    TemplateUse,
    Uniform,
    Variant,
)
from .scope import ref

# `no_bias` is one word, which `bias` must not be taken to have in common with it.
_WORD = re.compile(r"(?:(?:no|non|not|without)_)?[^_]+")


def _form(value: object) -> Hashable:
    """Equal for two things that read the same. Locals have their names by now."""
    match value:
        case Ref(symbol):
            return symbol if symbol.is_member else symbol.name
        case Expr():
            return type(value), *map(_form, contents(value))
        case Storage() | Uniform() | Field():
            return tuple(map(_form, vars(value).values()))
        case list():
            return tuple(map(_form, value))
    return type(value), value


@dataclass
class _Use:
    variant: Variant
    steps: list[Step]
    """The list that it stands in."""
    step: Pass
    template: TemplateUse
    bindings: dict[str, Storage | Uniform]

    @property
    def is_later(self) -> bool:
        return self.steps[0] is not self.step

    @property
    def outline(self) -> Hashable:
        """What all uses of one method must agree in."""
        step = self.step
        uniforms = [binding for binding in step.bindings if isinstance(binding, Uniform)]
        effects = step.layout, step.source.submit_after, step.source.view_alias
        return self.template.name, effects, _form(step.grid), _form(uniforms)

    @cached_property
    def locals(self) -> dict[str, tuple[Symbol, Derive | None]]:
        """Those that the pass reads, by name. An intermediate or an index has no derive."""
        derives = {derive.symbol: derive for derive in self.variant.locals()}
        found: dict[str, tuple[Symbol, Derive | None]] = {}
        pending = list(self.step.expressions())
        while pending:
            for symbol in symbols_in(pending.pop()):
                if not symbol.is_member and symbol.name not in found:
                    found[symbol.name] = symbol, derives.get(symbol)
                    pending += [derives[symbol].value] if symbol in derives else []
        return found


def share_passes(variants: Sequence[Variant], members: Members) -> list[Part]:
    """Replaces the passes in `variants` with calls of the methods that it returns."""
    groups: dict[Hashable, list[list[_Use]]] = {}
    for use in (use for variant in variants for use in _uses(variant, variant.steps)):
        alike = groups.setdefault(use.outline, [])
        if group := next((group for group in alike if _binding_order([*group, use])), None):
            group.append(use)
        else:
            alike.append([use])
    repeated = (group for alike in groups.values() for group in alike if len(group) > 1)
    return [_Method(group, members).part for group in repeated]


def _uses(variant: Variant, steps: list[Step]) -> Iterator[_Use]:
    for step in steps:
        if isinstance(step, Repeat):
            yield from _uses(variant, step.steps)
        elif isinstance(step, Pass) and isinstance(step.shader, TemplateUse):
            bindings = {b.name: b for b in step.bindings if not isinstance(b, Splice)}
            fields = (f for b in bindings.values() if isinstance(b, Uniform) for f in b.fields)
            is_whole = len(bindings) == len(step.bindings) > 0
            if is_whole and not any(isinstance(field, Splice) for field in fields):
                yield _Use(variant, steps, step, step.shader, bindings)


def _binding_order(uses: Sequence[_Use]) -> list[str]:
    """One order for the bindings of all, or nothing if they disagree on an order or a binding."""
    forms: dict[str, Hashable] = {}
    order = TopologicalSorter[str]()
    for use in uses:
        for name, binding in use.bindings.items():
            order.add(name)
            if forms.setdefault(name, _form(binding)) != _form(binding):
                return []
        for earlier, later in pairwise(use.bindings):
            order.add(later, earlier)
    try:
        return list(order.static_order())
    except CycleError:
        return []


def _names_for(uses: Sequence[_Use]) -> list[str]:
    """By the words that its variants' ids have in common, or else by its template."""
    ids = [_WORD.findall(snake_case(use.variant.source.id)) for use in uses]
    words = [word for word in ids[0] if all(word in other for other in ids)]
    stem = snake_case(
        "_".join(words) or PurePosixPath(uses[0].template.name).name.partition(".")[0]
    )
    names = [f"{stem}_pass", f"{stem}_{snake_case(uses[0].step.source.id)}_pass"]
    # The variants' name alone would pass a later step off as their whole work.
    return names[1:] if words and all(use.is_later for use in uses) else names


class _Method:
    def __init__(self, uses: Sequence[_Use], members: Members) -> None:
        self._uses = uses
        first = uses[0]
        expressions = [e for use in uses for e in use.variant.expressions()]
        self._names = Names([*BODY_NAMES, *functions_in(expressions)])
        self._signature = Signature(Symbol("", is_member=True), types.ANY)
        self._arguments: list[dict[str, Expr]] = [{} for _ in uses]
        self._derives: list[Derive] = []
        self._locals: dict[str, Expr] = {}

        # By name: without templates, each use has its own symbols.
        fields = {field.name: field for use in uses for field in use.template.values}
        given = [{f.name: value for f, value in use.template.values.items()} for use in uses]
        values = {f: self._value(name, [g.get(name) for g in given]) for name, f in fields.items()}
        step = replace(
            first.step,
            label=self._value("name", [use.step.label for use in uses]),
            condition=None,
            derives=[],
            shader=replace(first.template, values=values),
            bindings=[self._binding(name) for name in _binding_order(uses)],
            grid=list(map(self._moved, first.step.grid)),
        )
        members.add_shared_pass(self._signature.symbol, _names_for(uses))
        self.part = Part(
            signature=self._signature, kind="pass", derives=self._derives, steps=[step]
        )
        for use, arguments in zip(uses, self._arguments, strict=True):
            self._call_from(use, arguments)

    def _call_from(self, use: _Use, arguments: dict[str, Expr]) -> None:
        keywords = tuple(self._signature.parameters[name] for name in arguments)
        call = Invoke(self._signature.symbol, tuple(arguments.values()), keywords)
        position = next(i for i, step in enumerate(use.steps) if step is use.step)
        use.steps[position] = Splice(call, use.step.condition, use.step.derives, is_single=True)

    def _parameter(self, name: str, values: Sequence[Expr | None], default: Expr) -> Expr:
        """`default` is for the uses that have no value."""
        given = [value or default for value in values]
        key = self._names.claim(name)
        symbol = Symbol(key, types.join(*(value.type for value in given)), name=key)
        self._signature.parameters[key] = symbol
        for arguments, value in zip(self._arguments, values, strict=True):
            if value:
                arguments[key] = value
            else:
                self._signature.defaults[key] = default
        return ref(symbol)

    def _value(self, name: str, values: Sequence[Expr | None]) -> Expr:
        forms = set(map(_form, values))
        if values[0] and len(forms) == 1:
            return self._moved(values[0])
        for value in filter(None, values):
            if not is_constant(value) and self._guards_make_it(value, values):
                return value
        if forms == {_form(TRUE), _form(FALSE)}:
            flags = [TRUE if _form(value) == _form(TRUE) else None for value in values]
            return self._parameter(name, flags, FALSE)
        return self._parameter(name, values, UNDEFINED)

    def _guards_make_it(self, condition: Expr, values: Sequence[Expr | None]) -> bool:
        """Whether in each use `condition` is the value, as written or by what has been tested."""

        def agrees(use: _Use, value: Expr | None) -> bool:
            known = use.step.facts.truth_of(condition)
            is_known = value is not None and known is not None and is_literally(value, known)
            return is_known or _form(value) == _form(condition)

        is_of_the_call = all(symbol.is_member for symbol in symbols_in(condition))
        return is_of_the_call and all(map(agrees, self._uses, values))

    def _moved(self, expr: Expr) -> Expr:
        """What reads the same in every use that has it, in terms of the method's own locals."""
        if not isinstance(expr, Ref):
            return map_children(expr, self._moved)
        if not expr.symbol.is_member and expr.symbol.name not in self._locals:
            self._locals[expr.symbol.name] = self._local(expr.symbol.name)
        return expr if expr.symbol.is_member else self._locals[expr.symbol.name]

    def _local(self, name: str) -> Expr:
        theirs = [use.locals.get(name, (None, None)) for use in self._uses]
        references = [ref(symbol) if symbol else None for symbol, _ in theirs]
        forms = {derive and _form(derive.value) for _, derive in theirs}
        if not (derive := theirs[0][1]) or len(forms) > 1:
            return self._parameter(name, references, UNDEFINED)
        joined = types.join(*(reference.type for reference in references if reference))
        symbol, value = Symbol(name, joined), self._moved(derive.value)
        self._derives.append(Derive(symbol, value, derive.description))
        return ref(symbol)

    def _binding(self, name: str) -> Storage | Uniform:
        alike = [use.bindings.get(name) for use in self._uses]
        binding = next(filter(None, alike))
        condition = binding.condition and self._moved(binding.condition)
        if not all(alike):
            flag = self._flag(binding, [other is not None for other in alike])
            condition = logic.logical("and", flag, condition) if condition else flag
        if isinstance(binding, Uniform):
            fields = (field for field in binding.fields if isinstance(field, Field))
            moved: list[Field | Splice] = [replace(f, value=self._moved(f.value)) for f in fields]
            return Uniform(name, binding.struct_name, moved, condition)
        source, element = self._moved(binding.source), self._moved(binding.element)
        length = binding.length and self._moved(binding.length)
        return Storage(name, source, binding.writable, element, length, condition)

    def _flag(self, binding: Storage | Uniform, is_bound: Sequence[bool]) -> Expr:
        if isinstance(binding, Storage) and binding.source.type.kind is Kind.PORT:
            present = Attribute(binding.source, "present", type=types.BOOL)
            if self._guards_make_it(present, [TRUE if bound else FALSE for bound in is_bound]):
                return present
        flags = [TRUE if bound else None for bound in is_bound]
        return self._parameter(f"binds_{snake_case(binding.name)}", flags, FALSE)
