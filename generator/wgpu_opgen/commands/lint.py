"""Search requests and devices for holes and faults in each op's selection.

Needs no GPU. Exits with 1 if there is an error.
"""

import argparse
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from ..audit.build import Builder
from ..audit.lint import Entry, Report, lint
from ..audit.naming import without_op_name
from ..audit.subject import open_subject
from ..model import consulted_for
from ..parallel import each
from ..problems import Problem, SourceError
from ..reading.discovery import find_manifests
from ..runtime.language.wording import listed
from .options import add_cache, add_search, add_sources, cache_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_sources(parser)
    add_search(parser)
    add_cache(parser)
    parser.add_argument("--strict", action="store_true", help="fail on warnings too")


def run(arguments: argparse.Namespace) -> int:
    total = Counter[str]()
    shared: dict[str, dict[str, Entry]] = defaultdict(dict)
    errors: set[Problem] = set()
    for report in _reports(arguments):
        if isinstance(report, SourceError):
            # A fault in a shared file stops every op that builds on it.
            if problems := [problem for problem in report.problems if problem not in errors]:
                print(SourceError(problems), file=sys.stderr)
            errors.update(problems)
            total["error"] += len(problems)
            continue
        for entry in report.entries:
            if entry.is_shared:
                shared[without_op_name(report.op, entry.line)][report.op] = entry
            else:
                _show(entry.line, entry.example)
                total[entry.severity] += 1
        counts = Counter(entry.severity for entry in report.entries)
        print(f"{report.op}: {_tally(counts)} in {report.tried:,} requests", flush=True)
    for line, entries in shared.items():
        op, entry = next(iter(entries.items()))
        _show(
            f"{line}\n    in {listed(entries, 'and')}", entry.example and f"{op}, {entry.example}"
        )
        total[entry.severity] += 1
    print(_tally(total))
    return int(bool(total["error"] or (arguments.strict and total["warning"])))


def _reports(arguments: argparse.Namespace) -> Iterator[Report | SourceError]:
    """One for each op, in order. Only those whose sources have changed are searched."""
    cache = cache_of(arguments)
    reading = arguments.shaders, arguments.plan_only
    search = arguments.requests, arguments.seed
    keys = {path: ("lint", *reading, *search, path) for path in find_manifests(arguments.sources)}
    kept = {path: cache.get(key) for path, key in keys.items()}
    stale = [path for path in keys if not kept[path]]
    fresh = each(partial(_lint, Builder(*reading), *search), stale)
    for path, key in keys.items():
        if kept[path]:
            op, tried, entries = kept[path]
            yield Report(op, tried, [Entry(*entry) for entry in entries])
        elif isinstance(outcome := next(fresh), SourceError):
            yield outcome
        else:
            report, consulted = outcome
            cache.put(key, consulted, report)
            yield report


def _lint(
    builder: Builder, requests: int, seed: int, manifest: Path
) -> tuple[Report, dict[Path, str | None]] | SourceError:
    try:
        with open_subject(builder.build(manifest)) as subject:
            return lint(subject, requests, seed), consulted_for(subject.kernel)
    except SourceError as error:
        return error


def _show(line: str, example: str) -> None:
    print(f"{line}\n    for {example}" if example else line)


def _tally(counts: Counter[str]) -> str:
    parts = [f"{counts[s]} {s}{'s' * (counts[s] > 1)}" for s in ("error", "warning") if counts[s]]
    return ", ".join(parts) or "nothing found"
