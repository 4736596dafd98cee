"""Find the fastest tunables for this adapter, and save them for load_tuning.

Sweeps the tunableSpace of each op's bench.json over its cases, one tunable after another. A value
is kept only if it is faster, passes test.json, and gives the results of the defaults.
"""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

from ..cases.files import read_benchmarks, read_tests
from ..cases.tuning import Trial, Tuner
from ..model import Manifest
from ..problems import Place, SourceError, fatal
from ..reading.files import parse_json, read_text
from ..runtime.api.public import Device
from ..runtime.api.tuning import FORMAT
from ..runtime.language.device_info import binding_limit
from ..temporary import read_manifests, temporary_package
from .options import add_adapter, add_sources, positive

_SOFTWARE_ADAPTER_BYTES = 2**20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_sources(parser)
    add_adapter(parser)
    add = parser.add_argument
    add(
        "--out",
        type=Path,
        default=Path("tuning.json"),
        metavar="FILE",
        help="other ops in it are kept (default: tuning.json)",
    )
    add("--case", default="", metavar="TEXT", help="only cases whose name contains this")
    add("--seconds", type=float, default=0.1, help="for each timing (default: %(default)s)")
    add(
        "--max-bytes",
        type=positive,
        metavar="N",
        help="shrink tensors to this (default: the binding limit; 1 MiB on a software adapter)",
    )


def run(arguments: argparse.Namespace) -> int:
    device = Device.open(arguments.adapter)
    device.exact_after = 0  # What is worth tuning recurs.
    poisoning_device = Device.open(device.gpu.adapter, poison=True)
    saved = _earlier_tuning(arguments.out, device.name)
    max_bytes = binding_limit(device.info.limits)
    if device.info.adapter_info.is_fallback_adapter:
        max_bytes = _SOFTWARE_ADAPTER_BYTES
    tuned = broken = 0
    with temporary_package(arguments.sources, arguments.shaders) as package:
        for manifest in read_manifests(arguments.sources, arguments.shaders):
            tuner = Tuner(package, manifest.id, device, poisoning_device, arguments.seconds)
            try:
                if _tune(tuner, manifest, arguments.case, arguments.max_bytes or max_bytes):
                    saved["ops"][manifest.id] = tuner.chosen
                    _save(saved, arguments.out)
                    tuned += 1
            except SourceError as error:
                print(error, file=sys.stderr)
                broken += 1
    print(f"saved the tuning for {device.name} in {arguments.out}" if tuned else "nothing to tune")
    return int(bool(broken) or not tuned)


def _tune(tuner: Tuner, manifest: Manifest, case_filter: str, max_bytes: int) -> bool:
    """Whether there was anything to try."""
    definition = tuner.package.load(manifest.id).definition
    benchmarks = read_benchmarks(manifest, definition)
    print(manifest.id + ("" if benchmarks.tunable_space else ": no tunableSpace"), flush=True)
    for name, reason in benchmarks.skipped:
        _report_skip(name, reason)
    if not benchmarks.tunable_space:
        return False
    tests = read_tests(manifest, definition)
    for case in benchmarks.cases:
        if case_filter in case.name:
            _report_skip(case.name, tuner.add_case(case, max_bytes))
    if not tuner.cases:
        print("  no case to time")
        return False
    for test in tests:
        _report_skip(f"the test {test.name}", tuner.add_test(test))
    for tunable, values in benchmarks.tunable_space.items():
        for trial in tuner.sweep(tunable, values):
            print(f"  {_describe(trial)}", flush=True)
    return True


def _report_skip(name: str, reason: str | None) -> None:
    if reason:
        print(f"  skipped {name}: {reason}", flush=True)


def _earlier_tuning(path: Path, adapter: str) -> dict[str, Any]:
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.exists():
        return {"format": FORMAT, "adapter": adapter, "ops": {}}
    match saved := parse_json(read_text(path), path):
        case {"format": version, "adapter": earlier, "ops": dict()} if version == FORMAT:
            if earlier != adapter:
                raise fatal(Place(path), f"holds a tuning for {earlier}; choose another --out")
            return dict(saved)
    raise fatal(Place(path), f"is not a tuning of format {FORMAT}; choose another --out")


def _save(tuning: dict[str, Any], path: Path) -> None:
    partial = path.with_name(f".{path.name}.partial")
    partial.write_text(json.dumps(tuning, indent=2) + "\n", encoding="utf-8")
    partial.replace(path)


def _describe(trial: Trial) -> str:
    setting = f"{trial.tunable}={trial.value}"
    if trial.fault:
        return f"{setting}: rejected, {trial.fault}"
    cases = f"{trial.cases} case{'s' * (trial.cases != 1)}"
    return f"{setting}: {trial.speedup:.2f}x as fast on {cases}{', chosen' * trial.chosen}"
