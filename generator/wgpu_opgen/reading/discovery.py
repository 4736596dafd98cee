"""Finds the ops in the files and folders that a command is given.

An op is named by the path of its manifest. A row of a family is named as if it had one, in a
folder `<op id>` beside the table.
"""

from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from ..problems import Place, Problem, SourceError, fatal
from . import schema
from .document import Entry
from .files import folder_and_above, parse_json, read_text
from .validation import violations

FAMILY_SUFFIX = ".family.json"


class Row(NamedTuple):
    table: Path
    entry: Entry


def find_manifests(sources: Iterable[Path]) -> list[Path]:
    """Each source is a manifest, a family's table, or a folder to search for both."""
    found: dict[Path, Path] = {}
    problems = []
    for source in sources:
        paths = _ops_in(source)
        if not paths:
            reason = "holds no manifest.json" if source.is_dir() else "no such file or folder"
            problems.append(Problem(Place(source), reason))
        for path in paths:
            found.setdefault(path.parent.resolve() / path.name, path)
    if problems:
        raise SourceError(problems)
    return list(found.values())


def _ops_in(source: Path) -> list[Path]:
    if source.is_file():
        return list(rows_of(source)) if source.name.endswith(FAMILY_SUFFIX) else [source]
    rows = (path for table in source.rglob(f"*{FAMILY_SUFFIX}") for path in rows_of(table))
    if paths := sorted([*source.rglob("manifest.json"), *rows]):
        for path in (path for path, following in pairwise(paths) if path == following):
            find_row(path)  # It names the two tables.
        return paths
    named = source if source.name == "manifest.json" else source / "manifest.json"
    return [named] if find_row(named) else []


def rows_of(table: Path) -> dict[Path, Entry]:
    root = parse_json(read_text(table), table)
    if found := violations(root, schema.TABLE, Place(table)):
        raise SourceError(violation.problem for violation in found)
    rows: dict[Path, Entry] = {}
    for row in root["ops"]:
        op_id = f"{row.get('domain', root.get('domain', 'ai.onnx'))}.{row['name']}"
        path, place = table.parent / op_id / "manifest.json", Place(table, f"ops[{row['name']}]")
        if path in rows or path.is_file():
            where = "an earlier row" if path in rows else path
            raise fatal(place, f"{op_id} is also defined by {where}")
        rows[path] = Entry(row, place)
    return rows


def find_row(path: Path) -> Row | None:
    folder, above = folder_and_above(path)
    wanted = above / folder.resolve().name / path.name
    tables = sorted(above.glob(f"*{FAMILY_SUFFIX}"))
    rows = [Row(table, entry) for table in tables if (entry := rows_of(table).get(wanted))]
    if len(rows) > 1:
        raise fatal(rows[1].entry.place, f"{wanted.parent.name} is also defined by {rows[0].table}")
    return rows[0] if rows else None
