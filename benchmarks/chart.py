"""Draws every memory-bound case as a dot: its share of copy bandwidth, by op and library."""

import math
from pathlib import Path
from statistics import median
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from .schedule import PEERS
from .targets import COMPUTE_BOUND, Row, share_of_copy

COLORS = {"ours": "#0b6fb8", "ort": "#d55e00", "eager": "#999999", "compiled": "#009e73"}
_BAND = 0.8
_MOST_OPS_IN_A_COLUMN = 50
_WIDEST = 1.25
"""A case that beats the copy by more, as a reshape does, is drawn here."""


def write_chart(results: Row, path: Path) -> None:
    rows = [r for r in results["cases"] if not r["settings"] and r["target"] not in COMPUTE_BOUND]
    op_names = list(dict.fromkeys(row["op"] for row in rows))
    contestants = {"ours": "wgpu-ops"} | {peer: PEERS[peer] for peer in results["peers"]}
    columns = max(1, math.ceil(len(op_names) / _MOST_OPS_IN_A_COLUMN))
    height = max(1, math.ceil(len(op_names) / columns))
    size = (4 + 4 * columns, 1.6 + 0.08 * len(contestants) * height)
    figure = Figure(figsize=size, layout="constrained")
    for column, axes in enumerate(figure.subplots(1, columns, sharex=True, squeeze=False)[0]):
        _draw(axes, rows, op_names[column * height :][:height], list(contestants))
        axes.set_ylim(height - 0.5, -0.5)
    figure.supxlabel(
        "Share of a copy kernel's bandwidth (a dot for each case, a bar for the median)\n"
        + results["adapter"],
        fontsize="medium",
    )
    keys = [Patch(color=COLORS[name], label=label) for name, label in contestants.items()]
    figure.legend(handles=keys, loc="outside upper center", ncols=len(keys), frameon=False)
    save(figure, path)


def save(figure: Figure, path: Path) -> None:
    """Text stays text, and the same results give the same file."""
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "wgpu-ops"}):
        figure.savefig(path, metadata={"Date": None})


def _draw(axes: Any, rows: list[Row], op_names: list[str], contestants: list[str]) -> None:
    lane = _BAND / len(contestants)
    for index, name in enumerate(contestants):
        dots = []
        for position, op in enumerate(op_names):
            shares = [s for row in rows if row["op"] == op and (s := share_of_copy(row, name))]
            if shares:
                y = position - _BAND / 2 + lane * (index + 0.5)
                axes.barh(y, median(shares), height=lane * 0.85, color=COLORS[name], alpha=0.3)
                dots += [(min(share, _WIDEST), y) for share in shares]
        if dots:
            axes.scatter(*zip(*dots, strict=True), s=7, color=COLORS[name], linewidths=0)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_yticks(range(len(op_names)), op_names)
    axes.set_xlim(0, _WIDEST + 0.02)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.spines[["top", "right"]].set_visible(False)
