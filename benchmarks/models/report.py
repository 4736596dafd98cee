"""A run's figures, as the manual's tables."""

import statistics
from typing import Any

from ..publishing import table

MOST_DIFFERENCE = 1e-3
"""Between two results, as a share of the largest value or 0.01. Past it, no times compare."""

Row = dict[str, Any]


def best_of_theirs(row: Row, figure: str = "seconds") -> Row | None:
    """Each setting has the figure "trial", and one that was timed in full has "seconds"."""
    agreeing = [e for e in row["theirs"] if figure in e and e["difference"] <= MOST_DIFFERENCE]
    return min(agreeing, key=lambda each: each[figure], default=None)


def tables(results: dict[str, Any]) -> str:
    rows: list[Row] = results["rows"]
    ratios = [best["seconds"] / r["seconds"] for r in rows if (best := best_of_theirs(r))]
    speed = [*map(_speed, rows), *(_new_lengths(row) for row in rows if "new_lengths" in row)]
    text = [
        "On {adapter}, with ONNX Runtime {onnxruntime} and {weights} weights.".format(**results),
        table(
            ["Model and input", "Ours (ms)", "ONNX Runtime (ms)", "Its best setting", "Speed-up",
             "GPU memory, weights (MB)"],
            speed,
        ),
    ]  # fmt: skip
    if ratios:
        mean = statistics.geometric_mean(ratios)
        text.append(
            f"Over {len(ratios)} cases the geometric mean is {mean:.2f}x"
            f" (target 3x), and the least is {min(ratios):.2f}x (target 1.5x)."
        )
    if loads := [_loading(row) for row in rows if "loading" in row]:
        header = ["Load + first run", "Ours (ms)", "ONNX Runtime (ms)", "Ratio (target 2 or less)"]
        text.append(table(header, loads))
    return "\n\n".join(text)


def _speed(row: Row) -> list[str]:
    memory = f"{row['memory'] / 1e6:.0f}, {row['weights'] / 1e6:.0f}"
    ours = [row["case"], _milliseconds(row["seconds"])]
    if (best := best_of_theirs(row)) is None:
        return [*ours, "", "none agrees" if row["theirs"] else "none ran", "", memory]
    ratio = f"{best['seconds'] / row['seconds']:.2f}x"
    return [*ours, _milliseconds(best["seconds"]), best["setting"], ratio, memory]


def _new_lengths(row: Row) -> list[str]:
    ours, theirs = row["new_lengths"]
    name = f"{row['case'].split()[0]}, a new length each call"
    return [name, _milliseconds(ours), _milliseconds(theirs), "", f"{theirs / ours:.2f}x", ""]


def _loading(row: Row) -> list[str]:
    ours, theirs = (sum(each.values()) for each in row["loading"])
    parts = [" + ".join(f"{s * 1e3:.0f}" for s in each.values()) for each in row["loading"]]
    return [row["case"], *parts, f"{ours / theirs:.2f}"]


def _milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:.2f}"
