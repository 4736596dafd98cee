"""`python -m benchmarks`. What is tested is that it is right, not what it measures."""

import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import wgpu_ops as ops
from benchmarks import report, targets
from benchmarks.__main__ import parse
from benchmarks.selection import select_jobs
from benchmarks.workers import WorkerError, start_workers, stop_workers

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def jobs():
    return select_jobs(parse(["--max-bytes=20000", "--seed=0"]), ops.default_device().info)


def test_every_op_has_cases_in_both_dtypes(jobs):
    expected = {(op, dtype) for op in ops.OPS for dtype in ("float32", "float16")}
    assert {(job.op_id, job.case.dtype) for job in jobs} == expected


@pytest.mark.parametrize("op", ops.OPS)
def test_the_check_accepts_our_result_and_no_other(jobs, op):
    pytest.importorskip("torch")
    from benchmarks import contestants, torch_reference

    job = next(job for job in jobs if job.op_id == op and job.case.dtype == "float32")
    results = contestants.Ours(job).results()
    assert torch_reference.error_over_tolerance(job, results) <= 1
    name, right = next(iter(results.items()))
    for wrong in (np.nan, right.flat[-1] + 0.01 * np.abs(right).max()):
        spoiled = right.copy()
        spoiled.flat[-1] = wrong
        assert torch_reference.error_over_tolerance(job, results | {name: spoiled}) > 1


def test_a_run_writes_results_a_table_and_a_chart(tmp_path):
    pytest.importorskip("torch")
    pytest.importorskip("matplotlib")
    options = (
        "--op BiasGelu --case feed --dtype float32 --max-bytes 20000 --seconds 0.001 --cores 1"
    )
    command = [sys.executable, "-m", "benchmarks", *options.split(), "--out", tmp_path]
    subprocess.run([*command, "--peers", "eager", "--try", "variant=all"], cwd=ROOT, check=True)
    default, *_, forced = json.loads((tmp_path / "results.json").read_text())["cases"]
    assert default["eager"]["seconds"] > 0
    assert default["ours"]["copy_seconds"] > 0
    assert forced["settings"] == {"variant": forced["variant"]} != {"variant": default["variant"]}
    assert "eager" not in forced
    table = (tmp_path / "results.md").read_text(encoding="utf-8")
    assert "| Results agree with float64 | all | 1 of 1 | met |" in table
    assert "BiasGelu" in ElementTree.parse(tmp_path / "results.svg").getroot().itertext()


def test_a_tunable_that_no_op_has_is_refused():
    with pytest.raises(ops.ArgumentError, match="NO_SUCH"):
        select_jobs(parse(["--op=BiasGelu", "--try=NO_SUCH=1"]), ops.default_device().info)


def test_a_worker_outlives_an_error_and_a_crash(monkeypatch):
    monkeypatch.setattr("os.environ", {})
    (worker,) = start_workers({"pool": 1})["pool"]
    try:
        with pytest.raises(WorkerError, match="ValueError"):
            worker.call("math:sqrt", -1)
        with pytest.raises(WorkerError, match="crashed"):
            worker.call("os:_exit", 1)
        assert worker.call("math:sqrt", 4) == 2
    finally:
        stop_workers([worker])


def row(target, seconds, error=0.1, size=10**8, **peers):
    ours = {"seconds": seconds, "copy_seconds": 1.0, "error": error, "steady": True}
    case = {"op": "Softmax", "case": "a", "dtype": "float32", "shapes": {"x": [2]}, "variant": "v"}
    sizes = {"bytes": 2 * size, "largest_tensor_bytes": size}
    return case | sizes | {"target": target, "settings": {}, "ours": ours, **peers}


def test_targets_are_met_or_missed():
    rows = [
        row("row", 1.1, ort={"seconds": 8.8, "error": 0}),
        row("row", 1.2, ort={"seconds": 0.6, "error": 50}),
        row("row", 9, size=1000, ort={"failure": "CpuFallbackError: Softmax runs on the CPU"}),
        row("odd_row", 1.3, ort={"failure": "crashed"}),
        row("two_reads", 1, error=2, ort={"seconds": 100, "error": 0}),
    ]
    results = {
        "cases": rows,
        "peers": ["ort"],
        "versions": {},
        "command": "",
        "adapter": "",
        "seed": 0,
    }
    assert [(v.measured, v.met) for v in targets.verdicts(results) if v.met is not None] == [
        ("4 of 5", False),
        ("1 of 2 cases; lowest 83%", False),
        ("1 of 1 cases; lowest 77%", True),
        ("0 of 1 cases; lowest 100%", False),
        ("3 of 4 cases; lowest 77%", False),
        ("2.00x over 2 cases", False),
        ("1 under; lowest 0.50x", False),
    ]
    table = report.markdown(results)
    assert "| 83% | 90% **missed** | 0.50x† |" in table
    assert "| 11% |  | CPU |" in table
    assert table.endswith("- Softmax a in float32, ONNX Runtime WebGPU: crashed\n")
