"""Loads all cases side by side, and then times them one at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ..workers import Worker, WorkerError, start_workers, stop_workers
from .cases import Case
from .files import weight_bytes
from .report import Row

_OURS, _THEIRS = f"{__package__}.ours:", f"{__package__}.theirs:"
_LOADERS = [_OURS + "load", _THEIRS + "load_plain", _THEIRS + "load_captured"]
_PASSES_SHOWN = 12


def in_parallel(function: Callable[..., Any], *columns: Iterable[Any]) -> list[Any]:
    with ThreadPoolExecutor(32) as pool:
        return list(pool.map(function, *columns))


def race(
    cases: Sequence[Case], paths: dict[str, Path], budget: float, results: dict[str, Any]
) -> Iterator[None]:
    """Fills `results`, and yields whenever they have grown."""
    rows: dict[Case, Row] = {}
    with _workers(cases, len(_LOADERS)) as teams:
        jobs = [(case, *pair) for case in cases for pair in zip(teams[case], _LOADERS, strict=True)]
        in_parallel(lambda job: _load(job[0], job[1], job[2], paths[job[0].model]), jobs)
        results["adapter"] = teams[cases[0]][0].call(_OURS + "start")
        results["onnxruntime"] = teams[cases[0]][1].call(_THEIRS + "start")
        for case in cases:
            with _reporting(case):
                rows[case] = _measure(case, teams[case], budget)
                rows[case]["weights"] = weight_bytes(paths[case.model])
                results["rows"].append(rows[case])
            yield
    # New processes have only the driver's cache, which is now warm.
    firsts = list({case.model: case for case in reversed(rows)}.values())[::-1]
    with _workers(firsts, 2) as teams:
        pairs = {case: list(zip(teams[case], (_OURS, _THEIRS), strict=True)) for case in firsts}
        everyone = [pair for team in pairs.values() for pair in team]
        in_parallel(lambda pair: pair[0].call(pair[1] + "start"), everyone)
        for case in firsts:
            with _reporting(case):
                path = paths[case.model]
                rows[case]["loading"] = [
                    w.call(side + "load", path, case) for w, side in pairs[case]
                ]
                print(case, rows[case]["loading"], flush=True)
            yield


def _load(case: Case, worker: Worker, loader: str, path: Path) -> None:
    with _reporting(f"{case}, {loader}"):
        if isinstance(refusals := worker.call(loader, path, case), list) and refusals:
            print(
                f"{case}: ONNX Runtime refused {len(refusals)} settings. {refusals[0]}", flush=True
            )


def _measure(case: Case, team: Sequence[Worker], budget: float) -> Row:
    ours, plain, _ = team
    row: Row = {"case": str(case), **ours.call(_OURS + "measure", budget), "theirs": []}
    result = row.pop("result")
    print(f"{case}: {row['seconds'] * 1e3:.2f} ms", flush=True)
    for worker in team[1:]:
        with _reporting(case):
            row["theirs"] += worker.call(_THEIRS + "measure", budget)
    for each in row["theirs"]:
        theirs = each.pop("result")
        each["difference"] = float(np.abs(result - theirs).max() / np.abs(theirs).max(initial=0.01))
        print(
            "  ONNX Runtime {setting}: {0:.2f} ms, off by {difference:.0e}".format(
                each["seconds"] * 1e3, **each
            )
        )
    with _reporting(case):
        row["passes"] = ours.call(_OURS + "passes")
        print(f"  our passes: {sum(seconds for *_, seconds in row['passes']) * 1e3:.2f} ms in all")
        for name, count, seconds in row["passes"][:_PASSES_SHOWN]:
            print(f"  {seconds * 1e3:8.3f} ms in {count:3} of {name}", flush=True)
    if case.is_text and case.shape[0] == 1:
        with _reporting(case):
            row["new_lengths"] = [
                ours.call(_OURS + "new_lengths"),
                plain.call(_THEIRS + "new_lengths"),
            ]
            print("  seconds at new lengths:", row["new_lengths"], flush=True)
    return row


@contextmanager
def _workers(cases: Sequence[Case], count: int) -> Iterator[dict[Case, list[Worker]]]:
    teams = start_workers({str(case): count for case in cases})
    try:
        yield {case: teams[str(case)] for case in cases}
    finally:
        stop_workers([worker for team in teams.values() for worker in team])


@contextmanager
def _reporting(what: object) -> Iterator[None]:
    try:
        yield
    except WorkerError as error:
        print(f"{what} failed: {error}", flush=True)
