"""Run each op's test.json on an adapter.

A case with no expected values is counted as "ran", never as "passed".
"""

import argparse
import sys
import textwrap
from collections import Counter
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import get_args

from ..cases.calling import Caller
from ..cases.case import Case
from ..cases.checking import Outcome, Status, run_case
from ..cases.files import read_tests
from ..child import Aborted, Child
from ..problems import SourceError
from ..runtime.api.public import Device, Limits
from ..runtime.language.wording import listed
from ..temporary import adopted_package, read_manifests, temporary_package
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


class _Runner:
    """Lives in a child process, so that a shader on which wgpu aborts fails only its case."""

    def __init__(self, folder: Path, adapter: str | None, minimal: bool) -> None:
        without, limits = (["subgroups"], Limits()) if minimal else ([], None)
        self._device = Device.open(adapter, without=without, limits=limits, poison=True)
        self._open = ExitStack()
        self._package = self._open.enter_context(adopted_package(folder))

    def adapter_name(self) -> str:
        return self._device.name

    def run(self, op_id: str, case: Case) -> Outcome:
        return run_case(self._package, op_id, case, self._device)

    def first_plan(self, op_id: str, case: Case) -> tuple[str, list[str]]:
        """Its variant and templates."""
        plan = Caller(self._package, op_id, case, None).plan(self._device)
        return plan.variant, [*{step.shader.template: None for step in plan.passes if step.runs}]


def _outcome(child: Child[_Runner], op_id: str, case: Case) -> Outcome:
    try:
        return child.call(_Runner.run, op_id, case)
    except Aborted as error:
        variant, templates = child.call(_Runner.first_plan, op_id, case)
        reason = f"{op_id}: {listed(templates)}: wgpu aborted the process: {error}"
        return Outcome("failed", variant, reason)


def run(arguments: argparse.Namespace) -> int:
    total = Counter[str]()
    is_broken = False
    with ExitStack() as stack:
        package = stack.enter_context(temporary_package(arguments.sources, arguments.shaders))
        child = Child(
            partial(_Runner, Path(*package.__path__), arguments.adapter, arguments.minimal)
        )
        stack.callback(child.close)
        adapter = child.call(_Runner.adapter_name)
        for manifest in read_manifests(arguments.sources, arguments.shaders):
            try:
                cases = read_tests(manifest, package.load(manifest.id).definition)
            except SourceError as error:
                print(error, file=sys.stderr)
                is_broken = True
                continue
            chosen = [case for case in cases if arguments.case in case.name]
            is_broken |= arguments.strict and any(case.is_unreadable for case in chosen)
            outcomes = [_outcome(child, manifest.id, case) for case in chosen]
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
    print(f"{_tally(total)} on {adapter}")
    return int(is_broken or bool(total["failed"]) or not total["passed"] + total["ran"])


def _tally(counts: Counter[str]) -> str:
    return ", ".join(f"{counts[s]} {s}" for s in get_args(Status) if counts[s]) or "no cases"
