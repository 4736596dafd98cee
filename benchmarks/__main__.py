"""Times every op's bench.json beside a copy kernel, ONNX Runtime WebGPU and PyTorch."""

import argparse
import json
import os
import random
import shlex
import sys
import time
from contextlib import closing
from importlib import metadata
from pathlib import Path
from typing import Any

import wgpu_ops as ops
from wgpu_opgen.problems import SourceError
from wgpu_opgen.runtime.language.dtypes import DTYPES

from .host_costs import SMALL_CALL
from .job import Figures, Job
from .report import progress_line, publish, summary, write_report
from .schedule import PEERS, Schedule
from .selection import choices, in_rounds, select_jobs, still_to_time
from .targets import Row, is_wrong, verdicts

FORMAT = 1
_COMMAND = ["python", "-m", "benchmarks"]
_ONNX_RUNTIME = ["onnxruntime", "onnxruntime-ep-webgpu"]
_HOST_BUDGET_FACTOR = 12


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog=shlex.join(_COMMAND), description=__doc__)
    add = parser.add_argument
    add("--op", default="", metavar="REGEX", help="only ops whose id matches")
    add("--skip", default="", metavar="REGEX", help="no op whose id matches")
    add("--case", default="", metavar="REGEX", help="only cases whose name matches")
    add("--dtype", choices=DTYPES, help="only cases of this dtype")
    add("--peers", nargs="*", choices=PEERS, default=list(PEERS), help="default: all; may be none")
    add(
        "--try",
        dest="settings",
        action="extend",
        type=choices,
        default=[],
        metavar="'NAME=A,B ...'",
        help="also time each combination of these tunables, or of variant=ID or variant=all, "
        "that changes the plan; may be repeated",
    )
    add("--passes", action="store_true", help="show the GPU time of each pass")
    add("--host", action=argparse.BooleanOptionalAction, help="host costs (default: if unfiltered)")
    add("--seed", type=int, default=random.randrange(10**6), help="of drawn sizes and data")
    add("--seconds", type=float, default=0.025, help="for each timing (default: %(default)s)")
    add("--max-bytes", type=int, metavar="N", help="shrink tensors to this, for a slow adapter")
    add("--check-bytes", type=int, metavar="N", help="check our results on cases shrunk to this")
    add("--cores", type=int, default=os.cpu_count(), help="to compile and check on (default: all)")
    add("--out", type=Path, default=Path("build/benchmarks"), help="default: %(default)s")
    add("--resume", type=Path, metavar="JSON", help="keep these results, and time the other cases")
    add(
        "--first", metavar="REGEX", help="begin with each 'OP CASE DTYPE' that matches, kept or not"
    )
    add("--report", type=Path, metavar="JSON", help="only write the report of earlier results")
    add("--publish", action="store_true", help="refresh docs/benchmarks.md and benchmarks/results/")
    options = parser.parse_args(arguments)
    if options.host is None:
        options.host = not _is_filtered(options) and options.peers != ["ort"]
    return options


def _is_filtered(options: argparse.Namespace) -> bool:
    return bool(options.op or options.skip or options.case or options.dtype or options.settings)


def _refuse_a_partial_run(options: argparse.Namespace) -> None:
    has_everyone = options.host and set(options.peers) == set(PEERS)
    is_whole = not _is_filtered(options) and options.max_bytes is None
    if not (is_whole and (has_everyone or options.peers == ["ort"])):
        raise ops.ArgumentError(
            "--publish needs every case at full size, and every peer and --host or else --peers ort"
        )


def _is_finished(results: Row) -> bool:
    if results["peers"] == ["ort"]:
        return bool(len(results["cases"]) == results["selected"]["cases"])
    return "host" in results  # It is measured last.


def _read(path: Path) -> dict[str, Any]:
    results: dict[str, Any] = json.loads(path.read_text())
    if results.get("format") != FORMAT:
        raise ops.ArgumentError(f"{path} holds no results of format {FORMAT}")
    return results


