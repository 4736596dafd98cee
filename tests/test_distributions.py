"""The distributions build, and work outside the checkout."""

import importlib.metadata
import os
import shutil
import sys

import numpy as np
import pytest

from support.small_models import small_model
from support.tiny_ops import ROOT, write_op
from support.wheels import install, run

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


def test_the_generated_wheel_needs_only_wgpu(tmp_path, wheel_of):
    wheel, metadata = wheel_of(ROOT / "generated")
    assert "\n# wgpu-ops\n" in metadata
    assert [line for line in metadata.split("\n") if "Requires-Dist" in line] == [
        "Requires-Dist: wgpu~=0.33.0"
    ]
    install(wheel, tmp_path / "site")
    assert run_with_only_wgpu(tmp_path / "site", RUN_AN_OP) == "[0.6, 0.8]\n"


def assert_runs_a_model(site):
    folder, options = site.parent, {"env": os.environ | {"PYTHONPATH": str(site)}}
    script = "import wgpu_models as m, wgpu_ops as o; print(m.__file__, o.__file__, sep='\\n')"
    places = run(sys.executable, "-c", script, cwd=folder, **options).splitlines()
    assert [place.startswith(str(site)) for place in places] == [True, True]
    (folder / "model.onnx").write_bytes(small_model("y = Add(x, x)", {"x": [2]}))
    np.save(folder / "x.npy", np.float32([1, 2]))
    command = [site / "bin" / "wgpu-models", "run", "model.onnx", "x.npy", "-o", "y.npy"]
    run(sys.executable, *command, cwd=folder, **options)
    assert np.load(folder / "y.npy").tolist() == [2, 4]


def test_the_wheel_of_models(tmp_path, wheel_of):
    wheel, metadata = wheel_of(ROOT / "models")
    ops_wheel, _ = wheel_of(ROOT / "generated")
    assert f"Requires-Dist: wgpu-ops=={ops_wheel.name.split('-')[1]}\n" in metadata
    for each in (ops_wheel, wheel):
        install(each, tmp_path / "site")
    assert_runs_a_model(tmp_path / "site")


def test_an_install_from_git(tmp_path):
    repository = tmp_path / "repository"
    for part in ("generated", "models"):
        shutil.copytree(ROOT / part, repository / part)
    shutil.copy(ROOT / ".gitignore", repository)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Add the package"]):
        run(*git, *arguments, cwd=repository)
    install(f"git+{repository.as_uri()}#subdirectory=generated", tmp_path / "site")
    assert run_with_only_wgpu(tmp_path / "site", RUN_AN_OP) == "[0.6, 0.8]\n"
    install(f"git+{repository.as_uri()}#subdirectory=models", tmp_path / "site")
    assert_runs_a_model(tmp_path / "site")


def test_the_generators_wheel(tmp_path, wheel_of):
    wheel, _ = wheel_of(ROOT)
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
