"""Resolves a manifest's expressions, in which a name that is not declared is a mistake."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from .. import model
from ..problems import Place, Problem
from ..runtime.language import helpers
from ..runtime.language.filters import is_true
from ..runtime.language.values import plain
from ..runtime.language.wording import suggestion
from ..runtime.planning.plan import FOLD_WIDTH
from ..syntax import types
from ..syntax.nodes import Apply, Attribute, Const, Expr, Invalid, Member, Ref, Source, Symbol
from ..syntax.types import Kind
from . import logic
from .constants import TRUE, UNDEFINED, apply, is_literally, literal
from .resolved import Derive
from .resolver import NAMESPACES, Path, Resolver, is_near_miss, no_such_member
from .scope import RESERVED_NAMES, Scope, ref


class ManifestResolver(Resolver):
    def __init__(self, scope: Scope, place: Place, problems: list[Problem]) -> None:
        self.scope = scope
        self.place = place
        self._problems = problems
        self._source = Source(Invalid(), "", place)
        self._upcoming: set[str] = set()
        self._unreached = False
        self._undefined_is_fine: Expr | None = None
        self._must_be_defined: Expr | None = None

    def nested(self, place: Place) -> "ManifestResolver":
        return ManifestResolver(self.scope.nested(), place, self._problems)

    def expression(self, node: Expr) -> Expr:
        """Resolves `node`, using the manifest's names for its parts."""
        return self.scope.named.shorten(self.operand(node))

    def guards(self, nodes: Iterable[Expr], known: Iterable[Expr] = ()) -> list[Expr]:
        """Leaves out those that always hold, or that repeat an earlier or `known` one."""
        number = self.scope.named.numbering.of
        seen = {number(guard) for guard in known}
        kept = []
        for node in nodes:
            guard = self.expression(node)
            if guard.type.kind not in (Kind.BOOL, Kind.ANY, Kind.NOTHING):
                with self._within(node):
                    found = guard.type.kind.name.lower()
                    self.report(Invalid(), f"a guard must be true or false, but this is a {found}")
            if not is_literally(guard, True) and number(guard) not in seen:
                seen.add(number(guard))
                kept.append(guard)
        return kept

    def all_of(self, nodes: Iterable[Expr]) -> Expr | None:
        """The condition of a binding or pass, or None if it always holds."""
        condition = TRUE
        for guard in self.guards(nodes):
            exact = guard if guard.type.kind is Kind.BOOL else apply(is_true, types.BOOL, guard)
            condition = logic.logical("and", condition, exact)
        return None if is_literally(condition, True) else condition

    def derives(self, sources: Sequence[model.Derive], is_member: bool = False) -> list[Derive]:
        self._upcoming = {source.name for source in sources}
        resolved = [derive for source in sources if (derive := self._derive(source, is_member))]
        self._upcoming = set()
        return resolved

    def _derive(self, derive: model.Derive, is_member: bool) -> Derive | None:
        """Defines the name. A local one that only renames another needs no statement."""
        if derive.name in RESERVED_NAMES or derive.name in self.scope.namespaces["dtypes",]:
            self._problems.append(Problem(derive.place, f"the name {derive.name!r} is reserved"))
            return None
        value = self.resolve(derive.value)
        shortened = value if is_member else self.scope.named.shorten(value)
        if isinstance(shortened, Ref) and (
            not is_member or shortened.symbol.source_name == derive.name
        ):
            self.scope.define("derive", derive.name, shortened)
            return None
        symbol = Symbol(derive.name, value.type, is_member, value)
        self.scope.define("derive", derive.name, ref(symbol))
        self.scope.named.add(symbol)
        return Derive(symbol, shortened, derive.description)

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
        column = node.key.at if isinstance(node, Member) else node.at
        self._problems.append(Problem(self._source.place, message, self._source.text, column))
        return Invalid()

    def look_up(self, path: Path, node: Expr) -> Expr:
        if found := self.scope.find(path):
            return found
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
