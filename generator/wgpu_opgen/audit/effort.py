"""How many requests each op gets, so that a run over hundreds of ops still takes minutes."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..reading.discovery import find_row

FULL = 10_000
"""What an op gets when it is searched alone."""
_IN_ALL = 200_000
_SHARES_OF_A_FAMILY = 3
"""Its rows have nearly all their logic in common."""
_STEP = 250
"""So that one more op seldom changes the others' shares, and with them their keys in the cache."""


class Effort(NamedTuple):
    requests: int
    most: int
    """What it gets after all, if a variant or a combination stays out of reach."""

    @property
    def is_reduced(self) -> bool:
        return self.requests < self.most


def shares(manifests: Sequence[Path]) -> dict[Path, int]:
    tables = {
        path: row.table for path in manifests if not path.is_file() and (row := find_row(path))
    }
    rows = Counter(tables.values())
    weights = {
        path: min(1, _SHARES_OF_A_FAMILY / rows[tables[path]]) if path in tables else 1
        for path in manifests
    }
    whole_share = min(FULL, _IN_ALL / max(1, sum(weights.values())))
    return {path: max(1, int(whole_share * w) // _STEP) * _STEP for path, w in weights.items()}
