"""Variants that never win, or that win only by their place in the file."""

from collections.abc import Iterator
from functools import partial

from ...model import Variant
from ...runtime.language.wording import listed
from ..probe import Probe
from ..search import Search
from ..shrinking import smallest
from ..subject import Status
from .base import Check, Finding

_FORCED_TRIALS = 3000


class Order(Check):
    def findings(self, search: Search) -> Iterator[Finding]:
        won = {str(name): [t.probe for t in trials] for (name,), trials in search.kept.items()}
        if not won:
            message = "found no request that the op accepts; a case in test.json would be a start"
            yield Finding("warning", "never-wins", self.manifest.place, message)
            return
        order = self.manifest.selection_order
        losers = [variant for variant in order if variant.id not in won]
        for loser in losers:
            yield self._never_wins(
                loser, {k: _sample(v, len(won) * len(losers)) for k, v in won.items()}
            )
        for position, first in enumerate(order):
            rivals = [other for other in order[position + 1 :] if _could_tie(first, other)]
            for rival in rivals if first.id in won else ():
                yield from self._tie(first, rival, _sample(won[first.id], len(won) * len(rivals)))

    def _never_wins(self, loser: Variant, won: dict[str, list[Probe]]) -> Finding:
        accepts = partial(self._accepts, loser)
        beaten = {
            k: probe for k, probes in won.items() if (probe := next(filter(accepts, probes), None))
        }
        if not beaten:
            message = f"{loser.id} never wins: it gave a plan for no request that was tried"
            return Finding("warning", "never-wins", loser.place, message)
        message = f"{loser.id} never wins: its requests go to {listed(beaten, 'and')}"
        example = smallest(self.subject, next(iter(beaten.values())), accepts)
        return Finding("error", "never-wins", loser.place, message, example)

    def _tie(self, first: Variant, rival: Variant, probes: list[Probe]) -> Iterator[Finding]:
        def ties(probe: Probe) -> bool:
            return self._accepts(rival, probe) and self.subject.run(probe).variant == first.id

        if probe := next(filter(ties, probes), None):
            message = (
                f"{first.id} and {rival.id} both have priority {first.priority:g}, "
                "so only their order in the file decides"
            )
            yield Finding(
                "warning", "tie", rival.place, message, smallest(self.subject, probe, ties)
            )

    def _accepts(self, variant: Variant, probe: Probe) -> bool:
        return self.subject.run(probe, variant.id).status in (Status.PLANNED, Status.BROKEN)


def _could_tie(first: Variant, later: Variant) -> bool:
    gives_way = first.id in later.superseded_by or later.demote_when
    return first.priority == later.priority and not gives_way


def _sample(probes: list[Probe], samples_in_all: int) -> list[Probe]:
    affordable = max(4, _FORCED_TRIALS // samples_in_all)
    return probes[:: -(-len(probes) // affordable)]
