"""`wgpu-models`, and the explanations and profiles that it prints."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import wgpu_ops as ops
from support.small_models import small_model
from wgpu_models import InferenceSession, explain
from wgpu_models.cli import main

LAYER = small_model(
    """[negate] v = Neg(w) [product] m = MatMul(x, v) [relu] r = Relu(m) [unused] u = Sin(x)
    [view] f = Flatten <axis = 0> (r) [soft] y = Softmax(f) [size] file = Size(x)""",
    {"x": ["n", 2]},
    {"w": [[1.0, 0.0], [0.0, 1.0]]},
    outputs="y file",
)
BRANCHES = small_model(
    """[test] c = Cast <to = 9> (flag) [if] h = If (c) <
        then_branch = a () => (float[2] p) {[then] p = Softmax(x)},
        else_branch = b () => (float[2] q) {[else] q = Hardmax(x)}>
    [after] y = LpNormalization(h)""",
    {"x": [2], "flag": []},
)


def fates(explanation):
    return {node.name: node.fate for node in explanation.nodes}


def test_each_fate_and_the_totals_are_those_of_a_run():
    session = InferenceSession(LAYER)
    found = explain(LAYER, sizes={"n": 3}, device=ops.default_device().info)
    assert fates(found) == {
        "negate": "folded",
        "product": "fused",
        "relu": "runs",
        "unused": "dropped",
        "view": "folded",
        "soft": "runs",
        "size": "folded",
    }
    assert found.nodes[1].detail == "into relu (FusedGemm)"
    assert (found.weight_bytes, found.schedule.result_bytes) == (16, 24)
    feed = {"x": np.ones((3, 2), np.float32)}
    with ops.profile() as run:
        session.run(None, feed)
    assert found.schedule.dispatches == len(run.passes)
    timed = session.profile(None, feed)
    planned = {node.name: node.dispatches for node in found.nodes if node.dispatches}
    assert {node.name: node.dispatches for node in timed.nodes} == planned
    assert timed.seconds > 0


def test_what_depends_on_values_is_said():
    found = explain(BRANCHES)
    assert fates(found) == {"test": "runs"} | dict.fromkeys(
        ("if", "then", "else", "after"), "waits"
    )
    assert "not in these totals" in str(found)
    found = fates(explain(BRANCHES, values={"flag": 0}))
    assert [found[name] for name in ("then", "else", "after")] == ["dropped", "runs", "runs"]


def test_a_profile_counts_each_trip_of_a_loop_once():
    body = """[loop] y = Loop (trips, , x) <body = b (int64 i, bool c, float[2] a) =>
        (bool d, float[2] z) {d = Identity(c) [inner] z = Softmax(a)}>"""
    session = InferenceSession(small_model(body, {"x": [2]}, {"trips": 3}))
    timed = session.profile(None, {"x": [1, 2]})
    assert [(node.name, node.dispatches) for node in timed.nodes] == [("inner", 3)]


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("m.onnx").write_bytes(LAYER)
    np.save("x.npy", np.float32([[1, 2]]))
    np.save("big.npy", np.asfortranarray([[1, 2]], ">f4"))
    Path("folder.npz").mkdir()
    np.save("objects.npy", np.array([{}]))
    np.savez_compressed("in.npz", x=np.float32([[1, 2]]))
    Path("cut.npz").write_bytes(Path("in.npz").read_bytes()[:-30])
    return lambda line: (main(line.split()), *capsys.readouterr())


@pytest.mark.parametrize("given", ["x.npy", "x=x.npy", "in.npz", "big.npy"])
def test_run_writes_every_output(command, given):
    assert command(f"run m.onnx {given} -o out.npz")[:2] == (0, "y float32[1, 2]\nfile int64[]\n")
    with np.load("out.npz") as written:
        assert (written["y"].tolist(), written["file"].tolist()) == ([[0.5, 0.5]], 2)


@pytest.mark.parametrize(
    "line",
    [
        "run m.onnx --unfused x.npy",
        "run m.onnx --outputs file,y x.npy",
        "run --outputs y m.onnx x.npy",
        "explain --size n=1 --shape x=1,2 m.onnx",
    ],
)
def test_an_option_may_stand_anywhere(command, line):
    status, printed, _ = command(line)
    assert status == 0
    assert "float32[1, 2]" in printed


def test_an_earlier_result_is_replaced_behind_its_link_and_stays_private(command):
    Path("old.npy").touch(0o600)
    Path("y.npy").symlink_to("old.npy")
    command("run m.onnx x.npy --outputs y -o y.npy")
    assert np.load("old.npy").tolist() == [[0.5, 0.5]]
    assert Path("old.npy").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run absent.onnx", "absent.onnx: No such file"),
        ("run m.onnx", "the feed lacks x"),
        ("run m.onnx absent.npy", "absent.npy: No such file"),
        ("run m.onnx cut.npz", "cut.npz: it is not a whole"),
        ("run m.onnx objects.npy", "objects.npy: it is not a whole"),
        ("run m.onnx x.npy in.npz", "x is given twice"),
        ("run m.onnx x.npy -o y.npy", "an .npy holds one array"),
        ("run m.onnx x.npy -o m.onnx", "must end in .npy or .npz"),
        ("run m.onnx in.npz -o in.npz", "it is also an input"),
        ("run m.onnx x.npy -o no/y.npz", "its folder does not exist"),
        ("run m.onnx x.npy -o folder.npz", "it is a folder"),
        ("profile m.onnx z=x.npy", "no input 'z'"),
        ("explain m.onnx --size batch=2", "no axis 'batch'; it has n"),
        ("explain m.onnx --size n=-2", "cannot have shape [-2, 2]"),
        ("explain m.onnx --shape x=2,3", "x must have shape"),
    ],
)
def test_an_error_is_one_line(command, line, message):
    status, printed, error = command(line)
    assert (status, printed, error.count("\n")) == (1, "", 1)
    assert message in error


def test_explain_needs_no_adapter_and_no_library_warns(tmp_path):
    """onnx_ir logs a warning for an initializer with no name."""
    model = onnx.load_model_from_string(LAYER)
    model.graph.initializer.add(data_type=1, float_data=[1])
    onnx.save(model, tmp_path / "m.onnx")
    result = subprocess.run(
        [sys.executable, "-m", "wgpu_models", "explain", tmp_path / "m.onnx"],
        env=os.environ | {"VK_DRIVER_FILES": os.devnull, "WGPU_BACKEND_TYPE": "Metal"},
        capture_output=True,
        text=True,
    )
    warnings = [line for line in result.stderr.splitlines() if line.strip()]
    assert (result.returncode, [line for line in warnings if "planning" not in line]) == (0, [])
    assert "sizes not given, and taken as 1: n" in result.stdout
