"""Reads a shader's workgroup size and workgroup memory, to hold them against a device's limits.

What is not a constant integer expression, or not a scalar, vector or array, counts as the least it
could be. So a limit that is reported as broken is broken.
"""

import ast
import math
import operator
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ..runtime.device_info import Limits
from ..runtime.plan_checks import element_bytes

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_CONSTANT = re.compile(r"\b(?:const|override)\s+(\w+)\s*(?::\s*\w+\s*)?=([^;]+);")
_WORKGROUP_SIZE = re.compile(r"@workgroup_size\s*(\([^@{]*?\))\s*(?:@|fn\b)")
_WORKGROUP_VARIABLE = re.compile(r"\bvar\s*<\s*workgroup\s*>\s*(\w+)\s*:([^;]+);")
_ARRAY = re.compile(r"array\s*<(.+),((?:[^,<>()]|\([^<>]*\))+)>", re.DOTALL)
_FUNCTIONS: dict[Any, Callable[..., int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.floordiv,
    ast.Mod: operator.mod,
    "min": min,
    "max": max,
    "u32": int,
    "i32": int,
}


def broken_limits(wgsl: str, limits: Limits) -> Iterator[str]:
    code = _COMMENT.sub(" ", wgsl)
    constants = dict(_CONSTANT.findall(code))
    for size in _WORKGROUP_SIZE.findall(code):
        sizes = _integers(size, constants)
        allowed = [getattr(limits, f"max_compute_workgroup_size_{axis}") for axis in "xyz"]
        for axis, threads, limit in zip("xyz", sizes, allowed, strict=False):
            if threads > limit:
                yield f"its workgroup has {threads} threads along {axis}, past the limit of {limit}"
        if (threads := math.prod(sizes)) > (limit := limits.max_compute_invocations_per_workgroup):
            yield f"its workgroup has {threads} threads, past the limit of {limit}"
    memory = sum(
        -(-_bytes(kind.strip(), constants) // 16) * 16
        for name, kind in _WORKGROUP_VARIABLE.findall(code)
        if len(re.findall(rf"\b{name}\b", code)) > 1
    )
    if memory > (limit := limits.max_compute_workgroup_storage_size):
        yield f"it takes {memory} bytes of workgroup memory, past the limit of {limit}"


def _bytes(kind: str, constants: Mapping[str, str]) -> int:
    if array := _ARRAY.fullmatch(kind):
        return _bytes(array[1].strip(), constants) * math.prod(_integers(array[2], constants))
    return element_bytes(kind)


def _integers(text: str, constants: Mapping[str, str]) -> list[int]:
    """The values of a list of expressions; none if any is not understood."""

    def parsed(expression: str) -> ast.expr:
        return ast.parse("(" + re.sub(r"\b(\d+)[ui]\b", r"\1", expression) + ")", mode="eval").body

    def value(node: ast.expr) -> int:
        match node:
            case ast.Constant(int(number)):
                return number
            case ast.Name(name):
                return value(parsed(constants[name]))
            case ast.BinOp(left, op, right):
                return _FUNCTIONS[type(op)](value(left), value(right))
            case ast.Call(ast.Name(name), arguments):
                return _FUNCTIONS[name](*map(value, arguments))
        raise LookupError

    try:
        tree = parsed(text)
        return [value(item) for item in (tree.elts if isinstance(tree, ast.Tuple) else [tree])]
    except (ArithmeticError, LookupError, RecursionError, SyntaxError, TypeError):
        return []
