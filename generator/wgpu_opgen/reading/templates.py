"""Reads a template, with the text of its includes put in place."""

import posixpath
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from .. import limits
from ..model import Library, Template
from ..problems import Place, Problem, fatal
from ..syntax.statements import Import
from ..syntax.templates import parse_template
from .files import PackageFiles

_COMMENT_OR_INCLUDE = re.compile(
    r"\{\#.*?(?:\#\}|\Z)"
    r"|\{%(?P<trim_before>-)?\s*include\s+(?P<quote>[\"'])(?P<path>[^\"'\n]*)(?P=quote)"
    r"\s*(?P<trim_after>-)?%\}",
    re.DOTALL,
)
LibraryReader = Callable[[str, Sequence[Path], PackageFiles, Place], Library]


def read_template(
    name: str,
    folders: Sequence[Path],
    place: Place,
    files: PackageFiles,
    problems: list[Problem],
    read_library: LibraryReader,
) -> Template:
    text = _Text(folders, files)
    text.add_file(name, place, ())
    body, errors = parse_template("\n".join(line for _, line in text.lines))
    template = Template(name, body, tuple(text.lines), {}, text.names)
    problems += [template.problem(error.at, str(error)) for error in errors]
    statements, libraries = [], {}
    for statement in body:
        if isinstance(statement, Import):
            at = template.problem(statement.line, "").place
            path = _from_root(statement.library, text.names[at.file])
            libraries[path] = read_library(path, folders, files, at)
            statement = replace(statement, library=path)
        statements.append(statement)
    return replace(template, body=tuple(statements), libraries=libraries)


def _from_root(path: str, written_in: str) -> str:
    is_relative = path.startswith(".")
    return posixpath.normpath(posixpath.join(posixpath.dirname(written_in) * is_relative, path))


class _Text:
    def __init__(self, folders: Sequence[Path], files: PackageFiles) -> None:
        self.lines: list[tuple[Place, str]] = []
        self.names: dict[Path, str] = {}
        """What each file was found as."""
        self._folders = folders
        self._files = files
        self._size = 0
        self._includes = 0

    def add_file(self, name: str, place: Place, chain: tuple[str, ...]) -> None:
        if name in chain:
            raise fatal(place, f"a cycle of includes: {' > '.join((*chain, name))}")
        path = self._files.find(name, self._folders, place)
        text = self._files.read(name, path)
        self.names[path] = name
        self._size += len(text)
        self._includes += bool(chain)
        if self._size > limits.TEMPLATE_CHARACTERS or self._includes > limits.INCLUDES:
            sizes = f"{limits.TEMPLATE_CHARACTERS} characters and {limits.INCLUDES} includes"
            raise fatal(place, f"a template may have {sizes}")
        position = 0
        for match in _COMMENT_OR_INCLUDE.finditer(text):
            if match["path"] is None:
                continue
            start, end = _replaced_span(text, match)
            self._add(path, text, position, max(position, start))
            line = Place(path, f"line {text.count(chr(10), 0, match.start()) + 1}")
            self.add_file(_from_root(match["path"], name), line, (*chain, name))
            position = end
        self._add(path, text, position, len(text))

    def _add(self, path: Path, text: str, start: int, end: int) -> None:
        first_number = text.count("\n", 0, start) + 1
        for number, line in enumerate(text[start:end].split("\n"), first_number):
            place = Place(path, f"line {number}")
            if number == first_number and self.lines:
                begun_at, begun = self.lines.pop()
                place, line = begun_at if begun.strip() else place, begun + line
            self.lines.append((place, line))


def _replaced_span(text: str, include: re.Match[str]) -> tuple[int, int]:
    """An include alone on its line takes the line with it, and `-` takes all white space."""
    start, end = include.span()
    line_start = text.rfind("\n", 0, start) + 1
    line_end = text.find("\n", end) + 1 or len(text)
    if text[line_start:line_end].strip() == include[0]:
        start, end = line_start, line_end
    if include["trim_before"]:
        start = len(text[:start].rstrip())
    if include["trim_after"]:
        end = len(text) - len(text[end:].lstrip())
    return start, end
