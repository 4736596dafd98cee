"""Search each op for holes in its selection, broken plans and mistakes in its WGSL.

Any adapter serves to compile the shaders, and the rest needs none. An error gives exit status 1.
"""

import argparse
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from ..audit.build import Builder
from ..audit.effort import FULL, Effort, shares
from ..audit.lint import Entry, Report, lint
from ..audit.naming import without_op_name
from ..audit.subject import open_subject
from ..model import consulted_for
from ..parallel import each
from ..problems import Problem, SourceError, merged
from ..reading.discovery import find_manifests
from ..runtime.language.wording import listed
from .options import add_cache, add_search, add_sources, cache_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_sources(parser)
    add_search(parser, None, f"{FULL}, or less where there are many ops")
    add_cache(parser)
    parser.add_argument("--strict", action="store_true", help="fail on warnings too")


def run(arguments: argparse.Namespace) -> int:
    total, not_compiled = Counter[str](), Counter[str]()
    shared: dict[str, dict[str, Entry]] = defaultdict(dict)
    problems: list[Problem] = []
    for report in _reports(arguments):
        if isinstance(report, SourceError):
            problems += report.problems
            continue
        for entry in report.entries:
            if entry.is_shared:
                shared[without_op_name(report.op, entry.line)].setdefault(report.op, entry)
            else:
                _show(entry.line, *entry.details, entry.example and f"for {entry.example}")
                total[entry.severity] += 1
        not_compiled.update(report.not_compiled)
        print(_summary(report), flush=True)
    for line, entries in shared.items():
        op, entry = next(iter(entries.items()))
        example = entry.example and f"for {op}, {entry.example}"
        _show(line, *entry.details, f"in {listed(entries, 'and')}", example)
        total[entry.severity] += 1
    # Together, since a fault in a shared file stops every op that builds on it.
    if problems:
        print(SourceError(problems), file=sys.stderr)
        total["error"] += len(merged(problems))
    for reason, count in not_compiled.items():
        print(f"note: {_counted(count, 'shader')} not compiled, so not checked as WGSL: {reason}")
    print(_tally(total))
    return int(bool(total["error"] or (arguments.strict and total["warning"])))


def _summary(report: Report) -> str:
    counts = Counter(entry.severity for entry in report.entries)
    found = f"{_tally(counts)} in {_counted(report.tried, 'request')}"
    found += f" and {_counted(report.compiled, 'shader')}" if report.compiled else ""
    if report.not_searched:
        cases = f"; from its case files, {found}" if report.tried or report.entries else ""
        found = f"not searched, since {report.not_searched}{cases}"
    since = f" (since opset {report.since_version})" if report.since_version else ""
    return f"{report.op}: {found}{since}"


def _reports(arguments: argparse.Namespace) -> Iterator[Report | SourceError]:
    """One for each op, in order. Only those whose sources have changed are searched."""
    cache = cache_of(arguments)
    reading = arguments.shaders, arguments.plan_only
    manifests = find_manifests(arguments.sources)
    efforts = {
        path: Effort(arguments.requests or share, arguments.requests or FULL)
        for path, share in shares(manifests).items()
    }
    keys = {path: ("lint", *reading, efforts[path], arguments.seed, path) for path in manifests}
    kept = {path: cache.get(key) for path, key in keys.items()}
    stale = [(path, efforts[path]) for path in keys if not kept[path]]
    fresh = each(partial(_lint, Builder(*reading), arguments.seed), stale)
    for path, key in keys.items():
        if kept[path]:
            restored = Report(*kept[path])
            yield restored._replace(entries=[Entry(*entry) for entry in restored.entries])
        elif isinstance(outcome := next(fresh), SourceError):
            yield outcome
        else:
            report, consulted = outcome
            if not report.not_compiled:  # The next run may have an adapter that can.
                cache.put(key, consulted, report)
            yield report


def _lint(
    builder: Builder, seed: int, task: tuple[Path, Effort]
) -> tuple[Report, dict[Path, str | None]] | SourceError:
    manifest, effort = task
    try:
        with open_subject(builder.build(manifest)) as subject:
            return lint(subject, effort, seed), consulted_for(subject.kernel)
    except SourceError as error:
        return error


def _show(*lines: str) -> None:
    print("\n    ".join(filter(None, lines)))


def _counted(count: int, what: str) -> str:
    return f"{count:,} {what}{'s' * (count != 1)}"


def _tally(counts: Counter[str]) -> str:
    parts = [
        _counted(counts[severity], severity)
        for severity in ("error", "warning")
        if counts[severity]
    ]
    return ", ".join(parts) or "nothing found"
