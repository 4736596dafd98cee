"""Resolves an expression. Manifests and templates differ only in how they look names up."""

import difflib
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import AbstractContextManager, ExitStack, nullcontext

from ..runtime.language import helpers
from ..runtime.language.wording import suggestion
from ..syntax import types
from ..syntax.nodes import (
    Apply,
    Attribute,
    Binary,
    Call,
    Clause,
    Comprehension,
    Conditional,
    Const,
    Expr,
    Invalid,
    ListOf,
    MapOf,
    Member,
    Name,
    Target,
    Unary,
)
from ..syntax.types import Kind
from . import arithmetic, iteration, logic
from .constants import TRUE, UNDEFINED, is_literally, list_of, literal
from .declarations import Signature
from .functions import FILTERS, HELPERS, METHODS, TESTS, BadCall, Function

Path = tuple[str, ...]
"""A name with constant members, such as `device.limits.maxBufferSize`."""

NAMESPACES = (
    *("shapes", "ranks", "present", "tensorDtypes", "dtypes", "logicalDtypes", "hostValues"),
    *("attrs", "args", "tunables", "repeat", "derive"),
)
_TYPO_SIMILARITY = 0.75
DEVICE_NAMESPACES = (("device", "limits"), ("device", "adapterInfo"))


def is_namespace(path: Path) -> bool:
    return path in DEVICE_NAMESPACES or (len(path) == 1 and path[0] in NAMESPACES)


def is_near_miss(name: str, choices: list[str]) -> bool:
    return bool(difflib.get_close_matches(name, choices, cutoff=_TYPO_SIMILARITY))


def no_such_member(path: Path, choices: list[str]) -> str:
    return f"{'.'.join(path[:-1])} has no {path[-1]!r}{suggestion(path[-1], choices)}"


