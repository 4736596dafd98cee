"""Run each op's test.json on an adapter.

A case with no expected values is counted as "ran", never as "passed".
"""

import argparse
import sys
import textwrap
from collections import Counter
from typing import get_args

from ..cases.checking import Status, run_case
from ..cases.files import read_tests
from ..problems import SourceError
from ..runtime.api.public import Device, Limits
from ..temporary import read_manifests, temporary_package
from .options import add_adapter, add_sources


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_sources(parser)
    add_adapter(parser)
    add = parser.add_argument
    add("--case", default="", metavar="TEXT", help="only cases whose name contains this")
    add(
        "--minimal", action="store_true", help="without subgroups, and with WebGPU's default limits"
    )
    add("--strict", action="store_true", help="fail on a case that cannot be read")
    add("--verbose", "-v", action="store_true", help="a line for every case")


def run(arguments: argparse.Namespace) -> int:
    without, limits = (["subgroups"], Limits()) if arguments.minimal else ([], None)
    device = Device.open(arguments.adapter, without=without, limits=limits, poison=True)
    total = Counter[str]()
    is_broken = False
    with temporary_package(arguments.sources, arguments.shaders) as package:
        for manifest in read_manifests(arguments.sources, arguments.shaders):
            try:
                cases = read_tests(manifest, package.load(manifest.id).definition)
            except SourceError as error:
                print(error, file=sys.stderr)
                is_broken = True
                continue
            chosen = [case for case in cases if arguments.case in case.name]
            is_broken |= arguments.strict and any(case.is_unreadable for case in chosen)
            outcomes = [run_case(package, manifest.id, case, device) for case in chosen]
            counts = Counter[str](outcome.status for outcome in outcomes)
            total += counts
            print(f"{manifest.id}: {_tally(counts)}")
            for case, outcome in zip(chosen, outcomes, strict=True):
                if outcome.reason or arguments.verbose:
                    line = f"{outcome.status} {case.name}: {outcome.reason or outcome.variant}"
                    print("  " + textwrap.indent(line, "    ").lstrip())
            reached = {outcome.variant for outcome in outcomes}
            if unreached := [v.id for v in manifest.selection_order if v.id not in reached]:
                print(f"  no case reached: {', '.join(unreached)}")
            sys.stdout.flush()
    print(f"{_tally(total)} on {device.name}")
    return int(is_broken or bool(total["failed"]) or not total["passed"] + total["ran"])


def _tally(counts: Counter[str]) -> str:
    return ", ".join(f"{counts[s]} {s}" for s in get_args(Status) if counts[s]) or "no cases"
