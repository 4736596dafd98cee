"""Reads as much of a WGSL module as the runtime needs in order to adapt it to wgpu.

Invalid WGSL is wgpu's to report, so nothing here looks for mistakes.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

_COMMENT_START = re.compile(r"//[^\n]*|/\*")
# In both, the group matches what opens.
_COMMENT_MARKS = re.compile(r"(/\*)|\*/")
_BRACKETS = re.compile(r"([({])|[)}]")
_DECLARATION = re.compile(r"\b(fn|struct|alias|var\s*<\s*workgroup[\s,]*>)\s*\b(\w+)")
_NAME = re.compile(r"(?<![\w.])\w+")
_MEMBER = re.compile(r"(.*?)(\w+)\s*:(.*)", re.DOTALL)
_PUNCTUATION = re.compile(r"<<|[<>()\[\],]")


class Position(NamedTuple):
    """Both count from 1."""

    line: int
    column: int


def without_comments(source: str) -> str:
    """Blanks comments out, so that the code keeps its positions. Block comments nest."""
    pieces, position = [], 0
    while opening := _COMMENT_START.search(source, position):
        start, end = opening.span()
        if opening[0] == "/*":
            end = _past_closing(source, start, _COMMENT_MARKS)
        pieces += [source[position:start], " " * (end - start)]
        position = end
    return "".join(pieces) + source[position:]


def _past_closing(text: str, start: int, marks: re.Pattern[str] = _BRACKETS) -> int:
    """The position after the mark that closes the one at `start`."""
    depth = 0
    for mark in marks.finditer(text, start):
        depth += 1 if mark[1] else -1
        if depth == 0:
            return mark.end()
    return len(text)


def declares(code: str, name: str) -> bool:
    """Whether the shader gives `name` a meaning of its own, in any scope."""
    keywords = r"\b(?:fn|struct|alias|const|override|let|var)\b(?:\s*<[^>]*>)?"
    return re.search(rf"{keywords}\s*{name}\b|\b{name}\s*:", code) is not None


def split(text: str) -> list[str]:
    """The entries of a list of types, members or constant sizes."""
    entries, start, brackets, angles = [], 0, 0, 0
    for mark in _PUNCTUATION.finditer(text):
        brackets += (mark[0] in ("(", "[")) - (mark[0] in (")", "]"))
        if not brackets:
            # Outside brackets, a `>` that closes nothing is half of a shift.
            angles = max(0, angles + (mark[0] == "<") - (mark[0] == ">"))
            if mark[0] == "," and not angles:
                entries.append(text[start : mark.start()])
                start = mark.end()
    return [entry.strip() for entry in (*entries, text[start:]) if entry.strip()]


class Member(NamedTuple):
    """A struct's member or a function's parameter."""

    attributes: str
    name: str
    type: str


def members(text: str) -> list[Member]:
    found = filter(None, map(_MEMBER.fullmatch, split(text)))
    return [Member(match[1], match[2], match[3].strip()) for match in found]


class Function(NamedTuple):
    """Positions: where its parameters and its statements start, and where it ends."""

    parameters: int
    statements: int
    end: int


class Variable(NamedTuple):
    name: str
    type: str
    end: int


class Module:
    def __init__(self, source: str) -> None:
        self.code = code = without_comments(source)
        self.functions: dict[str, Function] = {}
        self.structs: dict[str, list[Member]] = {}
        self.aliases: dict[str, str] = {}
        self.workgroup_variables: list[Variable] = []
        for declaration in _DECLARATION.finditer(code):
            keyword, name, rest = declaration[1], declaration[2], declaration.end()
            if keyword in ("fn", "struct"):
                inside = code.find("{", rest) + 1
                end = _past_closing(code, inside - 1)
                if keyword == "fn":
                    self.functions[name] = Function(code.find("(", rest) + 1, inside, end)
                else:
                    self.structs[name] = members(code[inside : end - 1])
            else:
                end = code.find(";", rest) + 1
                kind = code[rest : end - 1].strip().lstrip(":=").strip()
                if keyword == "alias":
                    self.aliases[name] = kind
                else:
                    self.workgroup_variables.append(Variable(name, kind, end))

    def resolved(self, kind: str) -> str:
        """The type that `kind` stands for, if it is an alias."""
        return self.resolved(self.aliases[kind]) if kind in self.aliases else kind

    def parameters(self, function: Function) -> list[Member]:
        return members(self._bracketed(function.parameters))

    def workgroup_size(self, entry_point: Function) -> list[str]:
        """An expression for each axis that is stated."""
        attributes = re.finditer(r"@\s*workgroup_size\s*\(", self.code[: entry_point.parameters])
        starts = [attribute.end() for attribute in attributes]
        return split(self._bracketed(starts[-1])) if starts else []

    def names_used(self, function: Function) -> set[str]:
        """The names in `function`, and in all the functions that it reaches."""
        found: set[str] = set()
        pending = [function]
        while pending:
            new = set(self._names(pending.pop())) - found
            found |= new
            pending += [self.functions[name] for name in new & self.functions.keys()]
        return found

    def _names(self, function: Function) -> Iterator[str]:
        return (name[0] for name in _NAME.finditer(self.code, function.statements, function.end))

    def _bracketed(self, start: int) -> str:
        return self.code[start : _past_closing(self.code, start - 1) - 1]
