"""What `generate` does to the output folder, and what a large package costs to import."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from support.tiny_ops import ROOT, manifest, variant, write_op
from wgpu_opgen.cli import main
from wgpu_opgen.output import FILE_LIST, STAGING


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    kept = (
        path
        for path in files
        if not {"__pycache__", "build", "dist"} & set(path.relative_to(folder).parts)
    )
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in kept}


@pytest.fixture
def generate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_op(tmp_path / "manifests" / "one", manifest("One"))
    write_op(tmp_path / "manifests" / "two", manifest("Two"))
    return lambda *options: main(["generate", *options])


def test_the_committed_package_is_what_the_sources_give(tmp_path):
    """Another process, folder and hash seed also show that the output is deterministic."""
    command = [sys.executable, "-m", "wgpu_opgen", "generate", ROOT / "manifests"]
    command += ["--shaders", ROOT / "shaders"]
    subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONHASHSEED": "7"}, check=True)
    fresh, committed = contents(tmp_path / "generated"), contents(ROOT / "generated")
    stale = [name for name in fresh | committed if fresh.get(name) != committed.get(name)]
    assert not stale, "run wgpu-opgen generate"


def test_check_reports_stale_files_and_writes_nothing(generate, capsys):
    assert generate("--check") == 1
    assert not Path("generated").exists()
    assert generate() == generate("--check") == 0
    Path("generated/wgpu_ops/test/one.py").write_text("edited")
    capsys.readouterr()
    assert generate("--check") == 1
    assert capsys.readouterr().err.count("stale: ") == 1


def test_unchanged_files_are_not_written_again(generate):
    generate()
    two = Path("generated/wgpu_ops/test/two.py")
    os.utime(two, (0, 0))
    write_op(Path("manifests/one"), manifest("One", description="New."))
    generate()
    assert two.stat().st_mtime == 0
    assert "New." in Path("generated/wgpu_ops/test/one.py").read_text()


def test_a_failed_run_leaves_the_old_output(generate):
    generate()
    before = contents(Path("generated"))
    write_op(Path("manifests/one"), manifest("One", description="New."))
    write_op(Path("manifests/two"), manifest("Two", variants=[variant(when=["nope"])]))
    assert generate() == 1
    assert contents(Path("generated")) == before


def test_a_write_that_fails_leaves_the_old_output(generate, capsys):
    generate()
    Path("generated/wgpu_ops/blocked").write_text("a file where a folder must go")
    before = contents(Path("generated"))
    write_op(Path("manifests/two"), manifest("Two", domain="blocked"))
    assert generate() == 1
    assert "blocked" in capsys.readouterr().err
    assert contents(Path("generated")) == before


@pytest.mark.parametrize("replaced", [0, 2])
def test_the_next_run_removes_what_a_killed_one_left(generate, replaced):
    script = f"""
import os, pathlib
from wgpu_opgen.cli import main
steps = iter([pathlib.Path.replace] * {replaced} + [lambda *paths: os._exit(9)])
pathlib.Path.replace = lambda *paths: next(steps)(*paths)
main(["generate", "--no-cache"])
"""
    generate("manifests/one")
    mine = ["test/one.py.123.new", f"{STAGING}/notes.staged"]
    for name in mine:
        Path("generated/wgpu_ops", name).parent.mkdir(exist_ok=True)
        Path("generated/wgpu_ops", name).write_text("mine")
    before = contents(Path("generated"))
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 9
    assert contents(Path("generated")) != before
    assert generate("manifests/one") == 0
    assert contents(Path("generated")) == before


def test_it_deletes_only_what_it_wrote(generate):
    generate()
    for name in ("generated/wgpu_ops/test/mine.py", "outside.txt"):
        Path(name).write_text("mine")
    with Path("generated/wgpu_ops", FILE_LIST).open("a") as file_list:
        file_list.write(f"../outside.txt\n{Path('outside.txt').resolve()}\n")
    generate("manifests/one")
    left = contents(Path("generated"))
    assert not [name for name in left if "two" in name.lower()]
    assert left["wgpu_ops/test/mine.py"] == Path("outside.txt").read_bytes() == b"mine"


def test_it_does_not_replace_what_it_did_not_write(generate, capsys):
    Path("pyproject.toml").write_text("mine")
    assert generate("--out", ".") == 1
    assert "pyproject.toml: was not written by wgpu-opgen" in capsys.readouterr().err
    assert Path("pyproject.toml").read_text() == "mine"
    assert not Path("wgpu_ops").exists()


def test_two_packages_share_a_folder(generate):
    assert (
        generate("manifests/one", "--package", "a")
        == generate("manifests/two", "--package", "b")
        == 0
    )
    assert {"a/test/one.py", "b/test/two.py"} <= contents(Path("generated")).keys()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["absent"], "absent: no such file or folder"),
        (["--package", "my-ops"], "a name that Python can import"),
        (["--package", "json"], "would hide another"),
        (["manifests", "again"], "test.One needs the same files as test.One"),
    ],
)
def test_bad_options(generate, options, message, capsys):
    write_op(Path("again"), manifest("One"))
    assert generate(*options) == 1
    assert message in capsys.readouterr().err


def test_a_plan_only_package_says_why_it_cannot_run(tmp_path, build_package):
    package = build_package(write_op(tmp_path), plan_only=True)
    with pytest.raises(package.Error, match="generated with --plan-only"):
        package.Tiny()([1.0])


def test_planning_one_op_loads_only_that_op(generate):
    for index in range(12):
        write_op(
            Path(f"manifests/{index}"), manifest(f"Op{index % 8}", domain=f"domain{index // 8}")
        )
    assert generate() == 0
    script = """
import sys, wgpu_ops as ops
assert not [m for m in sys.modules if m.endswith(("planning.plan", "graph.dataflow"))]
assert not hasattr(ops, "Op1") and "Op7" in dir(ops)
ops.Op7().plan(ops.TensorSpec((4,)), device=ops.DeviceInfo())
print(*sorted(m for m in sys.modules if m.startswith("wgpu_ops.") and "_runtime" not in m))
assert ops.load("domain1.Op1") is ops.domain1.Op1 is not ops.domain0.Op1
"""
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd="generated", text=True)
    assert loaded.split() == [f"wgpu_ops.domain0{name}" for name in ("", ".op7", ".op7_shaders")]
