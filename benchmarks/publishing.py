"""Puts a run's figures where the project keeps them: benchmarks/results/ and the manual's page."""

import csv
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
DATA = Path(__file__).with_name("results")

Record = Mapping[str, str]


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [header, ["---"] * len(header), *rows])


def write_csv(path: Path, columns: Sequence[str], records: Iterable[Record]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, columns, lineterminator="\n")
        writer.writeheader()
        writer.writerows(records)


def write_json(path: Path, results: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(results, indent=1) + "\n", encoding="utf-8")


def read_block(name: str) -> str:
    return _find_block(name)[1]


def write_block(name: str, text: str) -> None:
    block = _find_block(name)
    page = block.string
    PAGE.write_text(page[: block.start(1)] + text + page[block.end(1) :], encoding="utf-8")


def _find_block(name: str) -> re.Match[str]:
    start, end = f"<!-- {name}: written by --publish -->", "<!-- end -->"
    block = re.search(f"{start}\n\n(.*?)\n\n{end}", PAGE.read_text(encoding="utf-8"), re.DOTALL)
    if not block:
        raise SystemExit(f"{PAGE} has nothing between {start} and {end}")
    return block
