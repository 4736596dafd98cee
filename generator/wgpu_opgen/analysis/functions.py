"""Calls of helpers, filters and tests.

Each is a function of the runtime. Its signature says how many arguments it takes and what they
are converted to, and gives the result's type unless a rule here knows more.
"""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from ..runtime.language import filters, helpers, rendering, values
from ..syntax import types
from ..syntax.nodes import Apply, Clause, Comprehension, Expr, ListOf, Target
from ..syntax.types import Kind, Type
from .arithmetic import as_number, demanded, is_safe_divisor, number_type
from .constants import TRUE, apply, folded

Rule = Callable[..., Type]
_SIZED = (Kind.LIST, Kind.STRING, Kind.MAP)


class BadCall(Exception):
    pass


def _numeric(*arguments: Expr) -> Type:
    """A missing argument gives NaN."""
    known = number_type(*arguments)
    return replace(known, finite=known.finite and not any(a.type.missing for a in arguments))


def _whole(*arguments: Expr) -> Type:
    return replace(_numeric(*arguments), whole=True)


def _rounded_down(value: Expr) -> Type:
    return replace(_whole(value), positive=value.type.positive and value.type.whole)


def _exponent(value: Expr) -> Type:
    return replace(_whole(value), natural=True, positive=False)


def _power_of_two(value: Expr) -> Type:
    return replace(_whole(value), natural=True, positive=True)


def _largest(*arguments: Expr) -> Type:
    natural = any(argument.type.natural for argument in arguments)
    return replace(
        _numeric(*arguments), natural=natural, positive=any(a.type.positive for a in arguments)
    )


def _quotient(dividend: Expr, divisor: Expr) -> Type:
    result = _whole(dividend, divisor)
    finite = result.finite and is_safe_divisor(divisor)
    return replace(result, finite=finite, positive=result.positive and finite)


def _product(shape: Expr, *_: Expr) -> Type:
    size = types.join(shape.type.element or types.NOTHING, types.SIZE)
    return replace(size, finite=size.whole and not size.missing, undefined=False, null=False)


def _dim(shape: Expr, axis: Expr) -> Type:
    exact = axis.type.whole and axis.type.finite and not axis.type.missing
    return replace(types.element_of(shape.type), null=True).or_undefined(not exact)


def _entry(items: Expr) -> Type:
    return types.element_of(items.type).or_undefined()


def _same_list(items: Expr, *_: Expr) -> Type:
    return types.list_of(types.element_of(items.type))


def _both_lists(left: Expr, right: Expr) -> Type:
    return types.join(_same_list(left), _same_list(right))


def _range(*bounds: Expr) -> Type:
    natural = len(bounds) == 1 or all(bound.type.natural for bound in bounds)
    return types.list_of(types.SIZE if natural else types.INT)


def _axis_value(*arguments: Expr) -> Type:
    return types.join(_entry(arguments[0]), arguments[-1].type)


def _default(value: Expr, fallback: Expr | None = None, *_: Expr) -> Type:
    return types.join(
        replace(value.type, undefined=False), fallback.type if fallback else types.STRING
    )


@dataclass(frozen=True)
class Function:
    python: Callable[..., Any]
    rule: Rule | None = None

    @property
    def takes_device(self) -> bool:
        return "device" in _signature(self.python).parameters

    def call(self, arguments: Sequence[Expr], keywords: Sequence[str] = ()) -> Expr:
        """`keywords` name the last arguments."""
        signature = _signature(self.python)
        positional = len(arguments) - len(keywords)
        if len(set(keywords)) < len(keywords):
            raise BadCall("has a keyword twice")
        try:
            named = dict(zip(keywords, arguments[positional:], strict=True))
            signature.bind(*arguments[:positional], **named)
        except TypeError as error:
            raise BadCall(f"is called wrongly: {error}") from None
        if self.python is helpers.pick:
            return _pick(*arguments)
        if self.python in (helpers.ceil, helpers.floor) and _is_whole(arguments[0].type):
            return arguments[0]
        if self.python is filters.length and arguments[0].type.kind in _SIZED:
            return apply(len, types.SIZE, demanded(arguments[0]))
        parameters = list(signature.parameters.values())
        receivers = [parameters[min(i, len(parameters) - 1)] for i in range(positional)]
        receivers += [signature.parameters[name] for name in keywords]
        converted = tuple(
            _converted(argument, _annotation(parameter.annotation))
            for argument, parameter in zip(arguments, receivers, strict=True)
        )
        if self.rule is None:
            result = _RESULTS[_annotation(signature.return_annotation)]
        elif keywords and self.python is filters.default:
            result = types.ANY
        else:
            result = self.rule(*converted)
        applied = Apply(self.python, converted, tuple(keywords), type=result)

        def evaluate(*given: Any) -> Any:
            rest = dict(zip(keywords, given[positional:], strict=True))
            return self.python(*given[:positional], **rest)

        return folded(applied, evaluate, *converted)


