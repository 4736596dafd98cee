"""How an op's behaviour differs between two versions."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any

from ..model import Manifest
from ..runtime.language.errors import PlanError
from ..runtime.language.values import Record, plain
from ..runtime.planning.bindings import Storage, Uniform
from ..runtime.planning.plan import Pass, Plan
from ..runtime.planning.shader import Template
from .edits import Edit
from .loading import module_of
from .naming import without_op_name
from .probe import Probe
from .search import Search
from .shrinking import smallest
from .subject import Outcome, Status, Subject
from .trial import Trial

KINDS = ("lost", "gained", "variant", "passes", "grid", "shader", "uniforms", "buffers", "outputs")
_EXCERPT_LINES = 6


Key = tuple[Hashable, ...]
"""A kind of change, and what tells it from others of that kind."""


@dataclass(frozen=True)
class Change:
    kind: str
    summary: str
    example: Probe
    before: str
    after: str
    identity: Key
    """The same in each op that has this change from a strategy."""


def in_order(changes: Iterable[Change]) -> list[Change]:
    return sorted(changes, key=lambda change: (KINDS.index(change.kind), change.summary))


class Comparer:
    def __init__(self, old: Subject, new: Subject, edits: frozenset[Edit], seed: int) -> None:
        self.old, self.new = old, new
        self._edits = edits
        self._templates_are_edited = any(edit.is_in_shaders for edit in edits)
        self._examples: dict[Key, Probe] = {}
        self.search = Search([old, new], self._observe, seed, self._shaders_matter)

    def changes(self, requests: int) -> list[Change]:
        self.search.run(requests)
        self.search.aim_at(self._edits, requests // 2)
        found = []
        for key, probe in self._examples.items():

            def shown(probe: Probe, key: Key = key) -> tuple[Outcome, Outcome] | None:
                old, new = self.old.run(probe), self.new.run(probe)
                return (old, new) if key in self._keys(old, new, True, key.__eq__) else None

            example = smallest(self.old, probe, shown)
            outcomes = shown(example)
            assert outcomes
            found.append(_change(self.new.manifest, key, example, *outcomes))
        return in_order(found)

    def _shaders_matter(self, trial: Trial) -> bool:
        old, new = (outcome.plan for outcome in trial.outcomes)
        if self._templates_are_edited:
            return True
        if not (old and new and old.variant == new.variant):
            return False
        return list(map(_values, old.passes)) != list(map(_values, new.passes))

    def _observe(self, trial: Trial, is_new: bool) -> None:
        old, new = trial.outcomes
        for key in self._keys(old, new, is_new, lambda key: key not in self._examples):
            self._examples.setdefault(key, trial.probe)

    def _keys(
        self, old: Outcome, new: Outcome, render: bool, is_wanted: Callable[[Key], bool]
    ) -> Iterator[Key]:
        """Of the kinds that are slow to check, only those that are wanted."""
        if old.plan and new.plan:
            yield from self._plan_keys(old.plan, new.plan, render, is_wanted)
        elif old.plan:
            yield "lost", _cause(new, old.plan)
        elif new.plan:
            yield "gained", _cause(old, new.plan)

    def _plan_keys(
        self, old: Plan, new: Plan, render: bool, is_wanted: Callable[[Key], bool]
    ) -> Iterator[Key]:
        if is_wanted(("outputs",)) and _outputs(old) != _outputs(new):
            yield ("outputs",)
        if old.variant != new.variant:
            yield "variant", old.variant, new.variant
        elif len(old.passes) != len(new.passes):
            yield "passes", new.variant
        else:
            for before, after in zip(old.passes, new.passes, strict=True):
                where = new.variant, after.name
                if before.dispatch != after.dispatch:
                    yield "grid", *where
                if not (before.runs and after.runs):
                    continue
                for kind, lines in (("uniforms", _uniforms), ("buffers", _buffers)):
                    if is_wanted((kind, *where)) and lines(before) != lines(after):
                        yield kind, *where
                if is_wanted(("shader", *where)) and self._shaders_differ(before, after, render):
                    yield "shader", *where

    def _shaders_differ(self, old: Pass, new: Pass, render: bool) -> bool:
        """Rendering is slow. Where the values are alike, it is done only if `render`."""
        same_file = old.shader.template == new.shader.template
        before, after = _values(old), _values(new)
        alike = same_file and _alike(before, after)
        if isinstance(old.shader, Template):
            return not alike
        unedited = not self._templates_are_edited and before == after
        if alike and (unedited or not render):
            return False
        texts = self.old.rendering(old).text, self.new.rendering(new).text
        if None in texts:
            return _text(old) != _text(new)
        return str(texts[0]).strip() != str(texts[1]).strip()


def _cause(refusal: Outcome, plan: Plan) -> Hashable:
    if refusal.status is Status.UNSERVED:
        return plan.variant
    if refusal.selection:
        decline = refusal.selection.declines[0]
        return module_of(decline.code.co_filename), decline.line
    return re.sub(r"-?\d+\b(?<!float16)(?<!float32)", "N", refusal.error)


def _values(step: Pass) -> dict[str, Any]:
    values = step.shader.values if isinstance(step.shader, Template) else vars(step.shader)
    return {name: _as_data(value) for name, value in values.items()}


def _as_data(value: Any) -> Any:
    """Each version has its own class for a record, so no two of them are equal."""
    if isinstance(value, Record):
        value = vars(value)
    if isinstance(value, dict):
        return {name: _as_data(item) for name, item in value.items()}
    return tuple(map(_as_data, value)) if isinstance(value, tuple) else value


def _alike(old: dict[str, Any], new: dict[str, Any]) -> bool:
    """Whether they are equal, but for values that have been renamed."""
    if any(old[name] != new[name] for name in old.keys() & new.keys()):
        return False
    gone = Counter(repr(old[name]) for name in old.keys() - new.keys())
    return gone == Counter(repr(new[name]) for name in new.keys() - old.keys())


def _text(step: Pass) -> str:
    if isinstance(step.shader, Template):
        return "\n".join(
            [step.shader.template, *(f"{k} = {v!r}" for k, v in _values(step).items())]
        )
    try:
        return step.wgsl.strip()
    except PlanError as error:
        return str(error)


def _outputs(plan: Plan) -> list[str]:
    checks = [str(check) for check in plan.checks]
    ranges = [
        f"{name} in [{plain(low)}, {plain(high)})" for name, (low, high) in plan.ranges.items()
    ]
    return [f"{name}: {port.spec}" for name, port in plan.outputs.items()] + ranges + checks


def _uniforms(step: Pass) -> list[str]:
    return [
        f"{binding.name}.{name}: {field.type} = {plain(field.value)}"
        for binding in step.bindings
        if isinstance(binding, Uniform)
        for name, field in binding.fields.items()
    ]


def _buffers(step: Pass) -> list[str]:
    lines = [
        f"{binding.declaration} is {binding.source.name}, {binding.source.nbytes} bytes"
        + ", zeroed" * getattr(binding.source, "zeroed", False)
        if isinstance(binding, Storage)
        else binding.declaration
        for binding in step.bindings
    ]
    lines += [f"skipped if {a} is {b}" for a, b in step.view_alias]
    return lines + ["then submits"] * step.submit_after


def _grid(step: Pass) -> str:
    return " x ".join(map(str, step.dispatch))


def _overview(outcome: Outcome) -> str:
    if not outcome.plan:
        return outcome.reason
    passes = ", ".join(
        f"{step.name} {_grid(step)}" for step in outcome.plan.passes[:_EXCERPT_LINES]
    )
    return f"{outcome.plan.variant} ({passes})"


def _excerpts(old: list[str], new: list[str]) -> list[str]:
    """The first lines that differ, on each side."""
    edits = [edit for edit in SequenceMatcher(None, old, new).get_opcodes() if edit[0] != "equal"]
    sides = (
        [line for _, start, end, _, _ in edits for line in old[start:end]],
        [line for _, _, _, start, end in edits for line in new[start:end]],
    )
    return ["\n".join(map(str.strip, lines[:_EXCERPT_LINES])) or "(nothing)" for lines in sides]


def _change(op: Manifest, key: Key, example: Probe, old: Outcome, new: Outcome) -> Change:
    kind = str(key[0])
    sides = [_overview(old), _overview(new)]
    if not (old.plan and new.plan):
        summary = "some requests lose support" if old.plan else "some requests gain support"
    elif kind == "variant":
        summary = f"some requests go to {new.variant} instead of {old.variant}"
    elif kind == "passes":
        summary = f"{new.variant} runs other passes"
    elif kind == "outputs":
        summary = "outputs or allowed ranges differ"
        sides = _excerpts(_outputs(old.plan), _outputs(new.plan))
    else:
        lines = {
            "grid": lambda step: [_grid(step)],
            "shader": lambda step: _text(step).split("\n"),
            "uniforms": _uniforms,
            "buffers": _buffers,
        }[kind]
        pairs = zip(old.plan.passes, new.plan.passes, strict=True)
        described = ((lines(a), lines(b)) for a, b in pairs if b.name == key[2])
        sides = _excerpts(*next((a, b) for a, b in described if a != b))
        summary = (
            f"{key[2]} in {new.variant} gets {'other' if kind[-1] == 's' else 'another'} {kind}"
        )
    identity = (without_op_name(op.id, part) if isinstance(part, str) else part for part in key)
    return Change(kind, summary, example, sides[0], sides[1], tuple(identity))
