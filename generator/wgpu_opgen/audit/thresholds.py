"""Takes each comparison that the search has seen onto its threshold."""

import random
from collections import Counter
from collections.abc import Callable, Container, Hashable, Sequence

from .crossing import cross
from .knobs import knobs
from .probe import Probe
from .repair import repairs
from .subject import Subject
from .tracing import Comparison, gap, sites
from .trial import Trial

_SURVEYED = 300
_KNOBS_TRIED = 12


def _usable(trial: Trial) -> list[Comparison]:
    made = (*trial.comparisons(), *trial.in_shaders)
    return [c for c in made if gap(c) is not None or type(c[1]) is type(c[2]) is str]


class Thresholds:
    def __init__(
        self,
        subjects: Sequence[Subject],
        attempt: Callable[[Probe, bool], Trial],
        random: random.Random,
    ) -> None:
        """`attempt` tries a request, and is told whether its shaders must be rendered."""
        self._subjects = subjects
        self._try = attempt
        self._random = random
        self._crossings = Counter[int]()
        self._movers: dict[int, str] = {}
        """For a site, the kind of knob that last moved it."""

    def among(self, trials: Sequence[Trial]) -> list[tuple[Trial, Comparison]]:
        """A request for each site. Those that the versions differ in come first, with more."""
        found: dict[Hashable, tuple[tuple[bool, int], Trial, Comparison]] = {}
        for trial in self._random.sample(trials, min(len(trials), _SURVEYED)):
            usable = _usable(trial)
            changed = set(trial.changed(usable))
            for aim in usable:
                site, _, right, _ = aim
                # A list has a threshold for each entry.
                key: Hashable = (site, right if sites[site].is_membership else None)
                if aim in changed:
                    key = (key, trial.variants, self._random.randrange(3))
                found.setdefault(key, ((aim not in changed, self._crossings[site]), trial, aim))
        return [(trial, aim) for _, trial, aim in sorted(found.values(), key=lambda f: f[0])]

    def edited(
        self, trials: Sequence[Trial], functions: Container[tuple[str, str]]
    ) -> list[tuple[Trial, Comparison]]:
        """Requests for the comparisons that differ or lie in `functions`; for both, first.

        What lies beyond a threshold depends on the rest of the request, so each has many, taken
        in turn from every choice of variants and dtypes.
        """
        taken = Counter[Hashable]()
        found = []
        for trial in self._random.sample(trials, min(len(trials), _SURVEYED)):
            usable = _usable(trial)
            # Where the versions part ways, all that follows differs.
            changed = set(trial.changed(usable)) if len(set(trial.variants)) == 1 else set()
            for aim in usable:
                site = aim[0]
                if reasons := (aim in changed) + (sites[site].function in functions):
                    kind = site, trial.variants, frozenset(trial.probe.dtypes.values())
                    taken[kind] += 1
                    found.append(((-reasons, aim not in changed, taken[kind]), trial, aim))
        return [(trial, aim) for _, trial, aim in sorted(found, key=lambda f: f[0])]

    def visit(self, trial: Trial, aim: Comparison) -> None:
        site, render = aim[0], aim in trial.in_shaders
        self._crossings[site] += 1
        if (start := gap(aim)) is None:
            for probe in repairs(self._subjects[-1], trial.probe, aim):
                self._try(probe, render)
            return

        def at_site(trial: Trial) -> list[Comparison]:
            return [
                c for c in (trial.in_shaders if render else trial.comparisons()) if c[0] == site
            ]

        position = at_site(trial).index(aim)

        def gap_of(probe: Probe) -> float | None:
            made = at_site(self._try(probe, render))
            return gap(made[position]) if position < len(made) else None

        subject = self._random.choice(self._subjects)
        options = list(knobs(subject, trial.probe, aim, self._random.choice((1, 4, 4, 256))))
        self._random.shuffle(options)
        # The likeliest come first: one that is an operand, or of the kind that worked before.
        options.sort(key=lambda k: (k.value not in aim[1:3], k.name != self._movers.get(site)))
        for knob in options[:_KNOBS_TRIED]:
            if cross(knob, start, gap_of, upper=True):
                cross(knob, start, gap_of, upper=False)
                self._movers[site] = knob.name
                break