def _kept_cases(path: Path, results: Row) -> list[Row]:
    earlier = _read(path)
    for what in ("adapter", "versions", "seed", "peers"):
        if earlier[what] != results[what]:
            raise ops.ArgumentError(f"{path} has the {what} {earlier[what]}, not {results[what]}")
    if parse(shlex.split(earlier["command"])[len(_COMMAND) :]).max_bytes is not None:
        raise ops.ArgumentError(f"{path} is of shrunk cases")
    return list(earlier["cases"])


def main(arguments: list[str]) -> int:
    options = parse(arguments)
    options.out.mkdir(parents=True, exist_ok=True)
    if options.report:
        results = _read(options.report)
        if options.publish:
            _refuse_a_partial_run(parse(shlex.split(results["command"])[len(_COMMAND) :]))
            if not _is_finished(results):
                raise ops.ArgumentError(f"{options.report} is of a run that was cut short")
    else:
        if options.publish:
            _refuse_a_partial_run(options)
        results = measure(options, shlex.join([*_COMMAND, *arguments]))
    results["cases"].sort(key=lambda row: row["op"].rpartition(".")[2])
    write_report(results, options.out)
    print(f"\n{summary(verdicts(results))}\n\nResults, table and chart are in {options.out}")
    if options.publish:
        publish(results, options.out)
    return any(is_wrong(row["ours"]) for row in results["cases"])


def measure(options: argparse.Namespace, command: str) -> dict[str, Any]:
    start = time.perf_counter()
    schedule = Schedule(options.peers, options.cores, options.seconds, options.check_bytes)
    with closing(schedule):
        device = ops.default_device()
        device.exact_after = 0  # As where the cases are timed.
        jobs = select_jobs(options, device.info)
        if not jobs and not options.host:
            raise ops.ArgumentError("no case matches")
        libraries = ["wgpu", *_ONNX_RUNTIME * ("ort" in options.peers)]
        libraries += ["torch"] * bool(schedule.torch_facts)
        results: dict[str, Any] = {
            "format": FORMAT,
            "command": command,
            "adapter": device.name,
            "versions": {name: metadata.version(name) for name in libraries},
            "seed": options.seed,
            "peers": options.peers,
            "selected": {"cases": len(jobs)},
            "cases": [],
        }
        kept = _kept_cases(options.resume, results) if options.resume else []
        jobs, results["cases"] = still_to_time(in_rounds(jobs), kept, options.first)
        print(f"{len(jobs)} cases on {device.name}, seed {options.seed}", flush=True)

        def save() -> None:
            results["wall_seconds"] = round(time.perf_counter() - start)
            partial = options.out / "results.partial"
            partial.write_text(json.dumps(results, default=repr))
            partial.replace(options.out / "results.json")

        results["torch_device"] = schedule.torch_facts.get("torch_device")
        results["stage_seconds"] = schedule.seconds
        for job, figures in schedule.run(jobs):
            results["cases"].append(_describe(job, device.info) | figures)
            print(progress_line(results["cases"][-1], options.passes), flush=True)
            save()
        if options.host:
            results["host"] = _host_costs(schedule, options)
            save()
    return results


def _describe(job: Job, device: ops.DeviceInfo) -> dict[str, Any]:
    plan, case = job.plan(device), job.case
    return {
        "op": job.label,
        "case": case.name,
        "dtype": case.dtype,
        "shapes": {name: tensor.shape for name, tensor in case.inputs.items()},
        "attributes": case.attributes,
        "settings": job.settings,
        "variant": plan and plan.variant,
        "target": case.target,
        "bytes": case.moved_bytes,
        "largest_tensor_bytes": max((tensor.nbytes for tensor in case.tensors), default=0),
    }


def _host_costs(schedule: Schedule, options: argparse.Namespace) -> Figures:
    budget = _HOST_BUDGET_FACTOR * options.seconds
    calls = {
        name: schedule.call(name, "contestants:time_small_call", name, SMALL_CALL, budget)
        for name in ("ours", "ort", "eager")
        if name == "ours" or name in options.peers
    }
    return {"call": calls, **schedule.call("ours", "host_costs:measure", budget)}


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except (ops.Error, SourceError) as error:
        sys.exit(str(error))
    except metadata.PackageNotFoundError as error:
        sys.exit(f"{error.name} is missing: pip install '.[bench]'")
