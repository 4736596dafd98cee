"""Finds out which line of a template each line of a finished module writes.

A statement carries its origin through formatting as a comment, which is then taken out.
"""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence

import libcst as cst

from ..runtime.planning.origins import ModuleMap, Origin
from .python import Statement

# No text of the sources can pose as one, since control characters are escaped.
_MARK = "# \x01"


def marked(statement: Statement, origins: Sequence[Origin]) -> Statement:
    if not origins:
        return statement
    comment = cst.EmptyLine(comment=cst.Comment(_MARK + json.dumps(origins[0])))
    return statement.with_changes(leading_lines=[comment])


def unmarked(text: str) -> tuple[str, ModuleMap]:
    lines: list[str] = []
    steps: dict[str, list[int]] = defaultdict(list)
    last: dict[str, tuple[int, int]] = defaultdict(lambda: (0, 0))
    for line in text.split("\n"):
        if line.lstrip().startswith(_MARK):
            file, number = json.loads(line.partition(_MARK)[2])
            steps[file] += len(lines) + 1 - last[file][0], number - last[file][1]
            last[file] = len(lines) + 1, number
        else:
            lines.append(line)
    return "\n".join(lines), dict(steps)


def moved(steps: ModuleMap, lines: int) -> ModuleMap:
    """For a module that has gained `lines` above its first statement."""
    return {file: [first + lines, *rest] for file, (first, *rest) in steps.items()}


def to_json(maps: Mapping[str, ModuleMap]) -> str:
    """A line for each module."""
    entries = (
        f'"{name}": {json.dumps(maps[name], separators=(",", ":"))}' for name in sorted(maps)
    )
    return "{\n" + ",\n".join(entries) + "\n}\n"
