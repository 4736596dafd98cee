"""Writes docs/ops.md: `python -m reference.ops_page`. The page's last table is kept as it is."""

from collections import Counter
from collections.abc import Iterator, Sequence

import onnx

import wgpu_ops
from reference.node_tests import PAGE, PUBLISHED_OPS, NodeTest, left_out, node_tests
from wgpu_models.sessions.running.steps import OWN_STEPS

_KEPT = "## Node tests that are left out\n"
_INTRODUCTION = """\
# The ops

There are {ours} ops. They include {both} of the {published} for which Hugging Face publishes WebGPU
kernels. Each name links to the op's reference page.

**{passed:,} of {tests:,} node tests pass.** These are all that the `onnx` package has for these ops, control flow,
sequences and optionals in WebGPU's dtypes, other than the `_expanded` ones. onnx's own runner drives
`wgpu_models.backend` at each test's tolerance, with exact shapes, dtypes and integers. If, Loop, Scan,
sequences and optionals are the work of a [session](onnx-running.md), not of ops. Tests that are left out
are [listed below](#node-tests-that-are-left-out).

`python -m reference.ops_page` writes this page, but for that list.
"""  # noqa: E501


def page(tests: Sequence[NodeTest]) -> str:
    left = left_out()
    totals = Counter(test.op_id for test in tests)
    passed = Counter(t.op_id for t in tests if t.name not in left)
    counts = {op_id: f"{passed[op_id]} of {total}" for op_id, total in totals.items()}
    introduction = _INTRODUCTION.format(
        ours=len(wgpu_ops.OPS),
        both=len(wgpu_ops.OPS.keys() & PUBLISHED_OPS),
        published=len(PUBLISHED_OPS),
        passed=passed.total(),
        tests=totals.total(),
    )
    domains = sorted({op_id.rpartition(".")[0] for op_id in (*wgpu_ops.OPS, *PUBLISHED_OPS)})
    sections = ["\n".join(_section(domain, counts)) for domain in domains]
    kept = PAGE.read_text(encoding="utf-8").partition(_KEPT)[2]
    return "\n".join([introduction, *sections, _KEPT + kept])


def _section(domain: str, counts: dict[str, str]) -> Iterator[str]:
    def within(op_ids: Sequence[str]) -> dict[str, str]:
        parts = (op_id.rpartition(".") for op_id in sorted(op_ids, key=str.lower))
        return {f"{domain}.{name}": name for own, _, name in parts if own == domain}

    ours = within(list(wgpu_ops.OPS))
    columns = ["Op", "Published"] + ["Node tests passed"] * bool(within(list(counts)))
    yield from (f"## {domain}", "", f"| {' | '.join(columns)} |", "|---" * len(columns) + "|")
    for op_id, name in ours.items():
        published = "yes" if op_id in PUBLISHED_OPS else "no"
        cells = [f"[{name}](../generated/docs/{op_id}.md)", published, counts.get(op_id, "")]
        yield f"| {' | '.join(cells[: len(columns)])} |"
    if missing := [name for op_id, name in within(PUBLISHED_OPS).items() if op_id not in ours]:
        yield f"\nPublished, and not here: {', '.join(missing)}."
    standard = within([f"ai.onnx.{s.name}" for s in onnx.defs.get_all_schemas() if not s.domain])
    if absent := [name for op_id, name in standard.items() if op_id not in (*ours, *OWN_STEPS)]:
        yield f"\nIn the standard, and neither here nor in a session: {', '.join(absent)}."
    yield ""


if __name__ == "__main__":
    PAGE.write_text(page(node_tests()), encoding="utf-8")
