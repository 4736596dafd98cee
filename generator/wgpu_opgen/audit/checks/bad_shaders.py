"""Shaders that wgpu refuses, or whose workgroup is too small for their dispatch."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from functools import lru_cache
from typing import NamedTuple

from ...problems import Place
from ...runtime.gpu.webgpu import shader_position
from ...runtime.language.errors import PlanError
from ...runtime.language.wording import listed
from ...runtime.planning.origins import origins
from ...runtime.planning.plan import Pass
from ...runtime.planning.wgsl import Position
from ...runtime.planning.workgroup_size import size_mismatch
from .. import compiling
from ..probe import Probe
from ..search import Search
from ..shrinking import smallest
from ..subject import Outcome, Subject
from .base import Check, Finding

_NUMBER = re.compile(r"(?<!vec)(?<!\b[fiu])(?<!\d)\d+")
"""A size or a counter, as against part of a type's name."""


class _Fault(NamedTuple):
    check: str
    message: str
    position: Position | None

    @property
    def kind(self) -> str:
        """What the faults share that one mistake causes in shaders of other sizes."""
        return re.sub(r"\d+", "", self.message.partition("\n")[0])


class _Found(NamedTuple):
    probe: Probe
    variants: dict[str, None]


class BadShaders(Check):
    """Compiles, for each pass of each variant, every shader with a new line, numbers aside."""

    def __init__(self, subject: Subject, builds_all: bool) -> None:
        """Unless it `builds_all`, only a pass's first shader is made into a pipeline."""
        super().__init__(subject)
        self._builds_all = builds_all
        self._seen: set[Hashable] = set()
        self._lines: dict[tuple[str | None, str], set[str]] = defaultdict(set)
        self._faults: dict[tuple[str, str], _Found] = {}
        self._failed: set[tuple[str | None, str]] = set()
        self.compiled = 0
        self.left_out = Counter[str]()
        """The shaders that were not compiled, by the reason."""

    def observe(self, probe: Probe, outcome: Outcome, is_new: bool) -> None:
        for step in self.subject.renderable(outcome):
            owner = outcome.variant, step.name
            # A template may print a dtype, or lack a binding, without making any comparison.
            form = owner, *probe.dtypes.values(), len(step.bindings)
            if not is_new and form in self._seen:
                continue
            key = owner, step.code_key, step.per_workgroup
            is_known = key in self._seen
            self._seen |= {form, key}
            if is_known or not (text := self.subject.rendering(step).text):
                continue
            lines = set(map(_outline, text.split("\n")))
            is_novel = not lines <= self._lines[owner]
            builds = self._builds_all or not self._lines[owner]
            self._lines[owner] |= lines
            # One fault for each pass is enough, and an abort costs a new process.
            if owner in self._failed or not (is_novel or size_mismatch(step, text)):
                continue
            if fault := self._fault(step, builds):
                self._failed.add(owner)
                found = self._faults.setdefault(
                    (step.shader.template, fault.kind), _Found(probe, {})
                )
                found.variants[str(outcome.variant)] = None

    def _fault(self, step: Pass, builds: bool = True) -> _Fault | None:
        try:
            wgsl = step.wgsl
        except PlanError:
            return None  # Another check reports it.
        if mismatch := size_mismatch(step, wgsl):
            return _Fault("workgroup-size", *mismatch)
        if isinstance(adapter := compiling.adapter(), str):
            self.left_out[adapter] += 1
        elif feature := adapter.lacks(step):
            self.left_out[f"{adapter.name} lacks {feature}"] += 1
        else:
            self.compiled += 1
            if message := compiling.fault_in(step, builds and adapter.can_run(step)):
                return _Fault("bad-shader", message, shader_position(message, wgsl))
        return None

    def findings(self, search: Search) -> Iterator[Finding]:
        counts = self.compiled, self.left_out.copy()
        for (template, kind), (probe, variants) in self._faults.items():
            yield self._finding(template, kind, probe, list(variants))
        self.compiled, self.left_out = counts

    def _finding(self, template: str, kind: str, probe: Probe, variants: list[str]) -> Finding:
        def fault_for(probe: Probe) -> tuple[int, _Fault] | None:
            for index, step in enumerate(self._passes(probe)):
                fault = step.shader.template == template and self._fault(step)
                if fault and fault.kind == kind:
                    return index, fault
            return None

        example = probe if compiling.ABORTS in kind else smallest(self.subject, probe, fault_for)
        located = fault_for(example)
        assert located
        index, fault = located
        trail = fault.position and origins(
            lambda: self._passes(example)[index], fault.position, self.subject.source_lines
        )
        files = self.subject.template_files
        places = [Place(files[file], f"line {line}") for file, line in trail or ()]
        first, *callers = places or [Place(files[template])]
        headline, *excerpt = filter(str.strip, fault.message.split("\n"))
        details = [*excerpt, *(f"called from {place}" for place in callers)]
        details.append(f"in the variant{'s' * (len(variants) > 1)} {listed(variants, 'and')}")
        return Finding("error", fault.check, first, headline, example, tuple(details))

    def _passes(self, probe: Probe) -> list[Pass]:
        return self.subject.renderable(self.subject.run(probe))


@lru_cache(maxsize=2**16)
def _outline(line: str) -> str:
    return _NUMBER.sub("", line)
