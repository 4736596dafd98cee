"""Searches for requests that take every path through an op's selection.

It works like a coverage-guided fuzzer. A request is kept if it made some comparison come out a new
way, or land on its threshold, and new requests are made from those kept. One that a guard refuses
is repaired from the operands that the guard compared. Rendering is slow, so the comparisons in
templates are seen only for requests that are kept, or that were aimed at one of them.
"""

import heapq
import itertools
import math
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from .mutation import Mutator
from .probe import MAX_ELEMENTS, Probe, with_rank
from .profiles import DESKTOP, PLAIN
from .repair import repairs
from .subject import Status, Subject
from .thresholds import Thresholds
from .tracing import Comparison, gap, sites
from .trial import Trial, Variants
from .variadic_inputs import omissions

# An image, a batch of token vectors and a matrix, as models have them.
_TYPICAL_SHAPES = ((32, 3, 224, 224), (32, 224, 224, 3), (8, 512, 768), (4096, 1024))
_FIRST_VALUES = {
    "ints": (1,),
    "floats": (1,),
    "tensor": {"dtype": "float32", "shape": (1,), "values": (1,)},
}
_REPAIR_STEPS = 24
_PURSUED = 20
_COMBINATIONS = 512
_BASES_PER_COMBINATION = {Status.UNSERVED: 16, Status.BROKEN: 16}
_LEAST_BASES = 4


