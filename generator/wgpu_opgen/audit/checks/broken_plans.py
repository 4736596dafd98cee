"""Plans that cannot be made, or that break a limit of the device."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator
from functools import partial

from ...problems import Place
from ...runtime.language.errors import PlanError
from ...runtime.planning.plan import Pass
from ..probe import Probe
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
        self._rendered: dict[tuple[str | None, str], set[Hashable]] = defaultdict(set)

    def observe(self, probe: Probe, outcome: Outcome, is_new: bool) -> None:
        # Rendering is slow, so of the requests that are nothing new only a few are rendered.
        steps = []
        for step in self.subject.renderable(outcome):
            rendered = self._rendered[outcome.variant, step.name]
            if (is_new or len(rendered) < _RENDERS_PER_PASS) and (
                key := (str(step.shader), probe.device.limits)
            ) not in rendered:
                rendered.add(key)
                steps.append(step)
        for fault in _faults(self.subject, probe, outcome, steps):
            self._examples.setdefault(_kind(fault), probe)

    def findings(self, search: Search) -> Iterator[Finding]:
        for kind, probe in self._examples.items():
            example = smallest(self.subject, probe, partial(self._fault, kind))
            message = self._fault(kind, example)
            yield Finding("error", "broken-plan", self._place(message), message, example)

    def _place(self, fault: str) -> Place:
        """A fault of a strategy's variant lies in the strategy."""
        shared = (variant for kernel in self.manifest.uses for variant in kernel.manifest.variants)
        named = (v.place for v in shared if re.match(rf"variant {re.escape(v.id)}[ ,:]", fault))
        return next(named, self.manifest.place)

    def _fault(self, kind: str, probe: Probe) -> str:
        outcome = self.subject.run(probe)
        faults = _faults(self.subject, probe, outcome, self.subject.renderable(outcome))
        return next((fault for fault in faults if _kind(fault) == kind), "")


def _faults(subject: Subject, probe: Probe, outcome: Outcome, steps: list[Pass]) -> Iterator[str]:
    if outcome.status is Status.BROKEN:
        yield outcome.error
    for step in steps:
        try:
            # `wgsl` is slower, but says why a template cannot be rendered.
            text = subject.rendering(step).text or step.wgsl
            fault = next(broken_limits(text, probe.device.limits), None)
        except PlanError as error:
            fault = str(error)
        if fault:
            yield f"variant {outcome.variant}, pass {step.name}: {fault}"


def _kind(message: str) -> str:
    """What faults share that differ only in their variant, pass and figures."""
    return re.sub(r"^variant .*?: |-?\d[\d.e+-]*|\bnan\b|\binf\b", "", message)
