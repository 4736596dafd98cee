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


STORAGE = "device.limits.maxComputeWorkgroupStorageSize"


def facts(example):
    shape = example["tensors"]["input"]["shape"]
    return {"size": math.prod(shape), "rank": len(shape), **example["values"], **example["limits"]}


@pytest.fixture
def moved(scale, opgen):
    """The examples of what changes when `edit` is given `new` instead of `old`."""

    def run(edit, old, new):
        scale.manifest["attributes"] |= {
            "shift": {"type": "int", "default": 0},
            "pads": {"type": "ints", "default": [1, 1]},
            "mode": {"type": "string", "default": "plain"},
        }
        folders = []
        for name, text in (("old", old), ("new", new)):
            edit(text)
            folders.append(scale.write(name))
        result = opgen("diff", *folders, "--requests", 1000, "--format", "json")
        changes = json.loads(result.out)["ops"]["example.Scale"]["changes"]
        return [facts(change["example"]) for change in changes]

    return run


@pytest.mark.parametrize("where", ["op", "variant", "template"])
@pytest.mark.parametrize(
    ("old", "new", "fact", "value"),
    [
        ("numel(shapes.x) < 5000", "numel(shapes.x) < 5001", "size", 5000),
        ("true", "numel(shapes.x) not in [12344]", "size", 12344),
        ("size not in [1776, 12344]", "size not in [1776, 12344, 7000]", "size", 7000),
        ("size not in ['a', 1776]", "size not in ['a']", "size", 1776),
        ("ranks.x <= 8", "ranks.x <= 9", "rank", 9),
        ("ranks.x < 32", "ranks.x <= 32", "rank", 32),
        (f"{STORAGE} >= 32768", f"{STORAGE} >= 32769", "max_compute_workgroup_storage_size", 32768),
        (
            f"{STORAGE} / 64 > 900",
            f"{STORAGE} / 64 >= 900",
            "max_compute_workgroup_storage_size",
            57600,
        ),
        ("attrs.scaleFactor <= 0.25", "attrs.scaleFactor < 0.25", "scale_factor", 0.25),
        ("attrs.scaleFactor * 4 > -0.5", "attrs.scaleFactor * 4 >= -0.5", "scale_factor", -0.125),
        ("attrs.shift > -700", "attrs.shift > -701", "shift", -700),
        ("attrs.pads[0] < 300", "attrs.pads[0] < 301", "pads", [300]),
        ("attrs.mode not in ['a']", "attrs.mode not in ['a', 'b']", "mode", "b"),
    ],
)
def test_a_threshold_of_any_kind(scale, moved, where, old, new, fact, value):
    shader = scale.shader

    def edit(condition):
        if where == "template":
            scale.shader = shader + f"// {{{{ 'yes' if {condition} else 'no' }}}}"
        else:
            (scale.manifest if where == "op" else scale.vec4)["when"][2:] = [condition]

    scale.manifest["when"].append("true")
    assert {str(example[fact]) for example in moved(edit, old, new)} == {str(value)}


def test_a_limit_that_every_device_has_is_no_change(scale, moved):
    def edit(least):
        scale.vec4["requires"] = {"limits": {"maxComputeWorkgroupStorageSize": least}}

    assert moved(edit, 8192, 16384) == []


def test_an_example_names_the_limit_that_it_needs(scale, diff):
    scale.vec4["when"].append(f"{STORAGE} != 20000")
    assert (
        "for input: float32[1000], on WebGPU's minimum with f16, "
        "max_compute_workgroup_storage_size=20000\n"
    ) in diff().out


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