class Search:
    """Tries each request on all `subjects`, which are versions of one op. It is deterministic."""

    def __init__(
        self,
        subjects: Sequence[Subject],
        observe: Callable[[Trial, bool], None],
        seed: int = 0,
        shaders_matter: Callable[[Trial], bool] = lambda _: True,
    ) -> None:
        """`observe` is given each distinct request's trial, and whether it is new.

        That is one that took a new path, or was aimed at a comparison in a template. A trial's
        shaders are rendered only if `shaders_matter`.
        """
        self.kept: dict[Variants, list[Trial]] = defaultdict(list)
        """The trials with a plan that took a new path, by their variants."""
        self._subjects = subjects
        self._observe = observe
        self._shaders_matter = shaders_matter
        self._random = random.Random(seed)
        self._mutators = [Mutator(subject, self._random) for subject in subjects]
        self._refused: list[Trial] = []
        self._paths: dict[Hashable, set[Hashable]] = defaultdict(set)
        self._aims = Counter[Hashable]()
        self._thresholds = Thresholds(subjects, self._try, self._random)
        self._seen: set[int] = set()
        self._runs = 0

    @property
    def tried(self) -> int:
        """How many distinct requests."""
        return len(self._seen)

    def run(self, requests: int) -> None:
        """Tries this many at random, and every combination of dtypes and optional tensors."""
        self.try_examples()
        for mutator in self._mutators:
            for probe in self._first_guesses(mutator):
                if self._runs < requests / 3:
                    self._repaired(self._try(probe), effort=300)
        self._wander(requests // 2)
        self._cross_thresholds(self._runs + requests // 3)
        for mutator in self._mutators:
            self._try_combinations(mutator)
        self._wander(self._runs + requests // 2)
        self._cross_thresholds(self._runs + requests // 6)
        for mutator in self._mutators:
            self._pursue_losers(mutator, requests // 3)

    def try_examples(self) -> None:
        """Only the cases of test.json and bench.json."""
        for subject in self._subjects:
            for probe in subject.examples():
                self._try(probe)

    def aim_at(self, functions: Container[tuple[str, str]], requests: int) -> None:
        """Crosses the thresholds that the versions differ in, and the others in `functions`."""
        last_run = self._runs + requests
        trials = [*itertools.chain(*self.kept.values()), *self._refused]
        for trial, aim in self._thresholds.edited(trials, functions):
            if self._runs < last_run:
                self._thresholds.visit(trial, aim)

    def _try(self, probe: Probe, render: bool = False) -> Trial:
        self._runs += 1
        trial = Trial(probe, tuple(subject.run(probe) for subject in self._subjects))
        if (key := probe.key) in self._seen and not render:
            return trial
        self._seen.add(key)
        known, paths = self._paths[trial.variants], _paths(trial)
        if (render or not paths <= known) and self._shaders_matter(trial):
            traces = map(Subject.shader_trace, self._subjects, trial.outcomes)
            trial = replace(trial, in_shaders=list(itertools.chain.from_iterable(traces)))
            paths |= {(site, holds) for site, _, _, holds in trial.in_shaders}
        if is_new := not paths <= known:
            known |= paths
            (self.kept[trial.variants] if trial.is_planned else self._refused).append(trial)
        self._observe(trial, is_new or render)
        return trial

    def _first_guesses(self, mutator: Mutator) -> Iterator[Probe]:
        subject = mutator.subject
        required = [name for name, port in subject.stated.items() if not port.optional]
        small = [(1,) * rank for rank in (3, 2, 4, 1)] + [(2, 6, 12), (2, 4, 6, 8), ()]
        for shape in (small[0], *_TYPICAL_SHAPES, *small[1:]):
            probe = Probe({}, {})
            for name in required:
                rank = subject.ranks.get(name, len(shape))
                probe = mutator.with_port(probe, name, with_rank(shape, rank))
            for parameter in subject.parameters.values():
                if parameter.required:
                    first = _FIRST_VALUES.get(parameter.kind, 1)
                    probe = probe.with_value(parameter.name, (parameter.values or [first])[0])
            yield probe

    def _wander(self, last_run: int) -> None:
        while self._runs < last_run:
            self._step()

    def _pursue_losers(self, mutator: Mutator, effort: int) -> None:
        """For each variant that has not won yet, varies the requests that come nearest to it."""
        subject = mutator.subject
        index = self._subjects.index(subject)

        def has_won(variant: str) -> bool:
            return any(variants[index] == variant for variants in self.kept)

        def nearness(probe: Probe, variant: str) -> tuple[bool, int]:
            outcome = subject.run(probe, variant)
            return bool(outcome.plan), sum(holds for *_, holds in outcome.trace)

        losers = [variant for variant in subject.definition.variants if not has_won(variant)]
        planned = [trial.probe for trials in self.kept.values() for trial in trials]
        for variant in losers if planned else ():
            share = effort // len(losers)
            sample = self._random.sample(planned, min(len(planned), share // 3 + 1))
            nearest = [(nearness(probe, variant), probe) for probe in sample]
            for _ in range(share):
                if has_won(variant):
                    break
                nearest = heapq.nlargest(_PURSUED, nearest, key=lambda entry: entry[0])
                probe = mutator.mutated(self._random.choice(nearest)[1])
                if probe.key not in self._seen and probe.largest <= MAX_ELEMENTS:
                    self._try(probe)
                    nearest.insert(0, (nearness(probe, variant), probe))

    def _step(self) -> None:
        mutator = self._random.choice(self._mutators)
        if self.kept and (not self._refused or self._random.random() < 0.92):
            parent = self._recent(self._random.choice(list(self.kept.values())))
        else:
            parent = self._recent(self._refused)
        probe = parent.probe
        if parent.is_planned and self._random.random() < 0.45 and (aim := self._aim(parent)):
            probe = mutator.at_threshold(probe, aim)
        else:
            for _ in range(self._random.choice((1, 1, 1, 2, 3))):
                probe = mutator.mutated(probe)
        if probe.key in self._seen or probe.largest > MAX_ELEMENTS:
            self._runs += self._random.random() < 0.1  # An op may have few requests in all.
        elif not (trial := self._try(probe)).is_planned and self._random.random() < 0.3:
            self._repaired(trial, effort=40, parent=parent)

    def _recent(self, trials: Sequence[Trial]) -> Trial:
        """Later ones are likelier, since they have come further."""
        return trials[int(len(trials) * self._random.random() ** 0.6)]

    def _aim(self, trial: Trial) -> Comparison | None:
        """A comparison to move towards: one seldom aimed at, or one that the versions differ in."""
        numeric = [c for c in trial.comparisons() if gap(c) is not None]
        changed = trial.changed(numeric)
        if changed and self._random.random() < 0.7:
            numeric = changed
        elif self._random.random() < 0.9:
            numeric = [comparison for comparison in numeric if sites[comparison[0]].is_ordering]
        if not numeric:
            return None
        aim = min(
            self._random.choices(numeric, k=3), key=lambda c: self._aims[trial.variants, c[0]]
        )
        self._aims[trial.variants, aim[0]] += 1
        return aim

    def _cross_thresholds(self, last_run: int) -> None:
        while self._runs < last_run:
            runs = self._runs
            trials = [*itertools.chain(*self.kept.values())] or self._refused
            for trial, aim in self._thresholds.among(trials):
                if self._runs < last_run:
                    self._thresholds.visit(trial, aim)
            if self._runs == runs:
                break

    def _repaired(self, trial: Trial, effort: int, parent: Trial | None = None) -> Trial:
        """Takes any repair after which more comparisons hold, until there is a plan."""
        last_run = self._runs + effort
        held_before = parent.held() if parent and parent.is_planned else set()
        for _ in range(_REPAIR_STEPS):
            if trial.is_planned:
                break
            failed = [comparison for comparison in trial.comparisons() if not comparison[3]]
            broken = [comparison for comparison in failed if comparison[0] in held_before]
            candidates = (
                probe
                for comparison in broken[:2] + failed[:-4:-1] + failed[:3]
                for probe in repairs(self._subjects[-1], trial.probe, comparison)
                if probe.key not in self._seen
            )
            affordable = itertools.takewhile(lambda _: self._runs < last_run, candidates)
            score = len(trial.held())
            better = (
                t for t in map(self._try, affordable) if t.is_planned or len(t.held()) > score
            )
            if (following := next(better, None)) is None:
                break
            trial = following
        return trial

    def _try_combinations(self, mutator: Mutator) -> None:
        subject = mutator.subject
        index = self._subjects.index(subject)
        bases = self._bases(mutator)
        optional = omissions(subject.stated.values())
        optional += [[[name], []] for name in subject.optional_outputs]
        used = {port.dtype for port in subject.stated.values()}
        types = {name: dtypes for name, dtypes in subject.definition.types.items() if name in used}
        for choice in self._some_of([*types.values(), *optional]):
            absent = [name for names in choice[len(types) :] for name in names]
            for profile in (PLAIN, DESKTOP):
                for count, base in enumerate(bases, 1):
                    probe = base.on(profile).without(*absent)
                    for variable, dtype in zip(types, choice, strict=False):
                        probe = mutator.with_dtype(probe, variable, str(dtype))
                    status = self._try(probe).outcomes[index].status
                    if count >= _BASES_PER_COMBINATION.get(status, _LEAST_BASES):
                        break

    def _bases(self, mutator: Mutator) -> list[Probe]:
        """Small requests that have a plan, each made up to have every optional tensor."""

        def fullness(probe: Probe) -> tuple[int, bool, int]:
            return -len(probe.shapes) - len(probe.outputs), 0 in probe.sizes, probe.largest

        ranked = [sorted((t.probe for t in trials), key=fullness) for trials in self.kept.values()]
        spread = [
            probes[index * index]
            for probes in ranked
            for index in range(4)
            if index * index < len(probes)
        ]
        fullest = sorted(spread, key=lambda probe: fullness(probe)[:2])
        # A size of 1 often has a variant of its own, which would hide the others.
        general = sorted(fullest, key=lambda probe: min(probe.sizes, default=0) < 2)
        bases = itertools.chain.from_iterable(zip(fullest, general, strict=True))
        made_up = []
        for probe in bases:
            for name in mutator.subject.stated:
                if name not in probe.shapes:
                    probe = mutator.with_port(probe, name, mutator.shapes_for(probe, name)[0])
            made_up.append(replace(probe, outputs=frozenset(mutator.subject.optional_outputs)))
        return list({probe.key: probe for probe in made_up}.values())

    def _some_of(self, options: Sequence[Sequence[object]]) -> Iterable[Sequence[Any]]:
        if math.prod(map(len, options)) <= _COMBINATIONS:
            return itertools.product(*options)
        return ([self._random.choice(o) for o in options] for _ in range(_COMBINATIONS))


def _paths(trial: Trial) -> set[Hashable]:
    paths: set[Hashable] = {(site, holds) for site, _, _, holds in trial.comparisons()}
    probe = trial.probe
    if trial.is_planned:
        paths |= {
            (c[0], "at", distance)
            for c in trial.comparisons()
            if sites[c[0]].is_ordering and (distance := gap(c)) in (-1, 0, 1)
        }
        # The more sizes differ, the more freely each can be changed.
        paths |= {("distinct", len(probe.sizes)), ("bits", probe.largest.bit_length() // 3)}
        paths |= {probe.profile, *probe.dtypes.items(), *probe.outputs}
    paths.add(("ports", len(probe.shapes), len(probe.outputs)))
    return paths
