"""Looks for the values of an op's tunables that are fastest on one device."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import geometric_mean
from types import ModuleType
from typing import Any

import numpy as np

from .calling import Caller, with_outputs, work_of
from .case import TOLERANCES, Case, Tolerance
from .checking import mismatch, reason_to_skip, run_case
from .on_gpu import gpu_inputs
from .shrinking import shrunk, unlimited
from .timing import seconds_in_rotation, sets_needed

Tunables = Mapping[str, Any]

LEAST_GAIN = 1.03
"""A smaller gain could be noise, and is not worth leaving a default for."""


@dataclass(frozen=True)
class Trial:
    tunable: str
    value: Any
    chosen: bool = False
    speedup: float | None = None
    """The geometric mean over the cases whose plan the value changes."""
    cases: int = 0
    fault: str | None = None
    """Why the value cannot be used."""


@dataclass
class Tuner:
    package: ModuleType
    op_id: str
    device: Any
    poisoning_device: Any
    """For checks, or an unwritten element could hold the right value from an earlier call."""
    budget: float
    """Seconds for each timing."""
    tests: list[Case] = field(default_factory=list)
    cases: list[Case] = field(default_factory=list)
    chosen: dict[str, Any] = field(default_factory=dict)

    def add_test(self, test: Case) -> str | None:
        """Says why not, if the test is skipped or the defaults fail it, so it judges no value."""
        test = replace(test, variant=None)
        outcome = run_case(self.package, self.op_id, test, self.poisoning_device)
        if outcome.status == "failed":
            return f"the defaults fail it: {_first_line(outcome.reason)}"
        if outcome.status == "skipped":
            return outcome.reason
        self.tests.append(test)
        return None

    def add_case(self, case: Case, max_bytes: int) -> str | None:
        """Says why not, if the device cannot run the case, even shrunk."""
        roomy = unlimited(self.device.info)
        if reason := reason_to_skip(case, roomy):
            return reason

        def is_valid(smaller: Case) -> bool:
            try:
                self._caller(smaller).plan(roomy)
            except self.package.Error:
                return False
            return True

        try:
            case = shrunk(with_outputs(case, self._caller(case).plan(roomy)), max_bytes, is_valid)
            self._caller(case).plan(self.device)
            self._caller(case)(gpu_inputs(self.package, self.device, case))
        except self.package.Error as error:
            return _first_line(error)
        self.cases.append(case)
        return None

    def sweep(self, tunable: str, values: Sequence[Any]) -> Iterator[Trial]:
        """Tries each value with the others as chosen so far, and keeps the fastest right one."""
        affected: dict[Any, list[Case]] = {}
        for value in values:
            try:
                changed = [case for case in self.cases if self._changes(case, {tunable: value})]
            except self.package.Error as error:
                yield Trial(tunable, value, fault=_first_line(error))
            else:
                affected |= {value: changed} if changed else {}
        speedups: dict[Any, list[float]] = {value: [] for value in affected}
        for case in self.cases:
            if candidates := [value for value in affected if case in affected[value]]:
                for value, speedup in self._speedups(case, tunable, candidates):
                    speedups[value].append(speedup)
        means = {v: geometric_mean(s) if all(s) else 0 for v, s in speedups.items()}
        # A gain in many cases counts for more than the same gain in one.
        for value in sorted(means, key=lambda v: means[v] ** len(affected[v]), reverse=True):
            trial = Trial(tunable, value, speedup=means[value], cases=len(affected[value]))
            if not means[value] or (means[value] >= LEAST_GAIN and tunable not in self.chosen):
                fault = self._fault({tunable: value}, affected[value])
                trial = replace(trial, chosen=bool(means[value]) and not fault, fault=fault)
            if trial.chosen:
                self.chosen[tunable] = value
            yield trial

    def _caller(self, case: Case, more: Tunables | None = None) -> Caller:
        return Caller(self.package, self.op_id, case, {**self.chosen, **(more or {})})

    def _changes(self, case: Case, tunables: Tunables) -> bool:
        plans = (self._caller(case, more).plan(self.device) for more in (None, tunables))
        return len(set(map(work_of, plans))) > 1

    def _speedups(self, case: Case, tunable: str, values: list[Any]) -> Iterator[tuple[Any, float]]:
        """0 for a value whose shaders the device refuses."""
        count = sets_needed(case.moved_bytes)
        sets = [gpu_inputs(self.package, self.device, case) for _ in range(count)]

        def seconds(caller: Callable[[Any], object]) -> float:
            return seconds_in_rotation(caller, sets, self.device.synchronize, self.budget)

        # The present choice is timed on both sides, so a change of clock speed favours no value.
        before = seconds(self._caller(case))
        for value in values:
            try:
                tried = seconds(self._caller(case, {tunable: value}))
            except self.package.Error:
                yield value, 0
                continue
            after = seconds(self._caller(case))
            yield value, min(before, after) / tried
            before = after

    def _fault(self, tunables: Tunables, cases: Sequence[Case]) -> str | None:
        for test in self.tests:
            outcome = run_case(
                self.package, self.op_id, test, self.poisoning_device, self.chosen | dict(tunables)
            )
            if outcome.status == "failed":
                return f"fails the test {test.name}: {_first_line(outcome.reason)}"
        for case in cases:
            inputs = gpu_inputs(self.package, self.poisoning_device, case)
            defaults = Caller(self.package, self.op_id, case).results(inputs)
            try:
                results = self._caller(case, tunables).results(inputs)
            except self.package.Error as error:
                return _first_line(error)
            for name, result in results.items():
                expected = np.asarray(defaults[name])
                if fault := mismatch(np.asarray(result), expected, _tolerance_between(expected)):
                    return f"differs from the defaults in {case.name}: {name} {fault}"
        return None


def _first_line(message: object) -> str:
    return str(message).partition("\n")[0]


def _tolerance_between(expected: Any) -> Tolerance:
    """For two results that may each be off, in proportion to the size of the values."""
    if expected.dtype.name not in TOLERANCES:
        return Tolerance()
    one = TOLERANCES[expected.dtype.name]
    largest = float(np.abs(expected).max(initial=0, where=np.isfinite(expected)))
    smallest = float(np.finfo(expected.dtype).smallest_subnormal)
    return Tolerance(2 * one.absolute * largest + smallest, 2 * one.relative)
