"""A run's figures, as the manual's table and chart."""

from pathlib import Path
from typing import NamedTuple

from .. import publishing
from .race import LLAMA, ORT, OURS
from .shapes import SHAPES
from .timing import DECODE, DEEP, GRAPH, PROMPT, Figures

_LEAST_CORRELATION = 0.99
"""Between the two libraries' logits on the ONNX graph. Below it, their times do not compare."""


class Task(NamedTuple):
    title: str
    peer: str
    target: float
    """As a multiple of the peer's speed."""
    exempt: tuple[str, ...] = ()


_TASKS = {
    DECODE: Task("Decoding", LLAMA, 1.5),
    DEEP: Task("Decoding after 4,096 tokens", LLAMA, 1),
    PROMPT: Task("A prompt of 512", ORT, 1, exempt=("8B",)),
    GRAPH: Task("An ONNX graph", ORT, 3),
}


def _speeds(results: list[Figures], task: str) -> dict[str, dict[str, float]]:
    """By shape and library."""
    speeds: dict[str, dict[str, float]] = {}
    for figures in results:
        if task in figures:
            speeds.setdefault(figures["shape"], {})[figures["library"]] = figures[task]
    return speeds


def table_of(results: list[Figures]) -> str:
    agree = all(each.get("correlation", 1) >= _LEAST_CORRELATION for each in results)
    rows = []
    for key, task in _TASKS.items():
        for shape, speeds in _speeds(results, key).items():
            cells = [
                f"{speeds[name]:,.0f}" if name in speeds else "" for name in (OURS, LLAMA, ORT)
            ]
            verdict = _verdict(task, shape, speeds) if agree or key != GRAPH else ["logits differ"]
            rows.append([task.title, shape, *cells, *verdict, "", ""][:8])
    header = ["Tokens a second", "Model", "Ours", LLAMA, ORT, "Ratio", "Target", ""]
    adapter = next((each["adapter"] for each in results if "adapter" in each), "an unknown adapter")
    versions = {each["library"]: each["version"] for each in results if "version" in each}
    peers = " and ".join(" ".join(pair) for pair in versions.items()) or "no peer"
    return f"On {adapter}, with {peers}.\n\n{publishing.table(header, rows)}"


def _verdict(task: Task, shape: str, speeds: dict[str, float]) -> list[str]:
    if OURS not in speeds or task.peer not in speeds:
        return ["not measured"]
    ratio = speeds[OURS] / speeds[task.peer]
    measured = f"{ratio:.2f}x {task.peer}"
    if shape in task.exempt:
        return [measured, "none"]
    return [measured, f"≥ {task.target:g}x", "met" if ratio >= task.target else "**missed**"]


def publish(results: list[Figures]) -> None:
    if set(_speeds(results, DECODE)) != {shape.name for shape in SHAPES}:
        raise SystemExit("only a run of the three full-sized models is published")
    publishing.write_block("decoding", table_of(results))
    publishing.write_json(publishing.DATA / "decoding.json", results)
    write_chart(results, publishing.PAGE.with_name("decoding.svg"))


def write_chart(results: list[Figures], path: Path) -> None:
    from matplotlib.figure import Figure

    from ..chart import COLORS, save

    colors = {OURS: COLORS["ours"], LLAMA: COLORS["eager"], ORT: COLORS["ort"]}
    tasks = {task: found for key, task in _TASKS.items() if (found := _speeds(results, key))}
    figure = Figure(figsize=(12, 3.6), layout="constrained")
    widths = [sum(map(len, speeds.values())) + len(speeds) for speeds in tasks.values()]
    panels = figure.subplots(1, len(tasks), width_ratios=widths, squeeze=False)[0]
    keys = {}
    for axes, (task, by_shape) in zip(panels, tasks.items(), strict=True):
        width = 0.85 / max(map(len, by_shape.values()))
        for place, speeds in enumerate(by_shape.values()):
            for index, (library, speed) in enumerate(speeds.items()):
                middle = place + width * (index + 0.5 - len(speeds) / 2)
                keys[library] = axes.bar(middle, speed, width * 0.92, color=colors[library])
                axes.bar_label(keys[library], fmt="{:,.0f}", fontsize="x-small")
        axes.set_xticks(range(len(by_shape)), list(by_shape))
        axes.set_yticks([])
        axes.set_title(task.title, fontsize="medium")
        axes.spines[["top", "right", "left"]].set_visible(False)
    figure.supylabel("Tokens a second", fontsize="medium")
    figure.legend(keys.values(), keys, loc="outside lower center", ncols=len(keys), frameon=False)
    save(figure, path)
