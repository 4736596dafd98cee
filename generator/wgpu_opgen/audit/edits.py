"""What differs between two builds of an op, in the code that the op can reach."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from .build import Build


class Edit(NamedTuple):
    module: str
    name: str
    """Of a function, class, member, constant or import."""

    @property
    def is_in_shaders(self) -> bool:
        return self.module.startswith("shaders.") or self.module.endswith("_shaders")


class _Statement(NamedTuple):
    """One at the top of a module."""

    defines: str
    mentions: frozenset[str]
    pieces: frozenset[tuple[Edit, str]]
    """Its code without comments or docstrings. Each member of a class is a piece too."""


def edits_between(old: Build, new: Build) -> frozenset[Edit]:
    """If there are none, the two behave alike for every request."""
    return frozenset(edit for edit, _ in _reachable(old) ^ _reachable(new))


def _reachable(build: Build) -> set[tuple[Edit, str]]:
    """It goes by bare names, so it may take too much but never too little."""
    by_name = defaultdict(list)
    for module, text in build.modules.items():
        for statement in _statements(module, text):
            by_name[statement.defines].append(statement)
    pieces: set[tuple[Edit, str]] = set()
    pending = [build.class_name, ""]
    while pending:
        for statement in by_name.pop(pending.pop(), ()):
            pieces |= statement.pieces
            pending += statement.mentions
    return pieces


@cache
def _statements(module: str, text: str) -> list[_Statement]:
    tree = ast.parse(text)
    for owner in ast.walk(tree):
        if isinstance(owner, ast.Module | ast.ClassDef | ast.FunctionDef):
            owner.body = [node for node in owner.body if not _is_docstring(node)]
    found = []
    for node in _with_single_imports(tree.body):
        parts = [node, *node.body] if isinstance(node, ast.ClassDef) else [node]
        pieces = frozenset((Edit(module, _defined(part)), ast.dump(part)) for part in parts)
        found.append(_Statement(_defined(node), frozenset(_mentioned(node)), pieces))
    return found


def _is_docstring(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _with_single_imports(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    for node in body:
        if isinstance(node, ast.ImportFrom):
            yield from (ast.ImportFrom(node.module, [name], node.level) for name in node.names)
        else:
            yield node


def _defined(node: ast.stmt) -> str:
    """Empty for a statement that counts whether or not anything names it."""
    match node:
        case ast.FunctionDef(name) | ast.ClassDef(name):
            return name
        case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)):
            return name
        case ast.ImportFrom(names=[alias]):
            return alias.asname or alias.name
    return ""


def _mentioned(statement: ast.stmt) -> Iterator[str]:
    for node in ast.walk(statement):
        match node:
            case ast.Name(name) | ast.Attribute(attr=name) | ast.alias(name):
                yield name