@dataclass(frozen=True)
class Builtin(Function):
    """Python's own, given what makes it mean the same. It takes one argument."""

    def call(self, arguments: Sequence[Expr], keywords: Sequence[str] = ()) -> Expr:
        if len(arguments) != 1 or keywords:
            raise BadCall("takes one argument")
        (argument,) = arguments
        if self.python is abs:
            number = as_number(argument)
            return apply(abs, replace(number_type(number), natural=True), number)
        if self.python is sum:
            numbers = _each(argument, Kind.NUMBER, values.number, types.FLOAT)
            entry = types.join(numbers.type.element or types.NOTHING, types.SIZE)
            return apply(
                sum,
                replace(entry, finite=entry.whole and entry.finite, undefined=False, null=False),
                numbers,
            )
        return apply(self.python, types.BOOL, _each(argument, Kind.BOOL, values.truthy, types.BOOL))

    @property
    def takes_device(self) -> bool:
        return False


def _each(items: Expr, kind: Kind, convert: Callable[[Any], object], result: Type) -> Expr:
    """`items`, converted unless they are known to be of that kind."""
    if items.type.element and items.type.element.kind in (kind, Kind.NOTHING):
        return items
    if not isinstance(items, Comprehension):
        clause = Clause(("entry",), Apply(values.to_list, (items,)), TRUE)
        items = Comprehension(Target("entry"), (clause,))
    return replace(items, entry=apply(convert, result, items.entry), type=types.list_of(result))


def _is_whole(value: Type) -> bool:
    return value.whole and not value.missing


_signature = cache(inspect.signature)


def _annotation(annotation: object) -> str:
    return inspect.formatannotation(annotation).removeprefix("collections.abc.").replace("~", "")


_RESULTS = {
    "Any": types.ANY,
    "bool": types.BOOL,
    "int": types.INT,
    "float": types.FLOAT,
    "str": types.STRING,
    "tuple[int, ...]": types.list_of(types.INT),
    "tuple[str, ...]": types.list_of(types.STRING),
    "tuple[typing.Any, ...]": types.list_of(types.ANY),
    "tuple[tuple[typing.Any, ...], ...]": types.list_of(types.list_of(types.ANY)),
}


def _converted(argument: Expr, expected: str) -> Expr:
    given = argument.type
    if expected in ("float", "Number", "float | None") and given.kind is not Kind.NUMBER:
        return apply(values.to_number, types.FLOAT, argument)
    if expected == "int" and not given.whole:
        return apply(filters.to_int, types.INT, argument)
    if expected in ("Sequence[float]", "Sequence[Number]"):
        if given.element is None or given.element.kind not in (Kind.NUMBER, Kind.NOTHING):
            return apply(values.to_numbers, types.list_of(types.FLOAT), argument)
    elif expected.startswith("Sequence") and given.kind is not Kind.LIST:
        return apply(values.to_list, types.list_of(types.ANY), argument)
    return argument


def _pick(cases: Expr, default: Expr) -> Expr:
    rows = cases.items if isinstance(cases, ListOf) else ()
    choices = [row.items[1] for row in rows if isinstance(row, ListOf) and len(row.items) == 2]
    if rows and len(choices) == len(rows):
        result = types.join(default.type, *(choice.type for choice in choices))
        return apply(helpers.pick, result, cases, default)
    listed = Apply(values.to_list, (cases,), type=types.list_of(types.ANY))
    return Apply(helpers.pick, (listed, default))