class Resolver(ABC):
    functions: Mapping[str, Function] = HELPERS
    imported: Mapping[str, Signature] = {}
    """The macros and records of libraries."""
    lenient_text = False
    targets: Mapping[str, Expr] = {}
    """The variables of the comprehensions around the expression in hand."""

    @abstractmethod
    def report(self, node: Expr, message: str) -> Expr:
        """Notes a problem, and gives what stands in for `node`."""

    @abstractmethod
    def look_up(self, path: Path, node: Expr) -> Expr:
        """The value of a bare name, a namespace, or a namespace's member."""

    def path_of(self, node: Expr) -> Path | None:
        """None unless `node` is something that `look_up` takes."""
        match node:
            case Name(name) if name not in self.targets:
                return (name,)
            case Member(owner, Const(str(key))):
                path = self.path_of(owner)
                if path and (is_namespace(path) or path == ("device",)):
                    return (*path, key)
        return None

    def unreached(self, node: Expr) -> Expr:
        """Stands for a branch that a constant rules out."""
        return UNDEFINED

    def possibly_undefined(self, node: Expr) -> Expr:
        """Resolves the subject of `is defined`."""
        return self.resolve(node)

    def operand(self, node: Expr) -> Expr:
        """Resolves something that fails if it is undefined."""
        return self.resolve(node)

    def clause(self, value: Expr) -> Expr:
        """Something whose truth is tested: a constant, if that is already known."""
        return value

    def assuming(self, condition: Expr, truth: bool) -> AbstractContextManager[None]:
        """For what is evaluated only where `condition` has that truth."""
        return nullcontext()

    def arithmetic(self, op: str, left: Expr, right: Expr) -> Expr:
        return arithmetic.arithmetic(op, left, right)

    def condition(self, node: Expr) -> Expr:
        return logic.as_condition(self.clause(self.resolve(node)))

    def resolve(self, node: Expr) -> Expr:
        if path := self.path_of(node):
            value = self.look_up(path, node)
            if value.type.kind is Kind.DEVICE:
                return self.report(node, "read one of the device's members, not the whole")
            return value
        match node:
            case Const(value):
                return literal(value)
            case Name(name):
                return self.targets[name]
            case Comprehension():
                return self._comprehension(node)
            case ListOf(items):
                return list_of(*map(self.resolve, items))
            case MapOf(keys, members):
                return MapOf(keys, tuple(map(self.resolve, members)), type=types.MAP)
            case Member(owner, key):
                return self._member(node, self.resolve(owner), self.resolve(key))
            case Unary("not", operand):
                return logic.negation(self.clause(self.resolve(operand)))
            case Unary(op, operand):
                return arithmetic.sign(op, self.operand(operand))
            case Binary():
                return self._binary(node)
            case Conditional(test, then, otherwise):
                condition = self.condition(test)
                branches = (
                    self._branch(then, condition, True),
                    self._branch(otherwise, condition, False),
                )
                return logic.conditional(condition, *branches)
            case Call():
                return self.call(node)
        assert isinstance(node, Invalid), node
        return node

    def _comprehension(self, node: Comprehension) -> Expr:
        outer, clauses = self.targets, []
        with ExitStack() as assumptions:
            for clause in node.clauses:
                items, kinds = self.iterated(clause.items, len(clause.targets))
                for name, kind in zip(clause.targets, kinds, strict=True):
                    if name in self.targets:
                        self.report(clause, f"{name} is already a variable of this comprehension")
                    self.targets = {**self.targets, name: Target(name, type=kind)}
                test = self.condition(clause.test)
                assumptions.enter_context(self.assuming(test, True))
                clauses.append(Clause(clause.targets, iteration.lazily(items), test))
            entry = self.resolve(node.entry)
        self.targets = outer
        return Comprehension(entry, tuple(clauses), type=types.list_of(entry.type))

    def iterated(self, node: Expr, count: int) -> tuple[Expr, list[types.Type]]:
        """What a `for` with `count` variables visits, and the type of each."""
        match node:
            case Call("function", name, lists, []) if name in iteration.PAIRING - {*self.imported}:
                try:
                    return iteration.paired(name, [*map(self.operand, lists)], count)
                except BadCall as error:
                    return self.report(node, f"{name} {error}"), [types.ANY] * count
        return iteration.plain(self.resolve(node), count)

    def _branch(self, node: Expr, condition: Expr, truth: bool) -> Expr:
        if logic.known_truth(condition) is (not truth):
            return self.unreached(node)
        with self.assuming(condition, truth):
            return self.clause(self.resolve(node))

    def _member(self, node: Expr, owner: Expr, key: Expr) -> Expr:
        if (record := owner.type.record) is None:
            return arithmetic.member(owner, key)
        if owner.type.missing:
            return self.report(node, f"this {record.name} may be undefined")
        if not isinstance(key, Const) or key.value not in record.members:
            name = key.value if isinstance(key, Const) else "..."
            return self.report(node, no_such_member((record.name, str(name)), list(record.members)))
        name, member_type = record.members[key.value]
        return Attribute(owner, name, type=member_type)

    def _binary(self, node: Binary) -> Expr:
        op = node.op
        if op in ("and", "or"):
            left = self.clause(self.resolve(node.left))
            return logic.logical(op, left, self._branch(node.right, left, op == "and"))
        if op in ("==", "!=", "in", "not in"):
            left, right = self.resolve(node.left), self.resolve(node.right)
            path = self.path_of(node.left)
            # Lists compare by identity, and only one name is sure to give the same list twice.
            is_one_list = left.type.kind is Kind.LIST and path and path == self.path_of(node.right)
            if is_one_list and op in ("==", "!="):
                return literal(op == "==")
            return logic.comparison(op, left, right)
        left, right = self.operand(node.left), self.operand(node.right)
        if op == "~":
            return arithmetic.text_of(
                *(arithmetic.as_text(x, self.lenient_text) for x in (left, right))
            )
        if op in ("<", "<=", ">", ">="):
            return logic.comparison(op, left, right)
        return self.arithmetic(op, left, right)

    def call(self, node: Call) -> Expr:
        match node:
            case Call("slice", _, parts):
                return arithmetic.sliced(*map(self.resolve, parts))
            case Call("test", "defined" | "undefined" as name, [subject]):
                is_device = self.path_of(subject) == ("device",)
                defined = TRUE if is_device else logic.is_defined(self.possibly_undefined(subject))
                return defined if name == "defined" else logic.negation(defined)
            case Call("function", "has", [owner, Const(str(key))], []) if is_namespace(
                self.path_of(owner) or ()
            ):
                member = Member(owner, Const(key), at=node.at)
                return logic.is_defined(self.possibly_undefined(member))
            case Call("function", name, arguments, keywords) if name in self.imported:
                return self.call_imported(node, [*map(self.resolve, arguments)], keywords)
            case Call("function", name) if name in iteration.PAIRING:
                return self.report(node, f"{name} stands only after the `in` of a `for`")
            case Call("filter", "safe", [subject]):
                return self.resolve(subject)
            case Call("filter", "default" | "d", [subject, *others]):
                return self._default(node, self.possibly_undefined(subject), others)
            case Call("method", "has", [owner, name], []):
                features = self.resolve(owner)
                if features.type.kind is not Kind.FEATURES:
                    return self.report(node, "only a set of features has the method 'has'")
                return logic.comparison("in", self.resolve(name), features)
            case Call("method", "hasSubgroupMatrix", [Name("device"), patterns]):
                device = self.look_up(("device",), node)
                arguments = (device, self.resolve(patterns))
                return Apply(helpers.has_subgroup_matrix, arguments, type=types.BOOL)
        tables = {"function": self.functions, "filter": FILTERS, "test": TESTS, "method": METHODS}
        known = tables[node.form]
        resolved = [self._argument(node, position) for position in range(len(node.arguments))]
        if node.name not in known:
            names = (
                [*known, "defined", "undefined"] if node.form == "test" else self.callables(node)
            )
            hint = suggestion(node.name, [*names, *known, *self.imported])
            return self.report(node, f"unknown {node.form} {node.name!r}{hint}")
        if known[node.name].takes_device:
            resolved.insert(0, self.look_up(("device",), node))
        return self._apply(node, known[node.name], resolved)

    def call_imported(self, node: Call, arguments: list[Expr], keywords: tuple[str, ...]) -> Expr:
        try:
            return self.imported[node.name].call(arguments, keywords)
        except BadCall as error:
            return self.report(node, f"{node.name} {error}")

    def callables(self, node: Call) -> list[str]:
        """More names that `node` could have meant."""
        return []

    def _argument(self, node: Call, position: int) -> Expr:
        takes_shape = node.form == "function" and node.name in _SHAPE_FIRST and position == 0
        return (self.operand if takes_shape else self.resolve)(node.arguments[position])

    def _default(self, node: Call, subject: Expr, others: list[Expr]) -> Expr:
        if len(others) == 1 and not node.keywords:
            defined = logic.is_defined(subject)
            if is_literally(defined, False):
                return self.resolve(others[0])
            if is_literally(defined, True):
                self.unreached(others[0])
                return subject
        return self._apply(node, FILTERS["default"], [subject, *map(self.resolve, others)])

    def _apply(self, node: Call, function: Function, arguments: list[Expr]) -> Expr:
        if node.keywords and node.form == "function":
            return self.report(node, f"{node.name} takes no keyword")
        try:
            return function.call(arguments, node.keywords)
        except BadCall as error:
            return self.report(node, f"{node.name} {error}")


_SHAPE_FIRST = ("numel", "dim", "rows", "outer", "inner", "prefix", "suffix", "sameShape")
