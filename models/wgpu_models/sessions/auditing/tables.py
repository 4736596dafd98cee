"""Rows of text in columns."""

from collections.abc import Sequence

_WIDEST = 60
"""A longer cell pushes on only its own row."""


def table(rows: Sequence[Sequence[object]], alignments: str) -> list[str]:
    """`alignments` has "<" or ">" for each column."""
    cells = [list(map(str, row)) for row in rows]
    widths = [min(max(map(len, column)), _WIDEST) for column in zip(*cells, strict=True)]
    return ["  ".join(map("{:{}{}}".format, row, alignments, widths)).rstrip() for row in cells]
