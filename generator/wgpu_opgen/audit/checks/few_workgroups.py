"""Large requests that leave most of a GPU idle."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from ...runtime.language.dtypes import DTYPES
from ...runtime.language.wording import listed
from ...runtime.planning.bindings import Storage, Uniform
from ...runtime.planning.buffers import Port
from ...runtime.planning.plan import Pass, Plan
from ...runtime.planning.wgsl import without_comments
from ..probe import Probe
from ..search import Search
from ..shrinking import smallest
from ..subject import Outcome, Subject
from .base import Check, Finding

_LARGE_ELEMENTS = 2**20
_ENOUGH_WORKGROUPS = 8
_VARIANTS_NAMED = 3
_FEW_ITERATIONS = 1024
_LOOP = re.compile(r"\bfor\s*\([^;]*;([^;]*);|\b(?:loop|while)\b")


class FewWorkgroups(Check):
    def __init__(self, subject: Subject) -> None:
        super().__init__(subject)
        self._samples = any(port.sampled for port in self.manifest.inputs)
        self._recurs = any(port.sequential for port in self.manifest.inputs)
        self._starved: dict[str, dict[str, tuple[Probe, Pass]]] = defaultdict(dict)
        """By template, and then by variant."""

    def observe(self, probe: Probe, outcome: Outcome, is_new: bool) -> None:
        if (plan := outcome.plan) and not self._recurs:
            for step in filter(partial(_is_starved, plan, self._samples), plan.passes):
                if self._may_take_long(step):
                    self._starved[step.shader.template].setdefault(plan.variant, (probe, step))

    def _may_take_long(self, step: Pass) -> bool:
        """Without a long loop it reads only a little of a large tensor, as a crop does."""
        text = self.subject.rendering(step).text
        if text is None:
            return True
        return not all(_is_short(loop, step) for loop in _LOOP.findall(without_comments(text)))

    def findings(self, search: Search) -> Iterator[Finding]:
        places = {variant.id: variant.place for variant in self.manifest.selection_order}
        for by_variant in self._starved.values():
            first, *others = by_variant
            probe, step = by_variant[first]
            count = math.prod(step.dispatch)
            message = f"{step.name} gives a large request only {count} workgroup{'s' * (count > 1)}"
            if len(others) > _VARIANTS_NAMED:
                message += f"; likewise {len(others)} more variants"
            elif others:
                message += f"; likewise {listed(others, 'and')}"
            example = smallest(self.subject, probe, partial(self._is_alike, probe))
            yield Finding("warning", "few-workgroups", places[first], message, example)

    def _is_alike(self, probe: Probe, simpler: Probe) -> bool:
        """The example has to stay large, so only what has no bearing is taken out of it."""
        if not simpler.shapes.items() <= probe.shapes.items():
            return False
        return repr(self.subject.run(simpler).plan) == repr(self.subject.run(probe).plan)


def _is_starved(plan: Plan, samples: bool, step: Pass) -> bool:
    if not 0 < math.prod(step.dispatch) < _ENOUGH_WORKGROUPS:
        return False
    busy = (other for other in plan.passes if math.prod(other.dispatch) >= _ENOUGH_WORKGROUPS)
    if any(_written_ports(step) & _written_ports(other) for other in busy):
        return False  # It writes only a tail or a patch.
    buffers = [binding for binding in step.bindings if isinstance(binding, Storage)]
    # A pass that merges an earlier one's results may bind a large input for a value or two.
    merges = any(not b.writable and not isinstance(b.source, Port) for b in buffers)
    bound = [b.source for b in buffers if isinstance(b.source, Port) and (b.writable or not merges)]
    # A large input may be a table, of which only what the indices name is read.
    has_indices = any(DTYPES[port.dtype].wgsl[0] != "f" for port in plan.inputs.values())
    sizing = plan.outputs.values() if has_indices or samples else bound
    return all(any(port.numel >= _LARGE_ELEMENTS for port in ports) for ports in (bound, sizing))


def _written_ports(step: Pass) -> set[Port]:
    sources = (b.source for b in step.bindings if isinstance(b, Storage) and b.writable)
    return {source for source in sources if isinstance(source, Port)}


def _is_short(condition: str, step: Pass) -> bool:
    """Whether a loop counts up to a small number, or is bounded by uniforms that are small."""
    uniforms = (binding for binding in step.bindings if isinstance(binding, Uniform))
    fields = {f"{u.name}.{key}": field.value for u in uniforms for key, field in u.fields.items()}
    bounds = [fields[name] for name in re.findall(r"\w+\.\w+", condition) if name in fields]
    bounds += map(int, re.findall(r"<=?\s*(\d+)[ui]?\s*$", condition))
    return bool(bounds) and max(bounds) <= _FEW_ITERATIONS
