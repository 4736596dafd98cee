"""The shell, `test`, `lint` and `diff` on ops with each kind of port."""

import importlib
import json
import re
import shutil

import pytest

from support.port_ops import OPS
from wgpu_opgen.cli import main


@pytest.fixture
def opgen(sources, capsys):
    def run(*arguments):
        status = main([*map(str, arguments), "--shaders", str(sources / "shaders")])
        return status, capsys.readouterr().out

    return run


@pytest.fixture
def edited(sources, tmp_path):
    """A copy of an op, with some text of its manifest replaced."""

    def copy(name, old="", new=""):
        folder = shutil.copytree(sources / f"test.{name}", tmp_path / f"test.{name}")
        text = json.dumps(OPS[name][0] | {"name": name})
        assert old in text
        (folder / "manifest.json").write_text(text.replace(old, new))
        return folder

    return copy


def test_the_shell_explains_lists_and_values(ops, capsys):
    shell = importlib.import_module(f"{ops.__name__}._runtime.api.shell")
    assert shell.main(ops, ["explain", "Concat", "inputs=int32[1,2],int32[3,2],int32[1,2]"]) == 0
    assert "inputs has the shapes [1, 2], [3, 2] and [1, 2]" in capsys.readouterr().out
    assert shell.main(ops, ["explain", "Split", "x=float32[3]", "sizes=[1,2]"]) == 0
    assert "output parts[1]: float32[2]" in capsys.readouterr().out


def tensor(dtype, *values):
    return {"dtype": dtype, "shape": [len(values)], "data": {"kind": "values", "values": values}}


@pytest.mark.parametrize("last", [3, 4])
def test_cases_have_lists_and_values(opgen, edited, last):
    case = {
        "inputs": {"x": tensor("int8", 1, 2, 3), "sizes": tensor("int64", 1, 2)},
        "outputs": {"parts": [tensor("int8", 1), tensor("int8", 2, last)]},
    }
    folder = edited("Split")
    (folder / "test.json").write_text(json.dumps({"cases": [case]}))
    status, out = opgen("test", folder)
    assert (status, "1 passed" in out, "parts[1] is wrong" in out) == (
        last - 3,
        last == 3,
        last == 4,
    )


def test_lint_finds_a_count_past_the_bindings(opgen, tmp_path):
    content, _ = OPS["Split"]
    step = {"shader": "main.wgsl.jinja", "dispatch": {"x": 1}}
    step["bindings"] = [{"arg": "x", "items": [0, "shapes.x | length"]}, "y"]
    content = content | {
        "inputs": {"x": {"dtype": "T", "variadic": True}},
        "outputs": {"y": {"dtype": "T", "shape": "broadcastShapes(shapes.x)"}},
        "variants": [{"passes": [step]}],
    }
    (tmp_path / "manifest.json").write_text(json.dumps(content))
    status, out = opgen("lint", tmp_path, "--plan-only", "--requests", 1000)
    assert status == 1
    counts = re.findall(r"no variant takes T=float32 with (\d+) tensors in x", out)
    assert sorted(map(int, counts)) == [8, 9, 10, 11, 12]


def test_lint_finds_values_that_no_variant_takes(opgen, edited):
    guarded = '"when": ["ranks.start == 0"], "variants": [{"when": ["hostValues.start[0] != 77"], '
    _, out = opgen("lint", edited("Range", '"variants": [{', guarded), "--requests", 1000)
    assert "start=77" in out


@pytest.mark.parametrize(
    ("name", "old", "new", "finding"),
    [
        ("Split", "Stage - 1", "Stage - 7", "only runs other passes"),
        ("Range", "min(4,", "min(5,", "outputs or allowed ranges differ"),
        ("Take", '"range"', '"rangeCheck": "host", "range"', "was at is checked on the GPU"),
        ("Dequantize", ', "layout": "packed"', "", "input x: storage was packed, is plain"),
    ],
)
def test_diff(opgen, sources, edited, name, old, new, finding):
    folder = edited(name, old, new)
    if name == "Split":  # No comparison leads the search to sizes that add up.
        case = {"inputs": {"x": tensor("int8", 1, 2, 3), "sizes": tensor("int64", 1, 2)}}
        (folder / "test.json").write_text(json.dumps({"cases": [case]}))
    _, out = opgen("diff", sources / f"test.{name}", folder, "--requests", 500)
    assert finding in out
