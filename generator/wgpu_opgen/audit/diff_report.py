"""The result of comparing two versions, as text, Markdown or JSON."""

import json
import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from .changes import Change


@dataclass(frozen=True)
class OpDiff:
    op: str
    signature: list[str]
    changes: list[Change] = field(default_factory=list)
    tried: int = 0

    def __bool__(self) -> bool:
        return bool(self.signature or self.changes)


@dataclass(frozen=True)
class Diff:
    ops: Sequence[OpDiff]
    """Those whose sources differ."""
    untouched: int

    @property
    def conclusion(self) -> str:
        def ops(count: int) -> str:
            return f"{count} op{'s' * (count != 1)}"

        changed, tried = sum(map(bool, self.ops)), sum(op.tried for op in self.ops)
        sentences = [f"{ops(changed)} changed." if changed else "No change of behaviour was found."]
        if tried:
            searched = sum(bool(op.tried) for op in self.ops)
            sentences.append(f"Tried {tried:,} requests on {ops(searched)}; others may differ too.")
        if self.untouched:
            sentences.append(f"The sources of {ops(self.untouched)} are the same.")
        return " ".join(sentences)


def as_text(diff: Diff) -> str:
    def lines() -> Iterator[str]:
        for op in filter(None, diff.ops):
            yield op.op
            yield from (f"  {line}" for line in op.signature)
            for change in op.changes:
                yield f"  {change.summary}"
                for label, text in (
                    ("for", change.example),
                    ("was", change.before),
                    ("now", change.after),
                ):
                    yield f"    {label} {textwrap.indent(str(text), 8 * ' ').lstrip()}"
            yield ""
        yield diff.conclusion

    return "\n".join(lines())


def as_markdown(diff: Diff) -> str:
    def blocks() -> Iterator[str]:
        for op in filter(None, diff.ops):
            yield f"### {op.op}"
            if op.signature:
                yield "\n".join(f"- {_escaped(line)}" for line in op.signature)
            for change in op.changes:
                yield f"**{_escaped(change.summary[0].upper() + change.summary[1:])}**"
                body = [f"  {change.example}", textwrap.indent(change.before, "- ")]
                body.append(textwrap.indent(change.after, "+ "))
                fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", "".join(body)))])
                yield "\n".join([f"{fence}diff", *body, fence])
        yield diff.conclusion

    return "\n\n".join(blocks())


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*<\[]|\b_|_\b", r"\\\g<0>", text)


def as_json(diff: Diff) -> str:
    ops = {
        op.op: {
            "requests": op.tried,
            "signature": op.signature,
            "changes": [
                vars(change) | {"example": change.example.to_json()} for change in op.changes
            ],
        }
        for op in diff.ops
    }
    return json.dumps({"format": 1, "untouched": diff.untouched, "ops": ops}, indent=2)


FORMATS = {"text": as_text, "markdown": as_markdown, "json": as_json}
