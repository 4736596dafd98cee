"""Requests that the op's own guards admit, and that no variant takes."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ...runtime.language.wording import listed
from ..probe import Probe
from ..profiles import DESKTOP, PLAIN
from ..search import Search
from ..shrinking import smallest
from ..subject import Outcome, Status, Subject
from ..variadic_inputs import counts
from .base import Check, Finding


class Combination(NamedTuple):
    dtypes: tuple[str, ...]
    """Such as "T=float16", for each type variable that has a choice."""
    optional: tuple[str, ...]
    """The optional tensors that are present, and the count of each variadic input."""

    def __str__(self) -> str:
        present = listed(self.optional, "and") if self.optional else "no optional tensor"
        return f"{', '.join(self.dtypes) or 'a request'} with {present}"


class Holes(Check):
    def __init__(self, subject: Subject) -> None:
        super().__init__(subject)
        self._served: dict[Combination, set[str]] = defaultdict(set)
        self._unserved: dict[Combination, dict[str, Probe]] = defaultdict(dict)
        """Both by device."""

    def observe(self, probe: Probe, outcome: Outcome, is_new: bool) -> None:
        if outcome.status is Status.UNSERVED:
            self._unserved[self._combination(probe)].setdefault(probe.device_name, probe)
        elif outcome.status is not Status.REFUSED:
            self._served[self._combination(probe)].add(probe.device_name)

    def findings(self, search: Search) -> Iterator[Finding]:
        place = self.manifest.place
        for combination, unserved in sorted(self._unserved.items()):
            served = self._served[combination]
            # Only on these two is each combination tried with shapes that are known to be valid.
            if profiles := [p for p in (PLAIN, DESKTOP) if p in unserved and p not in served]:
                where = f" on {listed(profiles)}" if served else ""
                yield Finding(
                    "error", "no-variant", place, f"no variant takes {combination}{where}"
                )
        # An op with no guards of its own does not say which shapes are valid.
        probes = (probe for found in self._unserved.values() for probe in found.values())
        has_guards = any(manifest.guards for manifest in self.manifest.lineage)
        if has_guards and (probe := next(filter(self._is_gap, probes), None)):
            example = smallest(self.subject, probe, self._is_gap)
            reason = self.subject.run(example).reason
            message = f"the op's guards admit a request that no variant takes: {reason}"
            yield Finding("warning", "gap", place, message, example)

    def _is_gap(self, probe: Probe) -> bool:
        served = probe.profile in self._served[self._combination(probe)]
        return served and self.subject.run(probe).status is Status.UNSERVED

    def _combination(self, probe: Probe) -> Combination:
        bound = {self.subject.stated[name].dtype: dtype for name, dtype in probe.dtypes.items()}
        types = self.subject.definition.types
        present = {*probe.shapes, *probe.outputs}
        optional = {p.name: None for p in self.subject.ports if p.optional and p.name in present}
        lists = (
            f"{n} tensor{'s' * (n > 1)} in {port}"
            for port, n in sorted(counts(probe.shapes).items())
        )
        return Combination(
            tuple(f"{name}={bound[name]}" for name in types if name in bound and types[name][1:]),
            (*optional, *lists),
        )
