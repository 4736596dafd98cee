"""The result of comparing two versions, as text, Markdown or JSON."""

import json
import re
import textwrap
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ..runtime.language.wording import listed
from .changes import Change
from .naming import without_op_name

_WIDTH = 100


@dataclass(frozen=True)
class OpDiff:
    op: str
    signature: list[str]
    changes: list[Change] = field(default_factory=list)
    tried: int = 0
    edited_files: frozenset[Hashable] = frozenset()
    """Two ops have one in common if one edit to a file reaches both."""
    has_same_code: bool = False

    def __bool__(self) -> bool:
        return bool(self.signature or self.changes)


@dataclass(frozen=True)
class Section:
    """What a set of ops have in common. The examples are of the first."""

    ops: tuple[str, ...]
    signature: list[str] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)

    @property
    def title(self) -> str:
        return self.ops[0] if len(self.ops) == 1 else f"{len(self.ops)} ops"

    def example(self, change: Change) -> str:
        return f"{self.ops[0]}, " * (len(self.ops) > 1) + str(change.example)


@dataclass(frozen=True)
class Diff:
    ops: Sequence[OpDiff]
    """Those whose sources differ."""
    untouched: int

    @property
    def sections(self) -> list[Section]:
        """Each finding once. Ops share one if they have the same, and an edited file too."""
        findings: list[tuple[str | Change, list[OpDiff]]] = []
        groups: dict[Hashable, list[list[OpDiff]]] = defaultdict(list)
        for op in self.ops:
            found: list[str | Change] = [*op.signature, *op.changes]
            for finding in found:
                alike = groups[finding if isinstance(finding, str) else finding.identity]
                if group := next((g for g in alike if g[0].edited_files & op.edited_files), None):
                    group.append(op)
                else:
                    alike.append([op])
                    findings.append((finding, alike[-1]))
        sections: dict[tuple[str, ...], Section] = {}
        for finding, group in findings:
            ids = tuple(op.op for op in group)
            section = sections.setdefault(ids, Section(ids))
            if isinstance(finding, str):
                section.signature.append(finding)
            else:
                summary = without_op_name(ids[0], finding.summary) if ids[1:] else finding.summary
                section.changes.append(replace(finding, summary=summary))
        return sorted(sections.values(), key=lambda section: (-len(section.ops), section.ops))

    @property
    def conclusion(self) -> str:
        def ops(count: int) -> str:
            return f"{count} op{'s' * (count != 1)}"

        changed, tried = sum(map(bool, self.ops)), sum(op.tried for op in self.ops)
        sentences = [f"{ops(changed)} changed." if changed else "No change of behaviour was found."]
        if tried:
            searched = sum(bool(op.tried) for op in self.ops)
            sentences.append(f"Tried {tried:,} requests on {ops(searched)}; others may differ too.")
        if same := sum(op.has_same_code for op in self.ops):
            sentences.append(f"The edits leave the code of {ops(same)} the same.")
        if self.untouched:
            sentences.append(f"The sources of {ops(self.untouched)} are the same.")
        return " ".join(sentences)


def as_text(diff: Diff) -> str:
    def lines() -> Iterator[str]:
        for section in diff.sections:
            if len(section.ops) > 1:
                heading = f"{section.title}: {listed(section.ops, 'and')}"
                yield textwrap.fill(heading, _WIDTH, break_on_hyphens=False)
            else:
                yield section.title
            yield from (f"  {line}" for line in section.signature)
            for change in section.changes:
                yield f"  {change.summary}"
                for label, text in (
                    ("for", section.example(change)),
                    ("was", change.before),
                    ("now", change.after),
                ):
                    yield f"    {label} {textwrap.indent(text, 8 * ' ').lstrip()}"
            yield ""
        yield diff.conclusion

    return "\n".join(lines())


def as_markdown(diff: Diff) -> str:
    def blocks() -> Iterator[str]:
        for section in diff.sections:
            yield f"### {section.title}"
            if len(section.ops) > 1:
                yield _escaped(listed(section.ops, "and"))
            if section.signature:
                yield "\n".join(f"- {_escaped(line)}" for line in section.signature)
            for change in section.changes:
                yield f"**{_escaped(change.summary[0].upper() + change.summary[1:])}**"
                body = [f"  {section.example(change)}", textwrap.indent(change.before, "- ")]
                body.append(textwrap.indent(change.after, "+ "))
                fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", "".join(body)))])
                yield "\n".join([f"{fence}diff", *body, fence])
        yield diff.conclusion

    return "\n\n".join(blocks())


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*<\[]|\b_|_\b", r"\\\g<0>", text)


def as_json(diff: Diff) -> str:
    ops = {
        op.op: {"requests": op.tried, "same_code": op.has_same_code, **_findings(op)}
        for op in diff.ops
    }
    findings = [{"ops": section.ops, **_findings(section)} for section in diff.sections]
    document = {"format": 1, "untouched": diff.untouched, "ops": ops, "findings": findings}
    return json.dumps(document, indent=2)


def _findings(owner: OpDiff | Section) -> dict[str, Any]:
    changes = [
        {
            "kind": change.kind,
            "summary": change.summary,
            "example": change.example.to_json(),
            "before": change.before,
            "after": change.after,
        }
        for change in owner.changes
    ]
    return {"signature": owner.signature, "changes": changes}


FORMATS = {"text": as_text, "markdown": as_markdown, "json": as_json}
