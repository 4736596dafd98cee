"""Runs every check on one op."""

from typing import NamedTuple

from ..problems import Problem
from .checks.base import Finding
from .checks.broken_plans import BrokenPlans
from .checks.few_workgroups import FewWorkgroups
from .checks.holes import Holes
from .checks.many_shaders import ManyShaders
from .checks.order import Order
from .checks.unused import Unused
from .search import Search
from .subject import Subject
from .trial import Trial


class Entry(NamedTuple):
    """A finding as text, which can be cached."""

    severity: str
    line: str
    example: str
    is_shared: bool
    """Whether it lies in a strategy or a family."""


class Report(NamedTuple):
    op: str
    tried: int
    entries: list[Entry]
    """Errors first."""


def lint(subject: Subject, requests: int, seed: int) -> Report:
    kinds = Holes, BrokenPlans, Order, FewWorkgroups, ManyShaders, Unused
    checks = [kind(subject) for kind in kinds]

    def observe(trial: Trial, is_new: bool) -> None:
        for check in checks:
            check.observe(trial.probe, trial.outcomes[0], is_new)

    search = Search([subject], observe, seed)
    search.run(requests)
    findings = [finding for check in checks for finding in check.findings(search)]
    variants = (variant for kernel in subject.manifest.uses for variant in kernel.manifest.variants)
    shared = {variant.place for variant in variants}
    entries = [_entry(finding, finding.place in shared) for finding in findings]
    return Report(subject.manifest.id, search.tried, sorted(entries, key=lambda e: e.severity))


def _entry(finding: Finding, is_shared: bool) -> Entry:
    line = f"{finding.severity}: {Problem(finding.place, finding.message)} [{finding.check}]"
    return Entry(finding.severity, line, str(finding.example or ""), is_shared)
