"""`wgpu-opgen tune`, with times that the tests dictate."""

import json
import re

import pytest

from wgpu_opgen.cases import tuning


@pytest.fixture
def tune(scale, opgen, monkeypatch):
    """Tunes the op as if each value of THREADS took the given time."""

    def run(times, cases=(), **space):
        def seconds(caller, sets, wait, budget):
            caller(sets[0])
            (step,) = caller.plan(sets[0]["input"].device).passes
            return times[step.shader.threads]

        monkeypatch.setattr(tuning, "seconds_in_rotation", seconds)
        case = {"name": "large", "inputs": {"x": {"dtype": "float32", "shape": [10**9]}}}
        scale.files["bench.json"] = {
            "tunableSpace": space | {"THREADS": list(times)},
            "cases": [*cases, case],
        }
        return opgen("tune", scale.write(), "--out", run.out, "--max-bytes", 20_000)

    run.out = scale.root / "tuning.json"
    run.saved = lambda: json.loads(run.out.read_text())
    return run


def test_the_fastest_value_is_saved_and_loads(scale, tune, build_package, device):
    result = tune({32: 2.0, 64: 1.0, 128: 0.5, 256: 0.8})
    assert result.status == 0
    assert "THREADS=128: 2.00x as fast on 1 case, chosen" in result.out
    assert tune.saved() == {
        "format": 1,
        "adapter": device.name,
        "ops": {"example.Scale": {"THREADS": 128}},
    }
    package = build_package(scale.root / "op")
    package.load_tuning(tune.out, device=device)
    assert package.Scale().plan([1.0] * 129).passes[0].dispatch == (2, 1, 1)


def test_a_gain_within_noise_leaves_the_default(tune):
    tune({64: 1.0, 128: 0.99})
    assert tune.saved()["ops"] == {"example.Scale": {}}


def test_a_fast_value_that_is_wrong_or_cannot_run_is_rejected(scale, tune):
    scale.shader = scale.shader.replace("x[i] *", "x[i] * {{ 2 if threads == 256 else 1 }} *")
    result = tune({64: 1.0, 128: 0.5, 256: 0.1, 100_000: 0.01, 0: 0.01})
    assert "THREADS=256: rejected, differs from the defaults in large" in result.out
    assert "THREADS=100000: rejected" in result.out
    assert "THREADS=0: rejected" in result.out
    assert tune.saved()["ops"] == {"example.Scale": {"THREADS": 128}}


def test_a_value_must_also_pass_the_tests(scale, tune):
    scale.shader = scale.shader.replace(
        "i < params", "i + {{ 1 if threads == 128 and element == T else 0 }}u < params"
    )
    ones, twos = (
        {"dtype": "float32", "shape": [3], "data": {"kind": "constant", "value": v}} for v in (1, 2)
    )
    scale.files["test.json"] = {
        "cases": [{"name": "odd", "inputs": {"x": ones}, "outputs": {"y": twos}}]
    }
    assert "THREADS=128: rejected, fails the test odd" in tune({64: 1.0, 128: 0.5}).out
    assert tune.saved()["ops"] == {"example.Scale": {}}


def test_what_cannot_be_used_is_skipped_by_name_and_the_rest_is_tuned(scale, tune):
    def x(**more):
        return {"x": {"dtype": "float32", "shape": [3], **more}}

    scale.shader += "{{ 'nonsense' if size == 3 else '' }}"
    scale.files["test.json"] = {
        "cases": [{"name": "refused", "inputs": x()}, {"name": "odd", "inputs": x(dtype="string")}]
    }
    cases = [
        {"name": "unknown", "inputs": x(dist="zipf")},
        {"name": "declined", "inputs": x(dtype="int32")},
        {"name": "uncompiled", "inputs": x()},
    ]
    result = tune({64: 1.0, 128: 0.5}, cases, threads=[64, 128])
    assert result.status == 0
    assert re.findall("skipped (.*?):", result.out) == [
        "unknown",
        "tunableSpace.threads",
        "declined",
        "uncompiled",
        "the test refused",
        "the test odd",
    ]
    assert tune.saved()["ops"] == {"example.Scale": {"THREADS": 128}}


def test_a_value_written_as_a_float_is_saved_and_loaded_whole(scale, tune, build_package, device):
    tune({64.0: 1.0, 128.0: 0.5})
    assert repr(tune.saved()["ops"]) == "{'example.Scale': {'THREADS': 128}}"
    tune.out.write_text(tune.out.read_text().replace(": 128", ": 128.0"))
    package = build_package(scale.root / "op")
    package.load_tuning(tune.out, device=device)
    assert "@workgroup_size(128)" in package.Scale().plan([1.0]).passes[0].wgsl


def test_other_ops_in_the_file_are_kept(tune, device):
    earlier = {"format": 1, "adapter": device.name, "ops": {"example.Other": {"A": 1}}}
    tune.out.write_text(json.dumps(earlier))
    tune({64: 1.0, 128: 0.5})
    assert tune.saved()["ops"] == {"example.Other": {"A": 1}, "example.Scale": {"THREADS": 128}}


@pytest.mark.parametrize("text", ['{"format": 1, "adapter": "another", "ops": {}}', "[]", "notes"])
def test_any_other_file_is_left_alone(tune, text):
    tune.out.write_text(text)
    result = tune({64: 1.0, 128: 0.5})
    assert (result.status, tune.out.read_text()) == (1, text)
    assert str(tune.out) in result.err
