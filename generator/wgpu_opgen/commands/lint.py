"""Search requests and devices for holes and faults in each op's selection.

Needs no GPU. Exits with 1 if there is an error.
"""

import argparse
import sys
from collections import Counter
from functools import partial
from pathlib import Path

from ..audit.lint import Report, lint
from ..audit.subject import open_subject
from ..parallel import each
from ..problems import Problem, SourceError
from ..reading.discovery import find_manifests
from .options import add_search, add_sources


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_sources(parser)
    add_search(parser)
    parser.add_argument("--strict", action="store_true", help="fail on warnings too")


def run(arguments: argparse.Namespace) -> int:
    lint_one = partial(
        _lint,
        shaders=arguments.shaders,
        plan_only=arguments.plan_only,
        requests=arguments.requests,
        seed=arguments.seed,
    )
    total = Counter[str]()
    for report in each(lint_one, find_manifests(arguments.sources)):
        if isinstance(report, SourceError):
            print(report, file=sys.stderr)
            total["error"] += len(report.problems)
            continue
        for finding in report.findings:
            print(
                f"{finding.severity}: {Problem(finding.place, finding.message)} [{finding.check}]"
            )
            if finding.example:
                print(f"    for {finding.example}")
        counts = Counter[str](finding.severity for finding in report.findings)
        total += counts
        print(f"{report.op}: {_tally(counts)} in {report.tried:,} requests", flush=True)
    print(_tally(total))
    return int(bool(total["error"] or (arguments.strict and total["warning"])))


def _lint(
    manifest: Path, shaders: Path, plan_only: bool, requests: int, seed: int
) -> Report | SourceError:
    try:
        with open_subject(manifest, shaders, plan_only) as subject:
            return lint(subject, requests, seed)
    except SourceError as error:
        return error


def _tally(counts: Counter[str]) -> str:
    parts = [f"{counts[s]} {s}{'s' * (counts[s] > 1)}" for s in ("error", "warning") if counts[s]]
    return ", ".join(parts) or "nothing found"
