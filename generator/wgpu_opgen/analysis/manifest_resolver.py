"""Resolves a manifest's expressions, in which a name that is not declared is a mistake."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from .. import model
from ..problems import Place, Problem
from ..runtime.language import helpers
from ..runtime.language.filters import is_true
from ..runtime.language.values import plain
from ..runtime.language.wording import suggestion
from ..runtime.planning.plan import FOLD_WIDTH
from ..syntax import types
from ..syntax.nodes import (
    Apply,
    Attribute,
    Call,
    Const,
    Expr,
    Invalid,
    Member,
    Ref,
    Source,
    Symbol,
    map_children,
)
from ..syntax.types import Kind, Type
from . import logic
from .constants import TRUE, UNDEFINED, apply, is_literally, literal
from .declarations import FAULTY_TYPE, Signature, conformed, declared_type
from .functions import BadCall
from .resolved import Derive
from .resolver import NAMESPACES, Path, Resolver, is_near_miss, no_such_member
from .scope import RESERVED_NAMES, Scope, ref, undeclared


class ManifestResolver(Resolver):
    def __init__(
        self, scope: Scope, imported: Mapping[str, Signature], place: Place, problems: list[Problem]
    ) -> None:
        self.scope = scope
        self.imported = imported
        self.place = place
        self._problems = problems
        self._source = Source(Invalid(), "", place)
        self._upcoming: set[str] = set()
        self._unreached = False
        self._undefined_is_fine: Expr | None = None
        self._must_be_defined: Expr | None = None

    def nested(self, place: Place) -> "ManifestResolver":
        return ManifestResolver(self.scope.nested(), self.imported, place, self._problems)

    def under(self, when: Iterable[Expr], place: Place) -> "tuple[ManifestResolver, Expr | None]":
        """A resolver for what exists only under `when`, and that condition unless it must hold."""
        inside = self.nested(place)
        condition = TRUE
        for guard in inside.guards(when):
            exact = guard if guard.type.kind is Kind.BOOL else apply(is_true, types.BOOL, guard)
            condition = logic.logical("and", condition, self.clause(exact))
        return inside, None if is_literally(condition, True) else condition

    def expression(self, node: Expr) -> Expr:
        """Resolves `node`, using the manifest's names for its parts."""
        return self.scope.named.shorten(self.operand(node))

    def guards(self, nodes: Iterable[Expr]) -> list[Expr]:
        """Leaves out those that are known to hold. From then on, the others are."""
        kept = []
        for node in nodes:
            guard = self.expression(node)
            if guard.type.kind not in (Kind.BOOL, Kind.ANY, Kind.NOTHING):
                with self._within(node):
                    found = guard.type.kind.name.lower()
                    self.report(Invalid(), f"a guard must be true or false, but this is a {found}")
            if not is_literally(self.clause(guard), True):
                self.scope.facts = self.scope.facts.given(guard, True)
                kept.append(guard)
        return kept

    def clause(self, value: Expr) -> Expr:
        truth = self.scope.facts.truth_of(value)
        return value if truth is None else literal(truth)

    @contextmanager
    def assuming(self, condition: Expr, truth: bool) -> Iterator[None]:
        before = self.scope.facts
        self.scope.facts = before.given(condition, truth)
        yield
        self.scope.facts = before

    def arithmetic(self, op: str, left: Expr, right: Expr) -> Expr:
        is_exact = op == "/" and (is_literally(right, 1) or self.scope.facts.divides(right, left))
        return super().arithmetic("//" if is_exact and left.type.whole else op, left, right)

    def call_imported(self, node: Call, arguments: list[Expr], keywords: tuple[str, ...]) -> Expr:
        """A whole number of a manifest prints without `.0`, in a library too."""

        def as_derived(value: Expr) -> Expr:
            is_fraction = value.type.kind is Kind.NUMBER and not value.type.whole
            return apply(plain, value.type, value) if is_fraction else value

        call = super().call_imported(node, arguments, keywords)
        return map_children(call, as_derived)

    def typed(self, node: Expr, declared: Type | None, place: Place, name: str) -> Expr:
        """Resolves the value of `name`, and holds it to its type if it has one."""
        value = self.resolve(node)
        try:
            return conformed(value, declared) if declared else value
        except BadCall as error:
            self._problems.append(Problem(place, f"{name} {error}"))
            return Invalid()

    def type_of(self, written: Expr, place: Place) -> Type:
        try:
            return declared_type(written, self.imported)
        except BadCall as error:
            self._problems.append(Problem(place, str(error)))
            return FAULTY_TYPE

    def part_call(self, signature: Signature, given: Mapping[str, Expr]) -> Expr:
        """A parameter that is not given takes the value of its name here, or else its default."""
        names = self.scope.bare_names()
        known = names | {name: self.expression(value) for name, value in given.items()}
        arguments = {name: known[name] for name in (*signature.parameters, *given) if name in known}
        try:
            return signature.call([*arguments.values()], [*arguments])
        except BadCall as error:
            self._problems.append(Problem(self.place, f"{signature.symbol.source_name} {error}"))
            return Invalid()

    def derives(self, sources: Sequence[model.Derive]) -> list[Derive]:
        """Defines locals. One that only renames another needs no statement."""
        resolved = []
        for source in self.upcoming(sources):
            value, declared = self.value_of(source)
            if isinstance(shortened := self.scope.named.shorten(value), Ref) and not declared:
                self.scope.define("derive", source.name, shortened)
            else:
                resolved.append(
                    Derive(self.define(source.name, value, declared), shortened, source.description)
                )
        return resolved

    def upcoming(self, sources: Sequence[model.Derive]) -> Iterator[model.Derive]:
        """Those that may have their names. Meanwhile, reading a later one is named as such."""
        self._upcoming = {source.name for source in sources}
        for source in sources:
            if source.name in RESERVED_NAMES or source.name in self.scope.namespaces["dtypes",]:
                self._problems.append(
                    Problem(source.place, f"the name {source.name!r} is reserved")
                )
            else:
                yield source
        self._upcoming = set()

    def value_of(
        self, source: model.Derive, needed: Type | None = None
    ) -> tuple[Expr, Type | None]:
        """With the type that it declares, or is `needed` to have."""
        declared = needed or (self.type_of(source.type, source.place) if source.type else None)
        return self.typed(source.value, declared, source.place, source.name), declared

    def define(self, name: str, value: Expr, declared: Type | None) -> Symbol:
        symbol = Symbol(name, declared or value.type, value=value)
        self.scope.define("derive", name, ref(symbol))
        self.scope.named.add(symbol)
        return symbol

    def resolve(self, node: Expr) -> Expr:
        if isinstance(node, Source):
            with self._within(node):
                demanded = self._must_be_defined is node
                return self.operand(node.tree) if demanded else self.resolve(node.tree)
        match super().resolve(node):
            case Const(float(number)):
                return literal(plain(number))
            case Apply(helpers.numel, [Attribute(port, "shape") as shape]) if (
                not shape.type.missing
            ):
                return Attribute(port, "numel", type=types.SIZE)
            case Apply(helpers.min, [Attribute(_, name) as limit, width]) if (
                name == "max_compute_workgroups_per_dimension" and is_literally(width, FOLD_WIDTH)
            ):
                # `Limits` has capped it already.
                return limit
            case resolved:
                return resolved

    def report(self, node: Expr, message: str) -> Expr:
        self._problems.append(self._problem(node, message))
        return Invalid()

    def _problem(self, node: Expr, message: str) -> Problem:
        column = node.key.at if isinstance(node, Member) else node.at
        return Problem(self._source.place, message, self._source.text, column)

    def look_up(self, path: Path, node: Expr) -> Expr:
        if found := self.scope.find(path):
            return self.scope.facts.narrowed(found)
        self.scope.undefined_reads.setdefault(path, self._problem(node, undeclared(path)))
        if node is self._undefined_is_fine:
            return UNDEFINED
        name, choices = path[-1], list(self.scope.choices(path))
        if len(path) == 1 and name in self._upcoming:
            return self.report(node, f"{name} is not derived yet: a derive sees only earlier ones")
        if len(path) == 1:
            return self.report(
                node, f"unknown name {name!r}{suggestion(name, [*choices, *NAMESPACES])}"
            )
        # The format makes a missing member undefined. That is kept unless it can only be a slip.
        if not self._unreached and (is_near_miss(name, choices) or node is self._must_be_defined):
            return self.report(node, no_such_member(path, choices))
        return UNDEFINED

    def unreached(self, node: Expr) -> Expr:
        """An unknown name is an error even there."""
        before, self._unreached = self._unreached, True
        self.resolve(node)
        self._unreached = before
        return UNDEFINED

    def possibly_undefined(self, node: Expr) -> Expr:
        self._undefined_is_fine = node
        return self.resolve(node)

    def operand(self, node: Expr) -> Expr:
        self._must_be_defined = node
        return self.resolve(node)

    @contextmanager
    def _within(self, node: Expr) -> Iterator[None]:
        before = self._source
        self._source = node if isinstance(node, Source) else before
        yield
        self._source = before
