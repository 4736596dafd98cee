"""Loads all cases side by side, and then times them one at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ..workers import Worker, WorkerError, start_workers, stop_workers
from .cases import Case
from .files import Whole
from .report import Row, best_of_theirs

_OURS, _THEIRS = f"{__package__}.ours:", f"{__package__}.theirs:"
_LOADERS = [_OURS + "load", _THEIRS + "load_plain", _THEIRS + "load_captured"]
_PASSES_SHOWN = 12
_TRIALS_PER_BUDGET = 8


def in_parallel(function: Callable[..., Any], *columns: Iterable[Any]) -> list[Any]:
    with ThreadPoolExecutor(32) as pool:
        return list(pool.map(function, *columns))


def race(
    cases: Sequence[Case],
    models: dict[str, Whole],
    budget: float,
    caches: Path,
    results: dict[str, Any],
) -> Iterator[None]:
    """Fills `results`, and yields whenever they have grown."""
    rows: dict[Case, Row] = {}
    firsts = list({case.model: case for case in reversed(cases)}.values())[::-1]
    # These wait with no device until the others have ended, and so have filled the caches.
    with _workers(firsts, 2, caches) as newcomers:
        with _workers(cases, len(_LOADERS), caches) as teams:
            jobs = [(c, *pair) for c in cases for pair in zip(teams[c], _LOADERS, strict=True)]
            in_parallel(lambda job: _load(job[0], job[1], job[2], models[job[0].model].path), jobs)
            results["adapter"] = teams[cases[0]][0].call(_OURS + "start")
            results["onnxruntime"] = teams[cases[0]][1].call(_THEIRS + "start")
            for case in cases:
                with _reporting(case):
                    rows[case] = _measure(case, teams[case], budget)
                    rows[case]["weights"] = models[case.model].weight_bytes
                    results["rows"].append(rows[case])
                yield
        pairs = {c: list(zip(newcomers[c], (_OURS, _THEIRS), strict=True)) for c in firsts}
        everyone = [pair for team in pairs.values() for pair in team]
        in_parallel(lambda pair: pair[0].call(pair[1] + "start"), everyone)
        for case in filter(rows.__contains__, firsts):
            with _reporting(case):
                path = models[case.model].path
                rows[case]["loading"] = [w.call(s + "load", path, case) for w, s in pairs[case]]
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
    with _reporting(case):  # At once, while the GPU's clocks are high.
        row["passes"] = ours.call(_OURS + "passes")
        print(f"  our passes: {sum(seconds for *_, seconds in row['passes']) * 1e3:.2f} ms in all")
        for name, count, seconds in row["passes"][:_PASSES_SHOWN]:
            print(f"  {seconds * 1e3:8.3f} ms in {count:3} of {name}", flush=True)
    with _reporting(case):
        row["theirs"] = _measure_theirs(case, team[1:], result, budget)
    for each in row["theirs"]:
        print(
            "  ONNX Runtime {setting}: {0:.2f} ms, off by {difference:.0e}".format(
                each.get("seconds", each["trial"]) * 1e3, **each
            )
        )
    if case.is_text and case.shape[0] == 1:
        with _reporting(case):
            row["new_lengths"] = [
                ours.call(_OURS + "new_lengths"),
                plain.call(_THEIRS + "new_lengths"),
            ]
            print("  seconds at new lengths:", row["new_lengths"], flush=True)
    return row


def _measure_theirs(case: Case, workers: Sequence[Worker], ours: Any, budget: float) -> list[Row]:
    """Tries each setting briefly, and then times the best in full."""
    trials: list[Row] = []
    owners: dict[str, Worker] = {}
    for worker in workers:
        with _reporting(case):
            for each in worker.call(_THEIRS + "try_settings", budget / _TRIALS_PER_BUDGET):
                theirs = each.pop("result")
                difference = np.abs(ours - theirs).max() / np.abs(theirs).max(initial=0.01)
                trials.append(each | {"difference": float(difference)})
                owners[each["setting"]] = worker
    if best := best_of_theirs({"theirs": trials}, "trial"):
        best["seconds"] = owners[best["setting"]].call(_THEIRS + "measure", best["setting"], budget)
    return trials


@contextmanager
def _workers(cases: Sequence[Case], count: int, caches: Path) -> Iterator[dict[Case, list[Worker]]]:
    """The first of a team is ours. Each place in a case's team has a shader cache of its own."""
    teams = start_workers({str(case): count for case in cases})
    try:
        places = [(name, *pair) for name, team in teams.items() for pair in enumerate(team)]
        in_parallel(lambda place: _set_up(caches, *place), places)
        yield {case: teams[str(case)] for case in cases}
    finally:
        stop_workers([worker for team in teams.values() for worker in team])


def _set_up(caches: Path, case: str, place: int, worker: Worker) -> None:
    (folder := caches / f"shaders of {case}, {place}").mkdir(parents=True, exist_ok=True)
    worker.call(f"{__package__}.timing:set_up", folder, (_THEIRS if place else _OURS)[:-1])


@contextmanager
def _reporting(what: object) -> Iterator[None]:
    try:
        yield
    except WorkerError as error:
        print(f"{what} failed: {error}", flush=True)
