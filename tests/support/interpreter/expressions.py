"""Evaluates expressions as the JavaScript loader does."""

import operator

from . import values
from .helpers import helpers
from .syntax import free_names, parse
from .values import UNDEFINED, EvaluationError, is_number, is_whole, to_text, truthy

_GLOBALS = {**helpers(), "DISPATCH_FOLD_WIDTH": 65535}
_ON_NUMBERS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": values.divide,
    "//": lambda a, b: values.floor(values.divide(a, b)),
    "%": values.remainder,
    "**": values.power,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_TESTS = {
    "defined": lambda x: x is not UNDEFINED,
    "undefined": lambda x: x is UNDEFINED,
    "none": lambda x: x is None,
    "true": lambda x: x is True,
    "false": lambda x: x is False,
    "boolean": lambda x: isinstance(x, bool),
    "number": is_number,
    "string": lambda x: isinstance(x, str),
    "mapping": lambda x: isinstance(x, dict),
    "odd": lambda x: x % 2 != 0,
    "even": lambda x: x % 2 == 0,
}
_FILTERS = {
    "length": len,
    "list": list,
    "reverse": lambda items: list(reversed(items)),
    "sort": sorted,
    "min": min,
    "max": max,
    "sum": sum,
    "first": lambda items: next(iter(items), UNDEFINED),
    "last": lambda items: next(reversed(items), UNDEFINED),
    "join": lambda items, separator="": separator.join(map(to_text, items)),
    "abs": abs,
    "int": lambda x: values.floor(values.to_number(x)),
    "float": values.to_number,
    "string": to_text,
    "lower": str.lower,
    "upper": str.upper,
    "default": lambda x, default="": default if x is UNDEFINED else x,
}


def evaluate(text, scope=None):
    """The value of an expression. Anything but a string is its own value."""
    if not isinstance(text, str):
        return values.plain(text)
    scope = _GLOBALS | (scope or {})
    tree = parse(text)
    for name, required in free_names(tree):
        if required and name not in scope:
            raise EvaluationError(f"unknown name {name!r} in {text!r}")
    return values.plain(_value(tree, scope))


def evaluate_all(value, scope):
    """`value` with every string inside it evaluated."""
    if isinstance(value, list):
        return [evaluate_all(item, scope) for item in value]
    if isinstance(value, dict):
        return {key: evaluate_all(item, scope) for key, item in value.items()}
    return evaluate(value, scope)


def _value(tree, scope):
    def of(child):
        return _value(child, scope)

    match tree:
        case ("literal", value):
            return value
        case ("name", name):
            return _read(scope.get(name, UNDEFINED))
        case ("list", items):
            return [of(item) for item in items]
        case ("comprehension", entry, clauses):
            return [_value(entry, inner) for inner in _iterations(clauses, scope)]
        case ("map", pairs):
            return {to_text(of(key)): of(item) for key, item in pairs}
        case ("if", test, then, otherwise):
            return of(then if truthy(of(test)) else otherwise)
        case ("not", operand):
            value = of(operand)
            return not (isinstance(value, list | tuple | dict) or truthy(value))
        case ("binary", "and" | "or" as connective, left, right):
            value = of(left)
            return of(right) if truthy(value) == (connective == "and") else value
        case ("binary", symbol, left, right):
            return _binary(symbol, of(left), of(right))
        case ("member", owner, key):
            return _read(_member(of(owner), of(key)))
        case ("slice", owner, bounds):
            return _slice(of(owner), [of(bound) for bound in bounds])
        case ("call", function, arguments):
            named = {item[1]: of(item[2]) for item in arguments if item[0] == "keyword"}
            positional = [of(item) for item in arguments if item[0] != "keyword"]
            return _call(of(function), positional, named)
        case ("filter", name, arguments):
            return _call(_FILTERS.get(name), [of(argument) for argument in arguments])
        case ("test", operand, name):
            return _call(_TESTS.get(name), [of(operand)])


def _iterations(clauses, scope):
    if not clauses:
        yield scope
        return
    (names, items, test), *inner = clauses
    for item in _call(list, [_value(items, scope)]):
        bound = scope | dict(zip(names, item if len(names) > 1 else [item], strict=True))
        if truthy(_value(test, bound)):
            yield from _iterations(inner, bound)


def _read(value):
    if isinstance(value, values.Failed):
        raise value.error
    return value


def _call(function, arguments, named=None):
    try:
        return function(*arguments, **named or {})
    except (TypeError, ValueError) as error:
        raise EvaluationError(str(error)) from error


def _binary(symbol, a, b):
    if symbol in ("==", "!="):
        return values.loosely_equal(a, b) == (symbol == "==")
    if symbol in ("in", "not in"):
        return _contains(b, a) == (symbol == "in")
    if symbol == "~" or (symbol == "+" and (isinstance(a, str) or isinstance(b, str))):
        return to_text(a) + to_text(b)
    if symbol == "+" and isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return [*a, *b]
    if is_number(a) and is_number(b):
        return _ON_NUMBERS[symbol](float(a), float(b))
    raise EvaluationError(f"cannot compute {a!r} {symbol} {b!r}")


def _contains(container, item):
    if container is UNDEFINED:
        return False
    if isinstance(container, list | tuple):
        return any(values.strictly_equal(item, entry) for entry in container)
    if isinstance(container, str | dict) and isinstance(item, str):
        return item in container
    raise EvaluationError(f"cannot look for {item!r} in {container!r}")


def _member(owner, key):
    if isinstance(owner, str) and key in ("replace", "split"):
        return getattr(owner, key)
    if isinstance(owner, dict) and isinstance(key, str):
        return owner.get(key, UNDEFINED)
    if isinstance(owner, list | tuple | str) and is_whole(key) and -len(owner) <= key < len(owner):
        return owner[int(key)]
    return UNDEFINED


def _slice(owner, bounds):
    whole = all(bound is UNDEFINED or is_whole(bound) for bound in bounds)
    if not isinstance(owner, list | tuple | str) or not whole:
        raise EvaluationError(f"cannot slice {owner!r} by {bounds}")
    window = slice(*(None if bound is UNDEFINED else int(bound) for bound in bounds))
    return _call(operator.getitem, [owner, window])
