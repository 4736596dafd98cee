"""A user with only our two wheels follows the tutorial, and makes each of its mistakes."""

import os
import shutil
import subprocess
import sys

import pytest

from support.docs import run_page
from support.tiny_ops import ROOT
from support.wheels import build, install

NORM = "manifests/example.ClippedNorm"
GATE = "manifests/example.Gate"
GENERATE = "generate --extends wgpu_ops --package my_ops --out ."

WARM_CALLS = """
import sys, my_ops, wgpu_ops as ops
x = ops.tensor([[3.0, 4.0]])
for op in ops.LpNormalization(), my_ops.ClippedNorm():
    for _ in range(3):
        op(x).tolist()
    called = []
    sys.setprofile(lambda frame, event, _: event == "call" and called.append(frame.f_code.co_name))
    op(x)
    sys.setprofile(None)
    print(*called)
"""


class User:
    def __init__(self, folder, site):
        self.folder, self.site = folder, site

    def python(self, *arguments):
        """Its exit status, and all that it printed."""
        result = subprocess.run(
            [sys.executable, *arguments],
            cwd=self.folder,
            env=os.environ | {"PYTHONPATH": str(self.site)},
            capture_output=True,
            text=True,
        )
        return result.returncode, result.stdout + result.stderr

    def opgen(self, command):
        return self.python("-m", "wgpu_opgen", *command.split())

    def edit(self, file, old, new):
        text = (self.folder / file).read_text()
        assert text.count(old) == 1
        (self.folder / file).write_text(text.replace(old, new))

    def error_of(self, call):
        assert self.opgen(GENERATE)[0] == 0
        script = f"import my_ops, wgpu_ops\ntry: {call}\nexcept wgpu_ops.Error as e: print(e)"
        return self.python("-c", script)[1]


@pytest.fixture(scope="module")
def after_the_tutorial(tmp_path_factory, wheel_of):
    site, folder = tmp_path_factory.mktemp("site"), tmp_path_factory.mktemp("project")
    for source in (ROOT, ROOT / "generated"):
        install(wheel_of(source)[0], site)
    assert run_page("docs/write-your-own-op.md", folder, PYTHONPATH=str(site)) == 4
    user = User(folder, site)
    user.edit(f"{GATE}/gate.wgsl.jinja", "frist", "first")
    return user


@pytest.fixture
def user(after_the_tutorial, tmp_path):
    return User(shutil.copytree(after_the_tutorial.folder, tmp_path / "p"), after_the_tutorial.site)


def test_nothing_comes_from_the_checkout(user):
    script = "import wgpu_ops, wgpu_opgen.reading.library as l; print(l.ROOT, wgpu_ops.__file__)"
    _, paths = user.python("-c", script)
    assert [path.startswith(str(user.site)) for path in paths.split()] == [True, True]


def test_the_row_op_is_short_and_its_package_copies_nothing(user):
    assert sum(len(file.read_text().splitlines()) for file in (user.folder / NORM).iterdir()) < 40
    folders = {path.name for path in (user.folder / "my_ops").iterdir() if path.is_dir()}
    assert folders - {"__pycache__"} == {"example", "metadata"}


def test_a_warm_call_runs_the_same_code_as_one_of_ours(user):
    status, printed = user.python("-c", WARM_CALLS)
    *_, ours, theirs = (line for line in printed.splitlines() if line.startswith("__call__"))
    assert (status, theirs) == (0, ours)


def test_its_wheel_depends_on_ours(user, tmp_path):
    wheel, metadata = build(user.folder, tmp_path / "dist", holding=["py.typed"])
    assert "Requires-Dist: wgpu-ops==" in metadata
    install(wheel, tmp_path / "site")
    script = "import my_ops; print(my_ops.Cube()([3.0]).tolist())"
    assert "[27.0]" in User(tmp_path / "site", user.site).python("-c", script)[1]


def test_the_library_serves_a_package_that_stands_alone(user):
    assert user.opgen("generate --package alone --out own")[0] == 0
    script = "import alone; print(alone.ClippedNorm(limit=0.5)([0.0, 4.0]).tolist())"
    assert "[0.0, 0.5]" in User(user.folder / "own", "").python("-c", script)[1]


def test_a_mistake_in_wgsl(user):
    user.edit(f"{NORM}/clipped-norm.wgsl.jinja", "clamp(v,", "clamp(w,")
    place, mistake = "clipped-norm.wgsl.jinja: line 12: ", "identifier: `w`"
    status, printed = user.opgen(f"lint {NORM} --requests 200")
    assert status == 1
    assert f"error: {NORM}/{place}no definition in scope for {mistake} [bad-shader]" in printed
    error = user.error_of("my_ops.ClippedNorm()([1.0])")
    assert f"example.ClippedNorm: {place}" in error
    assert mistake in error


def test_a_workgroup_that_is_too_small(user):
    user.edit(f"{GATE}/gate.wgsl.jinja", "@workgroup_size(64)", "@workgroup_size(32)")
    error = "gate.wgsl.jinja: line 3: @workgroup_size is 32, but the dispatch's workgroupSize is 64"
    assert f"error: {GATE}/{error}" in user.opgen(f"lint {GATE} --requests 200")[1]
    assert f"example.Gate: {error}" in user.error_of("my_ops.Gate()([1.0, 2.0])")


def test_a_misspelt_name(user):
    user.edit(f"{GATE}/gate.wgsl.jinja", "WIDTH", "WIDHT")
    status, printed = user.opgen(GENERATE)
    assert status == 1
    assert (
        f"{GATE}/gate.wgsl.jinja: line 6: unknown name 'DISPATCH_FOLD_WIDHT'; "
        "did you mean 'DISPATCH_FOLD_WIDTH'?"
    ) in printed


def test_a_shader_on_which_wgpu_aborts(user):
    assert user.opgen("new example.Zoom")[0] == 0
    shader = "manifests/example.Scale/scale.wgsl.jinja"
    user.edit(shader, "@compute", "fn clear(p: ptr<function, f32>) { *p = 0.0; }\n@compute")
    user.edit(shader, "  y[i] =", "  var a: array<f32, 4>;\n  clear(&a[0]);\n  y[i] =")
    both = "manifests/example.Scale manifests/example.Zoom"
    status, printed = user.opgen(f"lint {both} --requests 200")
    assert status == 1
    assert f"error: {shader}: wgpu aborts the process on this shader" in printed
    assert "example.Zoom: nothing found" in printed
    status, printed = user.opgen(f"test {both}")
    assert status == 1
    assert "example.Scale: scale.wgsl.jinja: wgpu aborted the process: internal error" in printed
    assert "example.Zoom: 2 passed" in printed


def test_a_base_that_does_not_fit(user, tmp_path):
    base = shutil.copytree(user.site / "wgpu_ops", tmp_path / "other" / "wgpu_ops")
    other = User(user.folder, base.parent)
    for unrelated in ("ai_onnx/softmax.py", "strategies/skip_sum.py", "_runtime/gpu/queue.py"):
        other.edit(base / unrelated, (base / unrelated).read_text()[:20], '"""Changed. ')
    assert other.python("-c", "import my_ops") == (0, "")
    other.edit(base / "strategies/along_rows.py", "require(c.vec < 4)", "require(c.vec < 3)")
    status, printed = other.python("-c", "import my_ops")
    assert status == 1
    assert (
        f"ImportError: my_ops does not fit the wgpu_ops in {base}, which differs in "
        "strategies/along_rows.py. Generate it again"
    ) in printed
