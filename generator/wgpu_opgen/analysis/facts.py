"""What is known to hold at a point, because a guard or an earlier clause has tested it."""

from dataclasses import dataclass, field, replace

from ..runtime.language import helpers
from ..syntax import types
from ..syntax.nodes import Apply, Attribute, Binary, Expr, Ref, Unary
from ..syntax.types import Kind
from . import arithmetic, logic
from .constants import is_literally, literal
from .reuse import Numbering

_FACTORS_OF_A_SHAPE = (helpers.dim, helpers.inner, helpers.outer, helpers.rows)


def _written_out(expr: Expr) -> Expr:
    while isinstance(expr, Ref) and expr.symbol.value:
        expr = expr.symbol.value
    return expr


@dataclass(frozen=True)
class Facts:
    numbering: Numbering
    _truths: dict[int, bool] = field(default_factory=dict)

    def given(self, condition: Expr, truth: bool) -> "Facts":
        facts = Facts(self.numbering, dict(self._truths))
        facts._learn(condition, truth)
        return facts

    def _learn(self, condition: Expr, truth: bool) -> None:
        condition = _written_out(condition)
        number = self.numbering.of(condition)
        if number in self._truths or not condition.type.is_always(Kind.BOOL):
            return
        self._truths[number] = truth
        match condition:
            case Binary("and" | "or" as op, left, right) if truth is (op == "and"):
                self._learn(left, truth)
                self._learn(right, truth)
            case Binary() | Unary():
                self._learn(logic.negation(condition), not truth)

    def truth_of(self, condition: Expr) -> bool | None:
        condition = _written_out(condition)
        known = self._truths.get(self.numbering.of(condition))
        if known is None and isinstance(condition, Unary) and condition.op == "not":
            inner = self.truth_of(condition.operand)
            return None if inner is None else not inner
        return known

    def narrowed(self, value: Expr) -> Expr:
        """`value`, typed as defined if it has been tested, or its port has."""
        if not (self._truths and value.type.undefined):
            return value
        tests = [logic.is_defined(value)]
        if isinstance(value, Attribute) and value.owner.type.kind in (Kind.PORT, Kind.PORTS):
            tests.append(Attribute(value.owner, "present", type=types.BOOL))
        if any(map(self.truth_of, tests)):
            return replace(value, type=replace(value.type, undefined=False))
        return value

    def divides(self, divisor: Expr, dividend: Expr) -> bool:
        """Whether the quotient of the two is whole, if it is finite."""
        if not (divisor.type.whole and dividend.type.whole):
            return False
        remainder = arithmetic.arithmetic("%", dividend, divisor)
        if self.truth_of(logic.comparison("==", remainder, literal(0))):
            return True
        match _written_out(dividend), _without_floor(divisor):
            case Attribute(port, "numel"), Apply(function, [Attribute(same, "shape"), _]):
                is_one_port = self.numbering.of(port) == self.numbering.of(same)
                return is_one_port and function in _FACTORS_OF_A_SHAPE
        return False


def _without_floor(divisor: Expr) -> Expr:
    """The `n` of `max(1, n)`, which only keeps a size of 0 from being a divisor."""
    match divisor := _written_out(divisor):
        case Apply(helpers.max, [one, size]) if is_literally(one, 1):
            return _written_out(size)
        case Apply(helpers.max, [size, one]) if is_literally(one, 1):
            return _written_out(size)
    return divisor
