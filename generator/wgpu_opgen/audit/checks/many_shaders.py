"""Ops that compile a shader for too many of the sizes along one axis."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ...runtime.planning.plan import Pass
from ..probe import Probe
from ..search import Search
from ..subject import Outcome, Subject
from .base import Check, Finding

MOST_SHADERS = 40
SIZES = range(1, 4097)
_SAMPLE = sorted(
    {*range(1, 21)}
    | {int(2 ** (step / 2)) // 4 * 4 - below for step in range(9, 25) for below in (0, 1, 2)}
)
"""Sizes of every magnitude, with each remainder that sets the width of a load."""
_MANY = sorted({*SIZES[:128], *SIZES[::13], *_SAMPLE})
_MOST_SWEEPS = 24


@dataclass(frozen=True)
class Sweep:
    """A request with one axis left open. The other slots are those that must agree with it."""

    probe: Probe
    slots: tuple[tuple[str, int], ...]

    def at(self, size: int) -> Probe:
        probe = self.probe
        for name, axis in self.slots:
            probe = probe.with_size(name, axis, size)
        return probe

    def shaders(self, subject: Subject, sizes: Iterable[int]) -> Iterator[Pass]:
        """A pass for each shader value that the sizes give."""
        seen = set()
        for size in sizes:
            for step in subject.renderable(subject.run(self.at(size))):
                if (key := step.code_key) not in seen:
                    seen.add(key)
                    yield step

    def __str__(self) -> str:
        name, axis = self.slots[0]
        return f"axis {axis} of {name}"


def sweeps(subject: Subject, probes: Iterable[Probe]) -> Iterator[Sweep]:
    """One for each axis of each request that can change, alone or with its like in other ports."""
    seen = set()
    for probe in probes:
        for name, axis, size in probe.slots():
            alone = Sweep(probe, ((name, axis),))
            together = Sweep(probe, (*alone.slots, *_alike(probe, name, axis)))
            for sweep in (alone, together):
                if subject.run(sweep.at(2 * size or 2)).plan:
                    if (key := (sweep.at(0).key, frozenset(sweep.slots))) not in seen:
                        seen.add(key)
                        yield sweep
                    break


def _alike(probe: Probe, name: str, axis: int) -> Iterator[tuple[str, int]]:
    """In each other port the axis of the same size, and of several the one that lines up best."""
    own = probe.shapes[name]
    for other, shape in probe.shapes.items():
        axes = [index for index, size in enumerate(shape) if size == own[axis]]
        if other != name and axes:
            aligned = axis - len(own) + len(shape)
            yield other, aligned if aligned in axes else axes[-1]


def most_varied_first(subject: Subject, candidates: Iterable[Sweep]) -> list[tuple[int, Sweep]]:
    """Each with the number of shader values that a sample of its sizes gives."""
    counted = [(len(list(sweep.shaders(subject, _SAMPLE))), sweep) for sweep in candidates]
    return sorted(counted, key=lambda pair: -pair[0])


class ManyShaders(Check):
    def __init__(self, subject: Subject, sweeps_all: bool) -> None:
        super().__init__(subject)
        self._sizes = SIZES if sweeps_all else _MANY
        self._by_variant: dict[str, Probe] = {}

    def observe(self, probe: Probe, outcome: Outcome, is_new: bool) -> None:
        # A request that recurs is meant to have a shader of its own.
        if outcome.variant and self.subject.renderable(outcome) and not probe.device.exact_sizes:
            self._by_variant.setdefault(outcome.variant, probe)

    def findings(self, search: Search) -> Iterator[Finding]:
        found = itertools.islice(sweeps(self.subject, self._by_variant.values()), _MOST_SWEEPS)
        for rank, (count, sweep) in enumerate(most_varied_first(self.subject, found)):
            suspect = count > MOST_SHADERS or (rank == 0 and count > MOST_SHADERS // 4)
            if suspect and self._has_too_many(sweep):
                message = (
                    f"the sizes from 1 to {SIZES[-1]:,} along {sweep} need more than "
                    f"{MOST_SHADERS} shaders; print a size only if device.exactSizes"
                )
                yield Finding("warning", "many-shaders", self.manifest.place, message, sweep.probe)
                return

    def _has_too_many(self, sweep: Sweep) -> bool:
        texts = set()
        for step in sweep.shaders(self.subject, self._sizes):
            # One that cannot be rendered is another check's to report.
            if text := self.subject.rendering(step).text:
                texts.add(text)
            if len(texts) > MOST_SHADERS:
                return True
        return False
