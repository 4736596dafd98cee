"""Runs every check on one op."""

from typing import NamedTuple

from .checks.base import Finding
from .checks.broken_plans import BrokenPlans
from .checks.few_workgroups import FewWorkgroups
from .checks.holes import Holes
from .checks.order import Order
from .checks.unused import Unused
from .search import Search
from .subject import Subject
from .trial import Trial


class Report(NamedTuple):
    op: str
    tried: int
    findings: list[Finding]
    """Errors first."""


def lint(subject: Subject, requests: int, seed: int) -> Report:
    checks = [kind(subject) for kind in (Holes, BrokenPlans, Order, FewWorkgroups, Unused)]

    def observe(trial: Trial, is_new: bool) -> None:
        for check in checks:
            check.observe(trial.probe, trial.outcomes[0], is_new)

    search = Search([subject], observe, seed)
    search.run(requests)
    findings = [finding for check in checks for finding in check.findings(search)]
    return Report(subject.manifest.id, search.tried, sorted(findings, key=lambda f: f.severity))
