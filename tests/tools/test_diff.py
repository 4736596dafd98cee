"""`wgpu-opgen diff`."""

import json
import math
import re
import shutil
import subprocess

import pytest


@pytest.fixture
def diff(scale, opgen):
    """Compares the op as the test has edited it with the op as it was."""
    old = scale.write("old")

    def run(*options):
        return opgen("diff", old, scale.write("new"), "--requests", 1000, *options)

    run.changes = lambda *options: json.loads(run("--format", "json", *options).out)["ops"][
        "example.Scale"
    ]["changes"]
    return run


def summarized(changes):
    return [(change["kind"], change["example"]["tensors"]["input"]) for change in changes]


def float32(*shape):
    return {"dtype": "float32", "shape": list(shape)}


@pytest.mark.parametrize("options", [(), ("--plan-only",)])
def test_a_threshold_moved_by_one(scale, diff, options):
    scale.vec4["when"][1] = "size >= 1001"
    result = diff(*options)
    assert result.status == 0
    assert result.out.splitlines()[:5] == [
        "example.Scale",
        "  some requests go to scalar instead of vec4",
        "    for input: float32[1000]",
        "    was vec4 (Scale.Vec4 4 x 1 x 1)",
        "    now scalar (Scale.Scalar 16 x 1 x 1)",
    ]
    assert "1 op changed. Tried " in result.out


@pytest.mark.parametrize(
    ("op", "tunable", "step", "elements"),
    [
        ("MeanVarianceNormalization", "FLAT_SPLIT_MIN_ELEMENTS", -1, 65535),
        ("LpNormalization", "SPLIT_MIN_ROWS", 1, 512 * 32),
    ],
)
def test_a_threshold_deep_in_a_published_manifest(
    published, opgen, tmp_path, op, tunable, step, elements
):
    old = published / f"norm/ai.onnx.{op}/manifest.json"
    manifest = json.loads(old.read_text())
    manifest["tunables"][tunable]["default"] += step
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    result = opgen("diff", old, tmp_path, "--plan-only", "--format", "json")
    (change,) = json.loads(result.out)["ops"][f"ai.onnx.{op}"]["changes"]
    (tensor,) = change["example"]["tensors"].values()
    assert (change["kind"], math.prod(tensor["shape"])) == ("variant", elements)


def test_a_swapped_priority(scale, diff):
    scale.vec4["priority"], scale.scalar["priority"] = 10, 20
    assert summarized(diff.changes()) == [("variant", float32(1000))]


def test_a_dropped_dtype(scale, diff):
    scale.manifest["typeConstraints"]["T"] = ["float32"]
    result = diff("--exit-code")
    assert result.status == 1
    assert result.out.splitlines()[1:7] == [
        "  input input: dtype was float16 or float32, is float32",
        "  output output: dtype was float16 or float32, is float32",
        "  some requests lose support",
        "    for input: float16[]",
        "    was scalar (Scale.Scalar 1 x 1 x 1)",
        "    now input must be float32, got float16",
    ]


@pytest.mark.parametrize("options", [(), ("--plan-only",)])
@pytest.mark.parametrize("name", ["size", "threads", "element"])
def test_a_renamed_derive_is_no_change(scale, diff, name, options):
    text = re.sub(rf'\b{name}\b(?!": "count")', "renamed", json.dumps(scale.manifest))
    scale.manifest = json.loads(text)
    scale.shader = scale.shader.replace(f"{{{{ {name} }}}}", "{{ renamed }}")
    result = diff("--exit-code", *options)
    assert result.status == 0
    assert result.out.startswith("No change of behaviour was found. Tried ")


def test_a_new_guard_loses_requests_and_its_removal_gains_them(scale, diff, opgen):
    scale.manifest["when"].append("ranks.x != 5")
    assert summarized(diff.changes()) == [("lost", float32(1, 1, 1, 1, 1))]
    back = opgen("diff", scale.root / "new", scale.root / "old", "--requests", 1000)
    assert "some requests gain support" in back.out


def test_a_new_default_changes_the_signature_and_the_uniforms(scale, diff):
    scale.manifest["attributes"]["scaleFactor"]["default"] = 3
    out = diff().out
    assert "attribute scale_factor: default was 2, is 3" in out
    assert "was params.factor: f32 = 2\n    now params.factor: f32 = 3" in out


def test_a_tunable_changes_grids_and_shaders(scale, diff):
    scale.manifest["tunables"]["THREADS"]["default"] = 128
    changes = diff.changes()
    assert [change["kind"] for change in changes] == ["grid", "grid", "shader", "shader"]
    assert summarized(changes)[0] == ("grid", float32(65))
    assert changes[2]["after"].startswith("@compute @workgroup_size(128)")


def test_an_edit_to_one_branch_of_a_template(scale, diff):
    scale.shader += "{% if element == 'vec4<f16>' %}// new\n{% endif %}"
    changes = diff.changes()
    assert summarized(changes) == [("shader", {"dtype": "float16", "shape": [1000]})]
    assert changes[0]["after"] == "// new"


def test_markdown(scale, diff):
    scale.vec4["when"][1] = "size >= 1001"
    assert diff("--format", "markdown").out.startswith(
        "### example.Scale\n\n**Some requests go to scalar instead of vec4**\n\n```diff\n"
        "  input: float32[1000]\n- vec4 (Scale.Vec4 4 x 1 x 1)\n"
        "+ scalar (Scale.Scalar 16 x 1 x 1)\n"
    )


def test_revisions_each_with_their_own_shaders(scale, opgen, monkeypatch):
    def commit():
        folder = scale.write("manifests/scale")
        (scale.root / "shaders").mkdir(exist_ok=True)
        shutil.move(folder / "scale.wgsl.jinja", scale.root / "shaders/scale.wgsl.jinja")
        git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "edit"]):
            subprocess.run(git + command, check=True, capture_output=True)

    monkeypatch.chdir(scale.root)
    commit()
    scale.shader += "// new\n"
    commit()
    assert "gets another shader" in opgen("diff", "HEAD~", "HEAD", "--requests", 100).out
    assert opgen("diff", "HEAD", ".").out == (
        "No change of behaviour was found. The sources of 1 op are the same.\n"
    )
    result = opgen("diff", "no-such-branch", ".")
    assert result.status == 1
    assert "no-such-branch: is neither a folder nor a git revision" in result.err


def test_a_renamed_op(scale, diff):
    scale.manifest["name"] = "Times"
    assert diff().out == (
        "example.Scale\n  the op is removed\n\nexample.Times\n  the op is added\n\n2 ops changed.\n"
    )
