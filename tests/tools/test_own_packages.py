"""What a user's own sources meet: `new`, the library, `--extends` and the reports of the tools."""

import importlib
import json
import sys
from pathlib import Path

import pytest

import wgpu_ops
from support.projects import write
from support.tiny_ops import ROOT
from wgpu_opgen.audit import effort
from wgpu_opgen.reading.discovery import find_manifests

CUBE = {
    "family": "unary",
    "domain": "example",
    "name": "Cube",
    "derive": {"function": "'fn apply(x: f32) -> f32 { return x * x * x; }'"},
}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path
    for name in [name for name in sys.modules if name.startswith("own_")]:
        del sys.modules[name]


def generated(opgen, package, *options):
    result = opgen("generate", "--package", package, "--out", ".", *options)
    assert result.status == 0, result.err
    importlib.invalidate_caches()
    return importlib.import_module(package)


def test_a_new_op_passes_every_tool(opgen):
    assert opgen("new", "MyScale").status == 0
    assert "custom.MyScale: 2 passed\n" in opgen("test", "--strict").out
    assert opgen("lint", "--strict", "--requests", 500).status == 0
    assert opgen("tune", "--seconds", 0.001, "--max-bytes", 4096).status == 0


@pytest.mark.parametrize("name", ["../Up", "a/b.Op", "2x", "example.", ".Op"])
def test_new_refuses_a_bad_name(name, opgen, project):
    assert opgen("new", name).status == 1
    assert list(project.iterdir()) == []


def test_new_overwrites_nothing(opgen, project):
    write(project, {"manifests/example.Cube/manifest.json": CUBE})
    assert "already an op of this name" in opgen("new", "example.Cube").err
    assert json.loads(Path("manifests/example.Cube/manifest.json").read_text()) == CUBE


def test_a_misspelt_family(opgen, project):
    write(project, {"manifests/cube/manifest.json": CUBE | {"family": "unray"}})
    assert "or the library; did you mean 'unary.family.json'?" in opgen("generate").err


def test_an_extension_has_our_tensors_errors_and_graphs(opgen, project):
    write(project, {"manifests/cube/manifest.json": CUBE})
    own = generated(opgen, "own_cube", "--extends", "wgpu_ops")
    assert (own.Tensor, own.Error, own.Op) == (wgpu_ops.Tensor, wgpu_ops.Error, wgpu_ops.Op)
    assert own.Cube.__mro__[1] is wgpu_ops.families.unary.UnaryOp
    assert "](" not in Path("docs/example.Cube.md").read_text().partition("## Strategies")[2]


def test_any_generated_package_can_be_extended(opgen, project):
    """It shares what it holds, and the rest is the extension's own."""
    assert opgen("new", "example.Scale", "--in", "base").status == 0
    base = generated(opgen, "own_base", "base")
    write(project, {"manifests/cube/manifest.json": CUBE})
    own = generated(opgen, "own_more", "--extends", "own_base")
    assert not Path("own_more/_runtime").exists()
    assert Path("own_more/families/unary.py").exists()
    scale, cube = base.Scale(), own.Cube()
    assert base.record(lambda x: cube(scale(x)), [0.0])([1.0]).tolist() == [8.0]
    assert "runtime of its own" in opgen("generate", "--extends", "own_more").err


def test_a_users_strategy_may_have_the_name_of_one_of_ours(opgen, project):
    strategy = {"derive": {"cube": CUBE["derive"]["function"]}}
    row = {**CUBE, "derive": {"function": "cube"}, "use": ["loads"]}
    write(project, {"manifests/strategies/loads.json": strategy, "manifests/c/manifest.json": row})
    own = generated(opgen, "own_loads", "--extends", "wgpu_ops")
    assert own.Cube()([2.0]).tolist() == [8.0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--extends wgpu_ops", "cannot extend itself"),
        ("--extends absent", "no package of this name is installed"),
        ("--extends json", "not a generated package"),
        ("--extends wgpu_ops --package own --plan-only", "do not go together"),
    ],
)
def test_what_cannot_be_extended(options, message, opgen):
    result = opgen("generate", *options.split())
    assert (result.status, message in result.err) == (1, True)


def test_check_finds_a_stray_file_and_generate_keeps_it(opgen, project):
    write(project, {"manifests/cube/manifest.json": CUBE})
    opgen("generate")
    write(project, {"generated/wgpu_ops/__pycache__/a.pyc": ""})
    assert opgen("generate", "--check").status == 0
    write(project, {"generated/wgpu_ops/example/old.py": ""})
    result = opgen("generate", "--check")
    assert result.status == 1
    assert "error: generated/wgpu_ops/example/old.py was not written by wgpu-opgen" in result.err
    assert opgen("generate").status == 0
    assert Path("generated/wgpu_ops/example/old.py").exists()


def family_of(count):
    family = json.loads((ROOT / "manifests/unary.family.json").read_text())
    return family | {"ops": [{"name": f"Row{number}"} for number in range(count)]}


@pytest.mark.parametrize("command", ["generate", "lint"])
def test_a_need_that_no_row_meets_is_one_error(command, opgen, project):
    write(project, {"manifests/own.family.json": family_of(3)})
    (error,) = opgen(command).err.splitlines()
    assert error.startswith("error: manifests/own.family.json: ops[Row0, Row1, Row2]: ")
    assert "needs function" in error


def test_many_ops_share_the_requests(project):
    write(project, {"manifests/own.family.json": family_of(30)})
    assert set(effort.shares(find_manifests([Path("manifests")])).values()) == {1000}
    write(project, {f"manifests/{number}/manifest.json": CUBE for number in range(97)})
    assert set(effort.shares(find_manifests([Path("manifests")])).values()) == {250, 2000}


def test_since_version_is_shown_and_its_change_reported(scale, opgen, build_package):
    scale.manifest["sinceVersion"] = 7
    old = scale.write("old")
    assert " (since opset 7)\n" in opgen("lint", old, "--requests", 100).out
    explanation = build_package(old).Scale().explain([1.0])
    assert str(explanation).splitlines()[0].endswith(", since opset 7")
    scale.manifest["sinceVersion"] = 13
    assert "sinceVersion was 7, is 13" in opgen("diff", old, scale.write(), "--requests", 100).out


def test_an_attribute_that_holds_an_object_is_not_searched(scale, opgen):
    scale.manifest["attributes"]["value"] = {}
    scale.manifest["derive"]["given"] = "attrs.value"
    for variant in scale.manifest["variants"]:
        variant["when"].append("given.dtype == tensorDtypes.x")
    result = opgen("lint", scale.write(), "--strict")
    assert result.status == 0
    assert (
        "example.Scale: not searched, since lint cannot make up an object for value" in result.out
    )


def test_a_tensor_attribute_is_searched(scale, opgen):
    scale.manifest["attributes"]["value"] = {"type": "tensor"}
    scale.manifest["attributeConstraints"] = {"value": {"required": True}}
    scale.vec4["when"].append("attrs.value.dtype == 'int8' and numel(attrs.value.shape) > 2")
    assert opgen("lint", scale.write(), "--strict", "--requests", 2000).status == 0
