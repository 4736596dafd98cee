"""Reads generated code back, to find the parts of a guard and their values for one call."""

import ast
import builtins
import copy
import inspect
import linecache
import operator
import sys
from collections.abc import Callable, Iterator
from functools import lru_cache
from types import CodeType
from typing import Any

from ..language.values import EvaluationError
from .buffers import Port, Ports
from .call import BaseCall, Derived

_CALL_NAMES = ("c", "self")
OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.USub: operator.neg,
    ast.Not: operator.not_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
    ast.In: lambda item, container: item in container,
    ast.NotIn: lambda item, container: item not in container,
}


@lru_cache(maxsize=64)
def _functions(path: str, source: str) -> dict[int, ast.FunctionDef]:
    """A module's functions by their first line, decorators included."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef):
            node.body = _with_one_return(node.body)
    nodes = list(ast.walk(tree))
    for node in nodes:
        vars(node)["path"] = path
        if isinstance(node, ast.GeneratorExp):
            variables = [name for clause in node.generators for name in _variables(clause)]
            for part in ast.walk(node):
                if isinstance(part, ast.Name) and part.id in variables:
                    vars(part)["is_variable"] = True
    functions = (node for node in nodes if isinstance(node, ast.FunctionDef))
    return {min([f.lineno, *(d.lineno for d in f.decorator_list)]): f for f in functions}


def _with_one_return(body: list[ast.stmt]) -> list[ast.stmt]:
    """Makes a choice between returns the expression that it was in the manifest."""
    match body:
        case [
            *earlier,
            ast.If(test, [*_, ast.Return()] as branch) as choice,
            ast.Return(ast.expr() as otherwise),
        ]:
            (chosen,) = _with_one_return(branch)
            assert isinstance(chosen, ast.Return) and chosen.value
            value = ast.copy_location(ast.IfExp(test, chosen.value, otherwise), choice)
            return _with_one_return([*earlier, ast.copy_location(ast.Return(value), choice)])
    return body


def _variables(clause: ast.comprehension) -> list[str]:
    return [part.id for part in ast.walk(clause.target) if isinstance(part, ast.Name)]


def path_of(node: ast.AST) -> str:
    return str(vars(node)["path"])


def member_name(node: ast.expr) -> str | None:
    """The `x` of `c.x`."""
    match node:
        case ast.Attribute(ast.Name(owner), name) if owner in _CALL_NAMES:
            return name
    return None


class SourceView:
    """The modules of `call`'s op and strategies. One without its source has no statements."""

    def __init__(self, call: BaseCall) -> None:
        self.call = call
        self.locals: dict[str, ast.expr] = {}
        """What the function in hand has assigned before its guards."""
        modules = (sys.modules[owner.__module__] for owner in type(call).__mro__[:-2])
        self._modules = {str(module.__file__): module for module in modules}

    def statements(self, code: CodeType) -> list[ast.stmt]:
        path = code.co_filename
        lines = linecache.getlines(path, vars(self._modules[path])) if path in self._modules else []
        node = _functions(path, "".join(lines)).get(code.co_firstlineno)
        return node.body if node else []

    def returned(self, code: CodeType) -> ast.expr | None:
        last = self.statements(code)[-1:]
        return last[0].value if last and isinstance(last[0], ast.Return) else None

    def definition(self, node: ast.expr) -> ast.expr | None:
        """The expression behind `node`, if that is a named value."""
        if isinstance(node, ast.Name):
            return self.locals.get(node.id)
        member = inspect.getattr_static(type(self.call), member_name(node) or "", None)
        return self.returned(member.function.__code__) if type(member) is Derived else None

    def own_name(self, node: ast.expr) -> str | None:
        """The `x` of `c.x`, or the op's name for it if that is a strategy's name for a port."""
        name = member_name(node)
        member = inspect.getattr_static(type(self.call), name or "", None)
        is_alias = type(member) is Derived and member.function.__annotations__["return"] in (
            Port,
            Ports,
        )
        return getattr(self.call, member.name).name if is_alias else name

    def text(self, node: ast.expr) -> str:
        """The code of `node`, with `c.x` as `x`."""
        own_name = self.own_name

        class WithoutCall(ast.NodeTransformer):
            def visit_Attribute(self, attribute: ast.Attribute) -> ast.AST:
                name = own_name(attribute)
                return ast.Name(name) if name else self.generic_visit(attribute)

        return ast.unparse(WithoutCall().visit(ast.parse(ast.unparse(node))))

    def iterations(self, clauses: list[ast.comprehension]) -> Iterator["SourceView"]:
        """A view for each entry of a comprehension, which has its variables among the locals."""
        if not clauses:
            yield self
            return
        clause, *inner = clauses
        names = _variables(clause)
        for item in self.value(clause.iter):
            view = copy.copy(self)
            values = item if isinstance(clause.target, ast.Tuple) else [item]
            view.locals = self.locals | dict(zip(names, map(ast.Constant, values), strict=True))
            if all(map(view.value, clause.ifs)):
                yield from view.iterations(inner)

    def value(self, node: ast.expr) -> Any:
        """Evaluates one part of a guard again. Guards are pure, so it has the value it had."""
        value = self.value
        match node:
            case ast.Constant(constant):
                return constant
            case ast.Name(name) if name in self.locals:
                return value(self.locals[name])
            case ast.Name(name) if name in _CALL_NAMES:
                return self.call
            case ast.Name(name):
                if "is_variable" in vars(node):
                    raise EvaluationError(f"{name} has a value only within its comprehension")
                return (vars(builtins) | vars(self._modules[path_of(node)]))[name]
            case ast.GeneratorExp(entry, clauses):
                return (view.value(entry) for view in self.iterations(clauses))
            case ast.Attribute(owner, name):
                return getattr(value(owner), name)
            case ast.Subscript(owner, key):
                return value(owner)[value(key)]
            case ast.Slice(start, stop, step):
                return slice(*(bound and value(bound) for bound in (start, stop, step)))
            case ast.Call(function, arguments, keywords):
                named = {str(keyword.arg): value(keyword.value) for keyword in keywords}
                return value(function)(*map(value, arguments), **named)
            case ast.UnaryOp(op, operand):
                return OPERATORS[type(op)](value(operand))
            case ast.BinOp(left, op, right):
                return OPERATORS[type(op)](value(left), value(right))
            case ast.Compare(left, [comparison], [right]):
                return OPERATORS[type(comparison)](value(left), value(right))
            case ast.BoolOp(logic, operands):
                for result in map(value, operands):
                    if bool(result) == isinstance(logic, ast.Or):
                        break
                return result
            case ast.IfExp(test, body, otherwise):
                return value(body if value(test) else otherwise)
            case ast.Tuple(items):
                return tuple(map(value, items))
            case ast.Dict(keys, items):
                return {value(k): value(v) for k, v in zip(keys, items, strict=True) if k}
            case ast.JoinedStr(parts):
                return "".join(str(value(part)) for part in parts)
            case ast.FormattedValue(inner):
                return value(inner)
        raise NotImplementedError(f"generated guards hold no {type(node).__name__}")
