"""What is wrong with the sources, and where."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

_EXCERPT_MARGIN = 60
_MAX_SHOWN = 100
_ROW = re.compile(r"ops\[(\w+)\]")


@dataclass(frozen=True)
class Place:
    file: Path
    path: str = ""
    """Such as `variants[axis].when[1]` or `line 12`."""

    def key(self, name: str) -> "Place":
        return Place(self.file, f"{self.path}.{name}" if self.path else name)

    def item(self, index: int, value: object = None) -> "Place":
        """An entry of a list, by its id if it has one."""
        label = value.get("id") if isinstance(value, dict) else None
        return Place(self.file, f"{self.path}[{label if isinstance(label, str) else index}]")

    def __str__(self) -> str:
        return f"{self.file}: {self.path}" if self.path else str(self.file)


@dataclass(frozen=True)
class Problem:
    place: Place
    message: str
    source: str = ""
    """The expression or line at fault."""
    column: int | None = None

    def __str__(self) -> str:
        lines = [f"{self.place}: {self.message}"]
        if self.source:
            start = max(0, (self.column or 0) - _EXCERPT_MARGIN)
            end = start + 2 * _EXCERPT_MARGIN
            lead = "..." if start else ""
            lines.append(f"    {lead}{self.source[start:end]}{'...' * (end < len(self.source))}")
            if self.column is not None:
                lines.append(f"    {' ' * (len(lead) + self.column - start)}^")
        # Sources are untrusted, and a terminal obeys control characters.
        return "\n".join("".join(c if c.isprintable() else " " for c in line) for line in lines)


class SourceError(Exception):
    """Holds every problem that was found."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = tuple(dict.fromkeys(problems))
        super().__init__(self.problems)

    def __str__(self) -> str:
        problems = merged(self.problems)
        shown = [f"error: {problem}" for problem in problems[:_MAX_SHOWN]]
        if len(problems) > _MAX_SHOWN:
            shown.append(f"... and {len(problems) - _MAX_SHOWN} more")
        return "\n".join(shown)


def merged(problems: Iterable[Problem]) -> list[Problem]:
    """What several rows of a family have alike becomes one problem, at `ops[A, B]`."""
    rows: dict[Problem, list[str]] = {}
    for problem in dict.fromkeys(problems):
        if row := _ROW.fullmatch(problem.place.path):
            rows.setdefault(replace(problem, place=Place(problem.place.file, "ops")), []).append(
                row[1]
            )
        else:
            rows.setdefault(problem, [])
    return [
        replace(p, place=Place(p.place.file, f"ops[{', '.join(names)}]")) if names else p
        for p, names in rows.items()
    ]


def fatal(place: Place, message: str) -> SourceError:
    """A problem after which there is no more to learn from the file."""
    return SourceError([Problem(place, message)])


@contextmanager
def collecting(problems: list[Problem]) -> Iterator[None]:
    try:
        yield
    except SourceError as error:
        problems += error.problems
