"""One request, with what each version of an op made of it."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from .probe import Probe
from .subject import Outcome
from .tracing import Comparison, sites

Variants = tuple[str | None, ...]


@dataclass(frozen=True)
class Trial:
    probe: Probe
    outcomes: tuple[Outcome, ...]
    """One for each subject."""
    in_shaders: Sequence[Comparison] = ()
    """The comparisons that the templates made, if they were rendered."""

    @property
    def variants(self) -> Variants:
        return tuple(outcome.variant for outcome in self.outcomes)

    @property
    def is_planned(self) -> bool:
        return any(outcome.plan for outcome in self.outcomes)

    def comparisons(self) -> Iterator[Comparison]:
        return itertools.chain.from_iterable(outcome.trace for outcome in self.outcomes)

    def held(self) -> set[int]:
        return {site for site, _, _, holds in self.comparisons() if holds}

    def changed(self, comparisons: Sequence[Comparison]) -> list[Comparison]:
        """Those that not every version makes."""
        if len(self.outcomes) == 1:
            return []
        keys = [(sites[site].operator, left, right) for site, left, right, _ in comparisons]
        counts = Counter(keys)
        return [c for c, k in zip(comparisons, keys, strict=True) if counts[k] % len(self.outcomes)]
