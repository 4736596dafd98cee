"""Draws every memory-bound case as a dot: its share of copy bandwidth, by op and library."""

from pathlib import Path
from statistics import median

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from .schedule import PEERS
from .targets import Row, share_of_copy

_COLORS = {"ours": "#0b6fb8", "ort": "#d55e00", "eager": "#999999", "compiled": "#009e73"}
_BAND = 0.8


def write_chart(results: Row, path: Path) -> None:
    rows = [row for row in results["cases"] if not row["settings"] and row["target"] != "compute"]
    op_names = list(dict.fromkeys(row["op"] for row in rows))
    contestants = {"ours": "wgpu-ops"} | {peer: PEERS[peer] for peer in results["peers"]}
    figure = Figure(
        figsize=(9, 1.6 + 0.14 * len(contestants) * len(op_names)), layout="constrained"
    )
    axes = figure.add_subplot()
    lane = _BAND / len(contestants)
    for index, (name, label) in enumerate(contestants.items()):
        color = _COLORS[name]
        axes.scatter([], [], color=color, label=label)
        for position, op in enumerate(op_names):
            shares = [s for row in rows if row["op"] == op and (s := share_of_copy(row, name))]
            if shares:
                y = position - _BAND / 2 + lane * (index + 0.5)
                axes.barh(y, median(shares), height=lane * 0.85, color=color, alpha=0.3)
                axes.scatter(shares, [y] * len(shares), s=9, color=color, linewidths=0)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_yticks(range(len(op_names)), op_names)
    axes.set_ylim(max(1, len(op_names)) - 0.5, -0.5)
    axes.set_xlim(left=0)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.set_xlabel(
        "Share of a copy kernel's bandwidth (a dot for each case, a bar for the median)"
    )
    axes.set_title(results["adapter"], fontsize="medium")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=len(contestants), frameon=False)
    # Text stays text, and the same results give the same file.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "wgpu-ops"}):
        figure.savefig(path, metadata={"Date": None})
