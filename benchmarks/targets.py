"""The speed targets, and whether a run's results meet them."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import geometric_mean, median
from typing import Any, NamedTuple

Row = Mapping[str, Any]

LARGE_BYTES = 64_000_000
"""The bandwidth targets hold for cases with a tensor of this size."""
SHARES_OF_COPY = {
    "row": ("Rows up to 16,384 wide", 0.90),
    "odd_row": ("Rows of odd width", 0.75),
    "two_reads": ("Reductions that need two reads", 0.55),
    "matrix_vector": ("Products of one row", 0.85),
    "memory": ("Elementwise ops, copies, Transpose, reductions and pools", 0.35),
    "any": ("Any request", 0.35),
}
COMPUTE_BOUND = ("compute", "conv", "odd_product")


class Verdict(NamedTuple):
    what: str
    target: str
    measured: str
    met: bool | None
    """None where there is no target."""


def is_wrong(figures: Row) -> bool:
    return "failure" in figures or (figures["error"] or 0) > 1


def share_of_copy(row: Row, contestant: str = "ours") -> float | None:
    if "seconds" not in row.get(contestant, {}) or "seconds" not in row["ours"]:
        return None
    return float(row["ours"]["copy_seconds"] / row[contestant]["seconds"])


def speedup(row: Row, peer: str) -> float | None:
    if "seconds" not in row.get(peer, {}) or is_wrong(row["ours"]):
        return None
    return float(row[peer]["seconds"] / row["ours"]["seconds"])


def share_needed(row: Row) -> float | None:
    if row["target"] in SHARES_OF_COPY and row["largest_tensor_bytes"] >= LARGE_BYTES:
        return SHARES_OF_COPY[row["target"]][1]
    return None


def reaches(row: Row, share: float) -> bool:
    return not is_wrong(row["ours"]) and (share_of_copy(row) or 0) >= share


def verdicts(results: Row) -> list[Verdict]:
    return [*kernel_verdicts(results), *torch_and_host_verdicts(results)]


def kernel_verdicts(results: Row) -> Iterator[Verdict]:
    rows = _with_defaults(results)
    yield from _agreement([row["ours"] for row in rows])
    yield from _bandwidth([row for row in rows if share_needed(row)])
    yield from _against_onnx_runtime(rows)


def torch_and_host_verdicts(results: Row) -> Iterator[Verdict]:
    if results.get("torch_device") == "cuda":
        yield from _against_torch(_with_defaults(results))
    yield from _host(results.get("host", {}))


def _with_defaults(results: Row) -> list[Row]:
    return [row for row in results["cases"] if not row["settings"]]


def _agreement(ours: Sequence[Row]) -> Iterator[Verdict]:
    judged = [figures for figures in ours if is_wrong(figures) or figures["error"] is not None]
    if judged:
        right = sum(not is_wrong(figures) for figures in judged)
        measured = f"{right} of {len(judged)}"
        yield Verdict("Results agree with the reference", "all", measured, right == len(judged))
    if unchecked := len(ours) - len(judged):
        yield Verdict("Results with no reference to check them", "none", f"{unchecked} cases", None)


def _bandwidth(large: Sequence[Row]) -> Iterator[Verdict]:
    if copies := [_copy_bandwidth(row) / 1e9 for row in large if share_of_copy(row)]:
        measured = f"median {median(copies):,.0f} GB/s; {min(copies):,.0f} to {max(copies):,.0f}"
        yield Verdict("The copy kernel", "none", measured, None)
    for target, (what, needed) in SHARES_OF_COPY.items():
        if rows := [row for row in large if target in (row["target"], "any")]:
            if target == "memory":
                middle = median(0 if is_wrong(r["ours"]) else share_of_copy(r) or 0 for r in rows)
                yield Verdict(
                    what, "median ≥ 90% of copy bandwidth", f"{middle:.0%}", middle >= 0.9
                )
            met = sum(reaches(row, needed) for row in rows)
            lowest = min(share_of_copy(row) or 0 for row in rows)
            measured = f"{met} of {len(rows)} cases; lowest {lowest:.0%}"
            yield Verdict(what, f"≥ {needed:.0%} of copy bandwidth", measured, met == len(rows))


def _copy_bandwidth(row: Row) -> float:
    return float(row["ours"].get("bytes", row["bytes"]) / row["ours"]["copy_seconds"])


def _speedups(rows: Sequence[Row], peer: str) -> list[float]:
    return [ratio for row in rows if (ratio := speedup(row, peer))]


def _mean(what: str, ratios: Sequence[float], needed: float | None) -> Iterator[Verdict]:
    if ratios:
        mean = geometric_mean(ratios)
        target = f"geometric mean ≥ {needed:g}x" if needed else "none"
        measured = f"{mean:.2f}x over {len(ratios)} cases"
        yield Verdict(what, target, measured, mean >= needed if needed else None)


def _against_onnx_runtime(rows: Sequence[Row]) -> Iterator[Verdict]:
    if ratios := _speedups(rows, "ort"):
        what = "Against ONNX Runtime WebGPU"
        yield from _mean(what, ratios, 3)
        slower = sum(ratio < 1 for ratio in ratios)
        yield Verdict(
            what, "no case under 1x", f"{slower} under; lowest {min(ratios):.2f}x", not slower
        )
    layers = _speedups([row for row in rows if row["target"] == "conv"], "ort")
    yield from _mean("Convolutions of ResNet-50, PP-OCR and Piper against it", layers, 2)


def _against_torch(rows: Sequence[Row]) -> Iterator[Verdict]:
    moving = [row for row in rows if row["target"] not in COMPUTE_BOUND]
    for peer, name, needed in (("eager", "PyTorch eager", 1.5), ("compiled", "torch.compile", 1)):
        yield from _mean(f"Against {name}, memory-bound cases", _speedups(moving, peer), needed)
        if len(moving) < len(rows):
            yield from _mean(f"Against {name}, all cases", _speedups(rows, peer), None)
    products = [row for row in rows if row["op"] == "MatMul" and row["dtype"] == "float32"]
    yield from _mean("MatMul against cuBLAS in plain float32", _speedups(products, "eager"), 0.5)
    if odd := _speedups([row for row in products if row["target"] == "odd_product"], "eager"):
        measured = f"lowest {min(odd):.0%} of {len(odd)} cases"
        yield Verdict("The same at odd sizes", "≥ 75% of cuBLAS", measured, min(odd) >= 0.75)


def _host(host: Row) -> Iterator[Verdict]:
    calls = {name: f["seconds"] * 1e6 for name, f in host.get("call", {}).items() if "seconds" in f}
    if "ours" in calls:
        peers = {"ort": "ONNX Runtime", "eager": "PyTorch eager"}
        beside = "".join(f"; {peers[name]} {calls[name]:.1f} µs" for name in peers if name in calls)
        yield Verdict(
            "A warm call on one row",
            "≤ half of ONNX Runtime's",
            f"{calls['ours']:.1f} µs{beside}",
            calls["ours"] <= calls["ort"] / 2 if "ort" in calls else None,
        )
    if "failure" in host:
        yield Verdict("Host costs", "measured", host["failure"], False)
    elif host:
        ms = {name: seconds * 1e3 for name, seconds in host.items() if name != "call"}
        replay = ms["replay"] * 1e3
        yield Verdict("Replay of a recording", "≤ 6 µs an op", f"{replay:.1f} µs", replay <= 6)
        for what, name, most in (
            ("Host cost of a replayed dispatch", "dispatch", 2.5),
            ("One small op and its read-back", "round_trip", 90),
            ("The same with an upload", "round_trip_with_upload", 120),
            ("Softmax at a new size, with no compile", "new_size", 150),
        ):
            if name in host:
                micro = host[name] * 1e6
                yield Verdict(what, f"≤ {most} µs", f"{micro:.1f} µs", micro <= most)
        if shaders := host.get("shaders"):
            yield Verdict(
                "Shaders for Softmax of widths 1 to 4,096", "≤ 40", str(shaders), shaders <= 40
            )
        for what, ours, peer, needed in (
            ("Upload of 64 MiB", "upload", "write_buffer", 1),
            ("Read-back of 64 MiB", "read_back", "read_buffer", 3),
        ):
            ratio = ms[peer] / ms[ours]
            measured = f"{ratio:.2f}x ({ms[ours]:.1f} ms against {ms[peer]:.1f} ms)"
            yield Verdict(what, f"≥ {needed}x `{peer}`", measured, ratio >= needed)
        measured = f"{ms['import']:.1f} ms"
        yield Verdict("`import wgpu_ops`", "≤ 30 ms beyond wgpu", measured, ms["import"] <= 30)
