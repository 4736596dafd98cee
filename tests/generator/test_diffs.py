"""How the generated code changes when its sources do."""

import difflib
import json
import shutil

import pytest

from support.tiny_ops import ROOT, step, variant
from wgpu_opgen.compiler import compile_package

USERS = ("ai.onnx.LayerNormalization", "ai.onnx.Softmax", "com.microsoft.SkipLayerNormalization")
"""Ops that use everything that is edited here."""


def changed_lines(before, after):
    """For each module that differs, the lines that are removed and those that are added."""
    assert before.keys() == after.keys()
    found = {}
    for name in (name for name in before if name.endswith(".py") and before[name] != after[name]):
        lines = list(difflib.unified_diff(before[name].split("\n"), after[name].split("\n"), n=0))
        found[name] = [[line[1:].strip() for line in lines[2:] if line[0] == sign] for sign in "-+"]
    return found


@pytest.fixture(scope="module")
def edit_project(tmp_path_factory):
    """Replaces text in a copy of our sources, and gives all of the package before and after."""
    root = tmp_path_factory.mktemp("project")
    for folder in ("manifests", "shaders"):
        shutil.copytree(ROOT / folder, root / folder)

    def compiled():
        return compile_package(
            [root / "manifests" / op_id for op_id in USERS], root / "shaders", "ops"
        )

    before = compiled()

    def edit(file, old, new):
        text = (root / file).read_text()
        assert text.count(old) == 1
        (root / file).write_text(text.replace(old, new))
        try:
            return before, compiled()
        finally:
            (root / file).write_text(text)

    return edit


def test_a_shared_guard_is_one_line_of_one_module(edit_project):
    before, after = edit_project("manifests/strategies/along_rows.json", '"vec < 4"', '"vec < 3"')
    assert changed_lines(before, after) == {
        "ops/strategies/along_rows.py": [["require(c.vec < 4)"], ["require(c.vec < 3)"]]
    }
    others = {name for name in before if before[name] != after[name] and not name.endswith(".py")}
    assert others == {"docs/strategies/along_rows.md", "ops/metadata/shared.json"}


def test_a_line_of_a_shared_macro_is_one_line_of_one_module(edit_project):
    old, new = "unknown_zero = id.z;", "unknown_zero = id.z * size.z;"
    assert changed_lines(*edit_project("shaders/lib/workgroup.wgsl.jinja", old, new)) == {
        "ops/shaders/lib/workgroup.py": [[f'w("  {old}\\n")'], [f'w("  {new}\\n")']]
    }


def test_a_shared_tunable_is_one_line_of_one_module(edit_project):
    packages = edit_project(
        "manifests/strategies/registers.json", '"default": 512', '"default": 256'
    )
    assert changed_lines(*packages) == {
        "ops/strategies/registers.py": [
            ["MAX_LANES: int = tunable(512)"],
            ["MAX_LANES: int = tunable(256)"],
        ]
    }


class TestPublished:
    @pytest.fixture
    def edit(self, published, tmp_path):
        """Gives the changed lines of LpNormalization once a function has edited its variants."""
        path = published / "norm" / "ai.onnx.LpNormalization" / "manifest.json"
        source = json.loads(path.read_text())

        def compiled():
            (tmp_path / "edited.json").write_text(json.dumps(source))
            return compile_package([tmp_path / "edited.json"], ROOT / "shaders", "ops")

        def apply(change):
            before = compiled()
            change(source["variants"])
            (lines,) = changed_lines(before, compiled()).values()
            return lines

        main = step(shader="noop.wgsl.jinja", bindings=[{"arg": "output"}], dispatch={"x": 1})
        source["variants"].append(variant("last", when=["ranks.input > 7"], passes=[main]))
        return apply

    def test_changing_a_guard_changes_one_line(self, edit):
        lines = edit(lambda variants: variants[-1].update(when=["ranks.input > 8"]))
        assert lines == [["require(c.input.rank > 7)"], ["require(c.input.rank > 8)"]]

    def test_adding_a_variant_only_adds_lines(self, edit):
        def add(variants):
            passes = [variants[-1]["passes"][0] | {"dispatch": {"x": 2}}]
            variants.insert(
                0, variant("added", priority=45, when=["ranks.input > 9"], passes=passes)
            )

        removed, added = edit(add)
        assert removed == []
        assert "added,  # priority 45" in added
