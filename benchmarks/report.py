"""Writes results: a line for each case as it ends, a run's report, and the manual's figures."""

import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from . import publishing
from .publishing import Record, table
from .records import COLUMNS, fault_of, record_of, title_of
from .schedule import PEERS
from .targets import (
    Row,
    Verdict,
    is_wrong,
    kernel_verdicts,
    share_of_copy,
    torch_and_host_verdicts,
    verdicts,
)

_OUTCOMES = {True: "met", False: "**missed**", None: ""}
_NO_CAUSE = "Not known"


def write_report(results: Row, folder: Path) -> None:
    (folder / "results.md").write_text(markdown(results), encoding="utf-8")
    publishing.write_csv(folder / "results.csv", COLUMNS, map(record_of, results["cases"]))
    from .chart import write_chart  # matplotlib is slow to import, and workers import this module.

    write_chart(results, folder / "results.svg")


def publish(results: Row, folder: Path) -> None:
    """Makes the report in `folder` the project's own."""
    records = list(map(record_of, results["cases"]))
    setting = _setting(results)
    publishing.write_block("targets", f"{setting}\n\n{summary(kernel_verdicts(results))}")
    publishing.write_block("misses", misses(records, publishing.read_block("misses")))
    shutil.copyfile(folder / "results.csv", publishing.DATA / "ops.csv")
    shutil.copyfile(folder / "results.svg", publishing.PAGE.with_suffix(".svg"))
    if "host" in results:
        others = summary(torch_and_host_verdicts(results))
        publishing.write_block("pytorch", f"{setting}\n\n{others}")
        raced = (record for record in records if record["eager"] or record["compiled"])
        publishing.write_csv(publishing.DATA / "pytorch.csv", COLUMNS, raced)


def summary(judged: Iterable[Verdict]) -> str:
    rows = [(v.what, v.target, v.measured, _OUTCOMES[v.met]) for v in judged]
    return table(["What", "Target", "Measured", ""], rows)


def misses(records: Iterable[Record], earlier: str) -> str:
    """The cases under their target, grouped by the causes written in the `earlier` such table."""
    causes = {
        title: cause
        for cases, cause in re.findall(r"^\| (.*?) \| (.*) \|$", earlier, re.MULTILINE)
        for title in re.findall("`(.*?)`", cases)
    }
    groups: dict[str, list[str]] = {}
    for record in records:
        if record["target"] == "missed":
            title, share = title_of(record), record["percent_of_copy"]
            entry = f"`{title}` {f'{share}%' if share else 'failed'}"
            groups.setdefault(causes.get(title, _NO_CAUSE), []).append(entry)
    rows = [("<br>".join(entries), cause) for cause, entries in groups.items()]
    return table(["Cases, with their share of copy", "Cause"], rows) if rows else "None is."


def markdown(results: Row) -> str:
    parts = [
        "# Benchmark results",
        _setting(results),
        summary(verdicts(results)),
        "![Each case's share of copy bandwidth](results.svg)",
        "Every case is in [results.csv](results.csv).",
    ]
    failures = [
        f"- {title_of(record_of(row))}, {PEERS.get(name, name)}: "
        + row[name]["failure"].splitlines()[0]
        for row in results["cases"]
        for name in ("ours", *PEERS)
        if fault_of(row, name) == "failed"
    ]
    return "\n\n".join(parts + ["## Failures", "\n".join(failures)] * bool(failures)) + "\n"


def _setting(results: Row) -> str:
    versions = ", ".join(f"{name} {version}" for name, version in results["versions"].items())
    setting = f"Measured on {results['adapter']}, seed {results['seed']}, with {versions}."
    torch_device = results.get("torch_device")
    return f"{setting} PyTorch ran on {torch_device}." if torch_device else setting


def progress_line(row: Row, with_passes: bool) -> str:
    record, ours = record_of(row), row["ours"]
    if share := share_of_copy(row):  # Left out of the data for a compute-bound case.
        record = {**record, "percent_of_copy": f"{share * 100:.0f}"}
    formats = {
        "input": "{}",
        "variant": "{}",
        "microseconds": "{} µs",
        "percent_of_copy": "{}% of copy",
        "target_percent": "{}%",
        "target": "{}",
        **{peer: f"{peer} {{}}x" for peer in PEERS},
        "notes": "({})",
    }
    parts = [title_of(record)]
    parts += [form.format(record[name]) for name, form in formats.items() if record[name]]
    if is_wrong(ours):
        parts.append(ours.get("failure") or f"WRONG: {ours['error']:.3g} times the tolerance")
    if "unchecked" in ours:
        parts.append(f"[{' '.join(ours['unchecked'].split())[:120]}]")
    if with_passes and len(ours.get("passes", ())) > 1:
        times = (
            f"{name.rpartition('.')[2]} {seconds * 1e6:.0f}" for name, seconds in ours["passes"]
        )
        parts.append(f"[{', '.join(times)}]")
    return " ".join(parts)