HELPERS = {
    "ceil": Function(helpers.ceil, _whole),
    "floor": Function(helpers.floor, _rounded_down),
    "pow": Function(helpers.pow),
    "min": Function(helpers.min, _numeric),
    "max": Function(helpers.max, _largest),
    "ceilDiv": Function(helpers.ceil_div, _quotient),
    "pow2ceil": Function(helpers.pow2ceil, _power_of_two),
    "log2ceil": Function(helpers.log2ceil, _exponent),
    "numel": Function(helpers.numel, _product),
    "dim": Function(helpers.dim, _dim),
    "rows": Function(helpers.rows, _product),
    "outer": Function(helpers.outer, _product),
    "inner": Function(helpers.inner, _product),
    "prefix": Function(helpers.prefix, _same_list),
    "suffix": Function(helpers.suffix, _same_list),
    "fill": Function(helpers.fill, lambda value, _: types.list_of(value.type)),
    "moveAxis": Function(helpers.move_axis, _same_list),
    "permuteShape": Function(helpers.permute_shape, _same_list),
    "reversedAxes": Function(helpers.reversed_axes),
    "broadcastShape": Function(helpers.broadcast_shape, _both_lists),
    "matmulShape": Function(helpers.matmul_shape, _both_lists),
    "broadcastable": Function(helpers.broadcastable),
    "sameShape": Function(helpers.same_shape),
    "hasAxis": Function(helpers.has_axis),
    "axisValue": Function(helpers.axis_value, _axis_value),
    "isUniqueIntList": Function(helpers.is_unique_int_list),
    "has": Function(helpers.has),
    "dtypeBytes": Function(helpers.dtype_bytes, lambda _: types.POSITIVE),
    "onnxDtypeCode": Function(helpers.onnx_dtype_code),
    "pick": Function(helpers.pick),
    "f16Ok": Function(helpers.f16_ok),
}
EXTRA_HELPERS = {
    "shapeOutline": Function(helpers.shape_outline, _same_list),
    "dtypeBits": Function(helpers.dtype_bits, lambda _: types.POSITIVE),
    "wordsOf": Function(helpers.words_of, lambda *_: types.SHAPE),
    "sizesAt": Function(helpers.sizes_at, lambda *_: types.SHAPE),
    "concatShape": Function(helpers.concat_shape, lambda *_: types.SHAPE),
    "splitShapes": Function(helpers.split_shapes, lambda *_: types.list_of(types.SHAPE)),
    "broadcastShapes": Function(helpers.broadcast_shapes, lambda _: types.SHAPE),
    "range": Function(rendering.count_up, _range),
    "indexOf": Function(helpers.index_of),
    **{function.__name__: Builtin(function) for function in (abs, all, any, sum)},
}
"""The published format lacks them, so its manifests may have derives of these names."""
HELPERS |= EXTRA_HELPERS
# A derive that calls one of these checks the request, even if nothing reads its value.
REFUSING_HELPERS = frozenset(
    {helpers.broadcast_shape, helpers.matmul_shape, helpers.move_axis, helpers.permute_shape}
    | {helpers.concat_shape, helpers.split_shapes, helpers.broadcast_shapes}
)


TEMPLATE_GLOBALS = {"raise_exception": Function(rendering.raise_exception)}
FILTERS = {
    "abs": Function(filters.absolute),
    "bool": Function(values.truthy),
    "capitalize": Function(filters.capitalize),
    "count": Function(filters.length, lambda _: types.SIZE),
    "d": Function(filters.default, _default),
    "default": Function(filters.default, _default),
    "dictsort": Function(filters.sorted_pairs),
    "first": Function(filters.first, _entry),
    "float": Function(filters.to_float),
    "indent": Function(filters.indent),
    "int": Function(filters.to_int),
    "items": Function(filters.pairs),
    "join": Function(filters.join),
    "last": Function(filters.last, _entry),
    "length": Function(filters.length, lambda _: types.SIZE),
    "list": Function(filters.each),
    "lower": Function(filters.lower),
    "map": Function(filters.map_member),
    "max": Function(filters.largest),
    "min": Function(filters.smallest),
    "replace": Function(filters.replace),
    "reverse": Function(filters.reverse, _same_list),
    "sort": Function(filters.sort, _same_list),
    "string": Function(filters.show),
    "sum": Function(filters.total),
    "tojson": Function(filters.to_json),
    "trim": Function(filters.trim),
    "unique": Function(filters.unique, _same_list),
    "upper": Function(filters.upper),
}
METHODS = {name: FILTERS[name] for name in ("capitalize", "items", "lower", "replace", "upper")} | {
    "endswith": Function(filters.ends_with),
    "get": Function(filters.get),
    "keys": Function(filters.each),
    "lstrip": Function(filters.trim_start),
    "rstrip": Function(filters.trim_end),
    "split": Function(filters.split),
    "startswith": Function(filters.starts_with),
    "strip": Function(filters.trim),
    "values": Function(filters.map_values),
}
TESTS = {
    "boolean": Function(filters.is_boolean),
    "divisibleby": Function(filters.is_divisible_by),
    "eq": Function(values.identical),
    "equalto": Function(values.identical),
    "even": Function(filters.is_even),
    "false": Function(filters.is_false),
    "integer": Function(filters.is_integer),
    "iterable": Function(filters.is_iterable),
    "mapping": Function(filters.is_mapping),
    "none": Function(filters.is_null),
    "number": Function(values.is_number),
    "odd": Function(filters.is_odd),
    "sequence": Function(filters.is_iterable),
    "string": Function(filters.is_string),
    "true": Function(filters.is_true),
}
