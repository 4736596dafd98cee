"""`python -m benchmarks`. What is tested is that it is right, not what it measures."""

import csv
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import wgpu_ops as ops
from benchmarks import checking, embedding, generation, publishing, records, report, targets
from benchmarks.__main__ import main, parse
from benchmarks.contestants import Ours, check_by_onnx
from benchmarks.decoding.report import table_of
from benchmarks.models.report import tables
from benchmarks.selection import in_rounds, select_jobs, still_to_time
from benchmarks.workers import WorkerError, start_workers, stop_workers
from wgpu_opgen.temporary import read_manifests

ROOT = Path(__file__).parents[2]


def read_csv(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


def small_job(op):
    options = parse([f"--op=^{op}$", "--max-bytes=20000", "--seed=0"])
    return select_jobs(options, ops.default_device().info)[0]


def spoiled(right):
    """Copies that are each wrong in one value."""
    is_float = right.dtype.kind == "f"
    for wrong in (
        (np.nan, right.flat[-1] + 0.01 * np.abs(right).max()) if is_float else [not right.flat[-1]]
    ):
        copy = right.copy()
        copy.flat[-1] = wrong
        yield copy


def test_a_formula_accepts_our_result_and_no_other():
    pytest.importorskip("torch")
    from benchmarks.formulas import FORMULAS
    from benchmarks.torch_reference import error_over_tolerance

    options = parse([f"--op=^({'|'.join(FORMULAS)})$", "--max-bytes=20000", "--dtype=float32"])
    options.seed = 0
    jobs = {job.op_id: job for job in reversed(select_jobs(options, ops.default_device().info))}
    assert jobs.keys() == FORMULAS.keys()
    for op_id, job in jobs.items():
        results = Ours(job).results()
        assert error_over_tolerance(job, results) <= 1, op_id
        name, right = next(iter(results.items()))
        for wrong in spoiled(right):
            assert error_over_tolerance(job, results | {name: wrong}) > 1, op_id


@pytest.mark.parametrize(
    "check", [checking.error_against_onnx_runtime, checking.error_against_onnx]
)
@pytest.mark.parametrize("op", ["Sum", "Equal", "Cast", "ReduceSum", "NonZero"])
def test_an_op_with_no_formula_is_checked_too(op, check):
    job = small_job(f"ai.onnx.{op}")
    (right,) = Ours(job).results().values()
    assert check(job.node(), [right]) <= 1
    for wrong in (*spoiled(right), right[..., 1:]):
        assert check(job.node(), [wrong]) > 1


def test_a_case_can_be_checked_at_a_smaller_size():
    figures = check_by_onnx("ours", small_job("ai.onnx.Softmax"), 4000)
    assert figures["shrunk"]
    assert figures["error"] <= 1


def test_every_op_has_a_turn_before_any_has_a_second():
    options = parse(["--op=onnx.(Softmax|LRN)$"])
    jobs = select_jobs(options, ops.default_device().info)
    assert [job.op_name for job in in_rounds(jobs)[:4]] == ["LRN", "Softmax"] * 2
    assert sorted(map(id, in_rounds(jobs))) == sorted(map(id, jobs))


def test_a_resumed_run_times_what_is_missing_and_begins_with_what_is_asked():
    jobs = select_jobs(parse(["--op=onnx.ArgMax$"]), ops.default_device().info)
    a, b, c, d = jobs
    earlier = [
        {"op": "ArgMax", "case": job.case.name, "dtype": job.case.dtype, "settings": {}}
        for job in (a, c)
    ]
    assert still_to_time(jobs, earlier, None) == ([b, d], earlier)
    assert still_to_time(jobs, earlier, c.title) == ([c, b, d], earlier[:1])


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
    assert "| Results agree with the reference | all | 1 of 1 | met |" in table
    line, *_ = read_csv(tmp_path / "results.csv")
    assert float(line["microseconds"]) == pytest.approx(default["ours"]["seconds"] * 1e6, abs=0.06)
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
        process = worker.call("os:getpid")
        worker.restart()
        assert worker.call("os:getpid") != process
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
    assert [",".join(records.record_of(row).values()) for row in rows[1:3]] == [
        "Softmax,a,float32,2,v,1200000.0,83,90,missed,0.50,,,ort: outside tolerance",
        "Softmax,a,float32,2,v,9000000.0,11,,,,,,ort: CPU",
    ]
    assert report.markdown(results).endswith("- Softmax a float32, ONNX Runtime WebGPU: crashed\n")


def test_the_targets_of_memory_bound_ops_convolutions_and_odd_products():
    product = {"op": "MatMul", "eager": {"seconds": 0.7, "error": 0}}
    rows = [
        *(row("memory", seconds) for seconds in (1, 1.05, 4)),
        row("conv", 1, ort={"seconds": 2.5, "error": None}),
        row("odd_product", 1) | product,
    ]
    found = targets.verdicts({"cases": rows, "torch_device": "cuda"})
    measured = {(v.what.split()[0], v.target): (v.measured, v.met) for v in found}
    assert measured["Elementwise", "median ≥ 90% of copy bandwidth"] == ("95%", True)
    assert measured["Elementwise", "≥ 35% of copy bandwidth"] == ("2 of 3 cases; lowest 25%", False)
    assert measured["Convolutions", "geometric mean ≥ 2x"] == ("2.50x over 1 cases", True)
    assert measured["The", "≥ 75% of cuBLAS"] == ("lowest 70% of 1 cases", False)


@pytest.fixture
def family(tmp_path):
    """A project with a family of two ops that have no formula. Only Half has a folder."""
    table = {
        "domain": "example",
        "inputs": {"x": {"dtype": "float32"}},
        "outputs": {"y": {"dtype": "float32", "shape": "shapes.x"}},
        "needs": {"factor": "float"},
        "variants": [
            {
                "id": "each",
                "passes": [
                    {
                        "name": "Each",
                        "shader": "scale.wgsl.jinja",
                        "bindings": ["x", "y"],
                        "dispatch": {"threads": "numel(shapes.x)", "workgroupSize": 1},
                    }
                ],
            }
        ],
        "ops": [
            {"name": "Half", "derive": {"factor": "0.5"}},
            {"name": "Quarter", "derive": {"factor": "0.25"}},
        ],
    }
    tensor = {"dtype": "float32", "shape": [64]}
    case = {"name": "flat", "inputs": {"x": tensor}, "outputs": {"y": tensor}}
    files = {
        "manifests/scale.family.json": json.dumps(table),
        "manifests/example.Half/bench.json": json.dumps({"cases": [case]}),
        "shaders/scale.wgsl.jinja": """{{ env.wgsl.resourceDeclarations }}
            @compute @workgroup_size(1)
            fn main(@builtin(global_invocation_id) i: vec3u) { y[i.x] = x[i.x] * {{ factor }}; }""",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    return tmp_path


def test_a_row_with_no_reference_is_timed_beside_the_copy_alone(family):
    pytest.importorskip("torch")
    pytest.importorskip("matplotlib")
    for folder in ("benchmarks", "reference"):
        shutil.copytree(ROOT / folder, family / folder)
    paths = os.pathsep.join([str(family / "generated"), str(ROOT / "generator")])
    for command in ("wgpu_opgen generate", "benchmarks --no-host --peers eager --seconds 0.001"):
        arguments = [sys.executable, "-m", *command.split()]
        subprocess.run(arguments, cwd=family, env=os.environ | {"PYTHONPATH": paths}, check=True)
    (line,) = read_csv(family / "build/benchmarks/results.csv")
    assert (line["op"], line["eager"]) == ("Half", "")
    assert line["notes"].removesuffix("; unsteady copy") == "ours: unchecked"
    assert line["percent_of_copy"]
    summary = (family / "build/benchmarks/results.md").read_text(encoding="utf-8")
    assert "| Results with no reference to check them | none | 1 cases |" in summary
    assert "agree" not in summary


def test_copies_for_timing_generation_include_rows_and_users_of_strategies(family):
    shutil.copytree(ROOT / "manifests/strategies", family / "manifests/strategies")
    shutil.copytree(ROOT / "manifests/ai.onnx.Softmax", family / "manifests/ai.onnx.Softmax")
    generation.write_copies([family / "manifests"], 6, family / "copies")
    names = {manifest.name for manifest in read_manifests([family / "copies"], ROOT / "shaders")}
    assert names == {"Softmax", "Half", "Quarter", "Softmax3", "Half4", "Quarter5"}


def test_the_page_lists_the_misses_in_the_data():
    lines, listed = read_csv(publishing.DATA / "ops.csv"), publishing.read_block("misses")
    assert list(lines[0]) == records.COLUMNS
    assert report.misses(lines, listed) == listed


@pytest.mark.parametrize(
    "name, render", [("models", tables), ("decoding", table_of), ("embedding", embedding.report)]
)
def test_the_stored_results_give_the_pages_tables(name, render):
    results = json.loads((publishing.DATA / f"{name}.json").read_bytes())
    assert render(results) == publishing.read_block(name)


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Publishes a made-up run to a copy of the page."""
    monkeypatch.setattr(publishing, "PAGE", Path(shutil.copy(publishing.PAGE, tmp_path)))
    monkeypatch.setattr(publishing, "DATA", tmp_path)

    def publish(cases, options="", **results):
        results |= {"format": 1, "command": f"python -m benchmarks {options}", "cases": cases}
        results = {"peers": [], "versions": {}, "adapter": "Card", "seed": 0} | results
        (path := tmp_path / "run.json").write_text(json.dumps(results))
        main([f"--report={path}", f"--out={tmp_path / 'out'}", "--publish"])

    return publish


def test_publishing_replaces_figures_and_keeps_causes_and_prose(publish):
    pytest.importorskip("matplotlib")
    publishing.write_block("misses", "| `Softmax a float32` 1%<br>`Softmax c float32` 2% | Why |")
    before = publishing.PAGE.read_text(encoding="utf-8")
    cases = [row("row", 2), row("row", 4) | {"case": "b"}, row("row", 1) | {"case": "c"}]
    publish(cases, host={})
    assert publishing.read_block("misses").splitlines()[2:] == [
        "| `Softmax a float32` 50% | Why |",
        "| `Softmax b float32` 25% | Not known |",
    ]
    assert "Measured on Card" in publishing.read_block("targets")
    assert "1 of 3 cases; lowest 25%" in publishing.read_block("targets")
    lines = read_csv(publishing.DATA / "ops.csv")
    assert [line["percent_of_copy"] for line in lines] == ["50", "25", "100"]
    assert "Card" in ElementTree.parse(publishing.PAGE.with_suffix(".svg")).getroot().itertext()
    after = publishing.PAGE.read_text(encoding="utf-8")
    assert before[before.index("## Method") : before.index("<!-- pytorch")] in after
    assert after.endswith(before[before.index("## Latency") :])


def test_a_run_beside_onnx_runtime_alone_keeps_pytorchs_figures(publish):
    pytest.importorskip("matplotlib")
    peer = {"seconds": 4, "error": None}
    publish([row("memory", 2, eager=peer), row("row", 1)], host={}, torch_device="cuda")
    cases = [row("memory", 1, ort=peer)]
    publish(cases, "--peers ort", peers=["ort"], selected={"cases": 1})
    assert "4.00x over 1 cases" in publishing.read_block("targets")
    assert [line["ort"] for line in read_csv(publishing.DATA / "ops.csv")] == ["4.00"]
    assert "2.00x over 1 cases" in publishing.read_block("pytorch")
    assert [line["eager"] for line in read_csv(publishing.DATA / "pytorch.csv")] == ["2.00"]


@pytest.mark.parametrize(
    "options", ["--op Soft --host", "--max-bytes 9", "--peers", "--no-host", "--peers ort --op A"]
)
def test_a_partial_run_is_not_published(publish, options, tmp_path):
    with pytest.raises(ops.ArgumentError, match="needs every case"):
        publish([], options, host={})
    with pytest.raises(ops.ArgumentError, match="needs every case"):
        main([*options.split(), f"--out={tmp_path}", "--publish"])


def test_a_run_that_was_cut_short_is_not_published(publish):
    with pytest.raises(ops.ArgumentError, match="cut short"):
        publish([row("row", 1)])
    with pytest.raises(ops.ArgumentError, match="cut short"):
        publish([row("row", 1)], "--peers ort", peers=["ort"], selected={"cases": 2})


def test_generation_is_judged_against_each_tasks_peer_and_only_where_logits_agree():
    results = [
        {"library": "wgpu-models", "shape": "1B", "decode": 300, "deep": 90, "prompt": 5},
        {"library": "wgpu-models", "shape": "1B", "graph": 40},
        {"library": "llama.cpp", "shape": "1B", "decode": 200, "deep": 100, "prompt": 9},
        {"library": "ONNX Runtime", "shape": "1B", "graph": 10, "correlation": float("nan")},
        {"library": "ONNX Runtime", "shape": "1B", "error": "crashed"},
    ]
    rows = [line.split(" | ")[2:] for line in table_of(results).splitlines()[4:]]
    assert rows == [
        ["300", "200", "", "1.50x llama.cpp", "≥ 1.5x", "met |"],
        ["90", "100", "", "0.90x llama.cpp", "≥ 1x", "**missed** |"],
        ["5", "9", "", "not measured", "", " |"],
        ["40", "", "10", "logits differ", "", " |"],
    ]
