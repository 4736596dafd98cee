"""Writes results as text: a line for each case as it ends, and a Markdown report."""

import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path

from .schedule import PEERS
from .targets import Row, is_wrong, reaches, share_needed, share_of_copy, speedup, verdicts

_OUTCOMES = {True: "met", False: "**missed**", None: ""}
_LEGEND = """\
Times are µs for one call. "Of copy" is the time of a copy kernel that moves the same bytes, over
ours; ~ marks a case around which the copy's own time kept changing.
A peer's figure is its time over ours. † marks a result outside our tolerance, and "CPU" an op
that the peer does not run on the GPU. A bandwidth target needs a tensor of 64 MB or more."""


def write_report(results: Row, folder: Path) -> None:
    (folder / "results.md").write_text(markdown(results), encoding="utf-8")
    from .chart import write_chart  # matplotlib is slow to import, and workers import this module.

    write_chart(results, folder / "results.svg")


def summary(results: Row) -> str:
    rows = [(v.what, v.target, v.measured, _OUTCOMES[v.met]) for v in verdicts(results)]
    return table(["What", "Target", "Measured", ""], rows)


def markdown(results: Row) -> str:
    versions = ", ".join(f"{name} {version}" for name, version in results["versions"].items())
    parts = [
        "# Benchmark results",
        f"`{results['command']}` on {results['adapter']}, seed {results['seed']}. "
        f"{versions}; PyTorch ran on {results.get('torch_device')}.",
        summary(results),
        "![Each case's share of copy bandwidth](results.svg)",
        _LEGEND,
    ]
    peers = results["peers"]
    header = ["Case", "Input", "Variant", "µs", "Of copy", "Target", *(PEERS[p] for p in peers)]
    for op, rows in itertools.groupby(results["cases"], lambda row: row["op"]):
        parts += [f"## {op}", table(header, [_cells(row, peers) for row in rows])]
    failures = [
        f"- {_title(row)} in {row['dtype']}, {PEERS.get(name, name)}: "
        + row[name]["failure"].splitlines()[0]
        for row in results["cases"]
        for name in ("ours", *peers)
        if _peer(row, name) == "failed"
    ]
    return "\n\n".join(parts + ["## Failures", "\n".join(failures)] * bool(failures)) + "\n"


def progress_line(row: Row, with_passes: bool) -> str:
    _, shape, variant, microseconds, share, target = _cells(row, [])
    peers = [f"{peer} {_peer(row, peer)}" for peer in PEERS if peer in row]
    ours = row["ours"]
    parts = [_title(row), shape, variant, f"{microseconds} µs", share, target, *peers]
    if is_wrong(ours):
        parts.append(ours.get("failure") or f"WRONG: {ours['error']:.3g} times the tolerance")
    if with_passes and len(ours.get("passes", ())) > 1:
        times = (
            f"{name.rpartition('.')[2]} {seconds * 1e6:.0f}" for name, seconds in ours["passes"]
        )
        parts.append(f"[{', '.join(times)}]")
    return " ".join(filter(None, parts)).replace("**", "")


def _title(row: Row) -> str:
    return f"{row['op']} {_case(row)}"


def _case(row: Row) -> str:
    return " ".join([row["case"], *(f"{name}={value}" for name, value in row["settings"].items())])


def _cells(row: Row, peers: Sequence[str]) -> list[str]:
    ours, share, needed = row["ours"], share_of_copy(row), share_needed(row)
    first, *others = ("x".join(map(str, shape)) for shape in row["shapes"].values())
    shapes = ", ".join([first, *others[:1]]) if row["target"] == "compute" else first
    return [
        _case(row),
        f"{row['dtype'].replace('float', 'f')} {shapes}",
        row["variant"] or "",
        "failed" if "failure" in ours else f"{ours['seconds'] * 1e6:.1f}{'†' * is_wrong(ours)}",
        f"{'~' * (not ours['steady'])}{share:.0%}" if share and row["target"] != "compute" else "",
        f"{needed:.0%} {_OUTCOMES[reaches(row, needed)]}" if needed else "",
        *(_peer(row, peer) for peer in peers),
    ]


def _peer(row: Row, peer: str) -> str:
    failure = row.get(peer, {}).get("failure")
    if failure:
        return {"CpuFallbackError": "CPU", "NoSuchOpError": "no such op"}.get(
            failure.partition(":")[0], "failed"
        )
    ratio = speedup(row, peer)
    return f"{ratio:.2f}x{'†' * is_wrong(row[peer])}" if ratio else ""


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [header, ["---"] * len(header), *rows])
