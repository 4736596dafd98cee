"""Both distributions build, and work outside the checkout."""

import importlib.metadata
import os
import shutil
import sys

import pytest

from support.tiny_ops import ROOT, write_op
from support.wheels import build, install, run

RUN_AN_OP = """
import importlib.util, wgpu_ops as ops
assert not any(map(importlib.util.find_spec, ("numpy", "jinja2", "wgpu_opgen")))
print([round(value, 4) for value in ops.LpNormalization()([3.0, 4.0]).tolist()])
"""


def run_with_only_wgpu(site, script):
    for name in ("wgpu", "cffi", "pycparser"):
        distribution = importlib.metadata.distribution(name)
        for top in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}:
            (site / top).symlink_to(distribution.locate_file(top))
    return run(sys.executable, "-S", "-c", script, cwd=site, env=os.environ | {"PYTHONPATH": ""})


def test_the_generated_wheel_needs_only_wgpu(tmp_path):
    wheel, metadata = build(ROOT / "generated", tmp_path / "dist")
    assert "\n# wgpu-ops\n" in metadata
    assert [line for line in metadata.split("\n") if "Requires-Dist" in line] == [
        "Requires-Dist: wgpu~=0.33.0"
    ]
    install(wheel, tmp_path / "site")
    assert run_with_only_wgpu(tmp_path / "site", RUN_AN_OP) == "[0.6, 0.8]\n"


def test_an_install_from_git(tmp_path):
    repository = tmp_path / "repository"
    shutil.copytree(ROOT / "generated", repository / "generated")
    shutil.copy(ROOT / ".gitignore", repository)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Add the package"]):
        run(*git, *arguments, cwd=repository)
    install(f"git+{repository.as_uri()}#subdirectory=generated", tmp_path / "site")
    assert run_with_only_wgpu(tmp_path / "site", RUN_AN_OP) == "[0.6, 0.8]\n"


def test_the_generators_wheel(tmp_path):
    wheel, _ = build(ROOT, tmp_path / "dist")
    install(wheel, tmp_path / "site")
    write_op(tmp_path / "manifests" / "tiny")
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    where = run(sys.executable, "-c", "import wgpu_opgen as g; print(g.__file__)", env=environment)
    assert where.startswith(str(tmp_path))
    run(
        sys.executable,
        tmp_path / "site" / "bin" / "wgpu-opgen",
        "generate",
        cwd=tmp_path,
        env=environment,
    )
    assert (tmp_path / "generated" / "wgpu_ops" / "_runtime" / "LICENSE").is_file()


@pytest.mark.parametrize("word", ["numpy", "jinja2", "wgpu_opgen"])
def test_the_generated_package_never_imports(word):
    for path in (ROOT / "generated").rglob("*.py"):
        imports = [
            line
            for line in path.read_text().split("\n")
            if line.lstrip().startswith(("import ", "from "))
        ]
        assert not [line for line in imports if word in line], path
