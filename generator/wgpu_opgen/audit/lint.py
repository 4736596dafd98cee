"""Runs every check on one op."""

from collections.abc import Sequence
from typing import NamedTuple

from ..problems import Problem
from ..runtime.language.wording import listed
from .checks.bad_shaders import BadShaders
from .checks.base import Check, Finding
from .checks.broken_plans import BrokenPlans
from .checks.few_workgroups import FewWorkgroups
from .checks.holes import Holes
from .checks.many_shaders import ManyShaders
from .checks.order import Order
from .checks.unused import Unused
from .effort import Effort
from .objects import object_attributes
from .search import Search
from .subject import Subject
from .trial import Trial

_ABSENCES = "[never-wins]", "[no-variant]"
"""The checks that report what the search did not find."""


class Entry(NamedTuple):
    """A finding as text, which can be cached."""

    severity: str
    line: str
    details: Sequence[str]
    example: str
    is_shared: bool
    """Whether it lies where other ops may have it too: in a strategy, a family or a template."""


class Report(NamedTuple):
    op: str
    since_version: int | None
    tried: int
    not_searched: str
    """Why no request was tried beyond the op's cases, if that is so."""
    compiled: int
    not_compiled: dict[str, int]
    """How many shaders, by the reason."""
    entries: list[Entry]
    """Errors first."""


def lint(subject: Subject, effort: Effort, seed: int) -> Report:
    report = _search(subject, effort, seed)
    if effort.is_reduced and any(e.line.endswith(_ABSENCES) for e in report.entries):
        return _search(subject, effort._replace(requests=effort.most), seed)
    return report


def _search(subject: Subject, effort: Effort, seed: int) -> Report:
    objects = object_attributes(subject)
    shaders = BadShaders(subject, builds_all=not effort.is_reduced)
    checks: list[Check] = [shaders, BrokenPlans(subject)]
    if not objects:
        many_shaders = ManyShaders(subject, sweeps_all=not effort.is_reduced)
        checks += Holes(subject), Order(subject), FewWorkgroups(subject), many_shaders
    checks.append(Unused(subject))

    def observe(trial: Trial, is_new: bool) -> None:
        for check in checks:
            check.observe(trial.probe, trial.outcomes[0], is_new)

    search = Search([subject], observe, seed)
    if objects:
        search.try_examples()
    else:
        search.run(effort.requests)
    findings = [finding for check in checks for finding in check.findings(search)]
    manifest = subject.manifest
    shared = {variant.place for kernel in manifest.uses for variant in kernel.manifest.variants}
    entries = [_entry(f, f.place in shared or bool(f.details)) for f in findings]
    return Report(
        manifest.id,
        manifest.since_version,
        search.tried,
        f"lint cannot make up an object for {listed(objects, 'and')}" if objects else "",
        shaders.compiled,
        dict(shaders.left_out),
        sorted(entries, key=lambda entry: entry.severity),
    )


def _entry(finding: Finding, is_shared: bool) -> Entry:
    line = f"{finding.severity}: {Problem(finding.place, finding.message)} [{finding.check}]"
    return Entry(finding.severity, line, finding.details, str(finding.example or ""), is_shared)
