"""The examples, the code in the runtime's docs, and a short soak."""

import math
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def output_of(*arguments):
    command = [sys.executable, *arguments]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_without_numpy():
    code = "import runpy, sys; sys.modules['numpy'] = None; runpy.run_path(sys.argv[1])"
    lines = output_of("-c", code, "examples/without_numpy.py").splitlines()
    weights = [math.exp((x - 2.5) / math.sqrt(1.25)) for x in (1, 2, 3, 4)]
    assert lines[1] == " ".join(f"{weight / sum(weights):.3f}" for weight in weights)


def test_numpy_and_torch():
    pytest.importorskip("torch")
    difference, array = output_of("examples/numpy_and_torch.py").splitlines()
    assert float(difference.split()[-1]) < 2e-5
    assert array.endswith("float32 (8, 128, 768)")


def test_own_pipeline():
    lengths = [math.hypot(3, 4 * i) for i in range(4)]
    expected = [f"{30 / length:.2f} {40 * i / length:.2f}" for i, length in enumerate(lengths)]
    assert output_of("examples/own_pipeline.py").splitlines() == expected


@pytest.mark.parametrize("page", ["runtime.md", "interop.md"])
def test_the_code_in_the_docs_runs(page):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    assert blocks
    output_of("-c", "\n".join(blocks))


@pytest.mark.thorough
@pytest.mark.skipif(sys.platform != "linux", reason="the soak reads /proc")
def test_short_soak():
    assert "memory is flat" in output_of("-m", "benchmarks.soak", "--calls", "40000")
