"""A case's figures, rounded, as a line of the data file. docs/benchmarks.md gives the columns."""

from .publishing import Record
from .schedule import PEERS
from .targets import COMPUTE_BOUND, Row, is_wrong, reaches, share_needed, share_of_copy, speedup

COLUMNS = [
    *("op", "case", "dtype", "input", "variant"),
    *("microseconds", "percent_of_copy", "target_percent", "target"),
    *PEERS,
    "notes",
]
_CANNOT_RUN = {
    "CpuFallbackError": "CPU",
    "NoSuchOpError": "no such op",
    "NoKernelError": "no kernel",
}


def record_of(row: Row) -> Record:
    ours, needed = row["ours"], share_needed(row)
    is_compute = row["target"] in COMPUTE_BOUND
    share = None if is_compute else share_of_copy(row)
    shapes = ["x".join(map(str, shape)) for shape in row["shapes"].values()]
    notes = [f"{name}: {fault}" for name in ("ours", *PEERS) if (fault := fault_of(row, name))]
    if share and not ours["steady"]:
        notes.append("unsteady copy")
    return {
        "op": row["op"],
        "case": " ".join([row["case"], *(f"{k}={v}" for k, v in row["settings"].items())]),
        "dtype": row["dtype"],
        "input": " ".join(shapes[: 2 if is_compute else 1]),
        "variant": row["variant"] or "",
        "microseconds": "" if "failure" in ours else f"{ours['seconds'] * 1e6:.1f}",
        "percent_of_copy": f"{share * 100:.0f}" if share else "",
        "target_percent": f"{needed * 100:.0f}" if needed else "",
        "target": ("met" if reaches(row, needed) else "missed") if needed else "",
        **{peer: f"{ratio:.2f}" if (ratio := speedup(row, peer)) else "" for peer in PEERS},
        "notes": "; ".join(notes),
    }


def title_of(record: Record) -> str:
    return f"{record['op']} {record['case']} {record['dtype']}"


def fault_of(row: Row, contestant: str) -> str | None:
    """Why its figure is missing, or is not that of a result known to be right."""
    if contestant not in row:
        return None
    figures = row[contestant]
    if "failure" in figures:
        return _CANNOT_RUN.get(figures["failure"].partition(":")[0], "failed")
    if figures["error"] is None:
        return "unchecked" if contestant == "ours" else None
    if is_wrong(figures):
        return "outside tolerance"
    return "checked at a small size" if figures.get("shrunk") else None
