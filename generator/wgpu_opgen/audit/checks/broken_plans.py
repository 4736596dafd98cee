"""Plans that cannot be made, or that break a limit of the device."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from ...runtime.errors import PlanError
from ...runtime.plan import Pass
from ..probe import Probe
from ..profiles import PROFILES
from ..search import Search
from ..shader_limits import broken_limits
from ..shrinking import smallest
from ..subject import Outcome, Status, Subject
from .base import Check, Finding

_RENDERS_PER_PASS = 40


class BrokenPlans(Check):
    def __init__(self, subject: Subject) -> None:
        super().__init__(subject)
        self._examples: dict[str, Probe] = {}
        self._rendered: dict[tuple[str | None, str], set[str]] = defaultdict(set)

    def observe(self, probe: Probe, outcome: Outcome, is_new: bool) -> None:
        # Rendering is slow. Half of what is done is kept for requests that take a new path.
        allowed = _RENDERS_PER_PASS * (1 + is_new)
        steps = []
        for step in self._renderable(outcome):
            rendered = self._rendered[outcome.variant, step.name]
            if (
                len(rendered) < allowed
                and (key := f"{step.shader!r} {probe.profile}") not in rendered
            ):
                rendered.add(key)
                steps.append(step)
        for fault in _faults(probe, outcome, steps):
            self._examples.setdefault(_kind(fault), probe)

    def findings(self, search: Search) -> Iterator[Finding]:
        for kind, probe in self._examples.items():
            example = smallest(self.subject, probe, partial(self._fault, kind))
            message = self._fault(kind, example)
            yield Finding("error", "broken-plan", self.manifest.place, message, example)

    def _fault(self, kind: str, probe: Probe) -> str:
        outcome = self.subject.run(probe)
        faults = _faults(probe, outcome, self._renderable(outcome))
        return next((fault for fault in faults if _kind(fault) == kind), "")

    def _renderable(self, outcome: Outcome) -> list[Pass]:
        if outcome.plan is None or self.subject.kernel.templates is None:
            return []
        return [step for step in outcome.plan.passes if step.runs]


def _faults(probe: Probe, outcome: Outcome, steps: list[Pass]) -> Iterator[str]:
    if outcome.status is Status.BROKEN:
        yield outcome.error
    for step in steps:
        try:
            fault = next(broken_limits(step.wgsl, PROFILES[probe.profile].limits), None)
        except PlanError as error:
            fault = str(error)
        if fault:
            yield f"variant {outcome.variant}, pass {step.name}: {fault}"


def _kind(message: str) -> str:
    """What faults share that differ only in their variant, pass and figures."""
    return re.sub(r"^variant .*?: |-?\d[\d.e+-]*|\bnan\b|\binf\b", "", message)
