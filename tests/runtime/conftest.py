import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from support import probe_ops


@pytest.fixture(scope="session")
def ops(build_package, tmp_path_factory):
    """A package of the probe ops, whose default device is a poisoning one."""
    package = build_package(probe_ops.write(tmp_path_factory.mktemp("probe_ops")))
    package.set_default_device(package.Device.open(poison=True))
    return package


@pytest.fixture
def fresh_device(ops):
    """A device whose pool and caches no other test has touched."""
    return ops.Device.open()


@pytest.fixture
def submits(fresh_device, monkeypatch):
    """A list that grows with each submit to `fresh_device`."""
    driver, calls = fresh_device._engine.queue.driver, []
    submit = driver.submit
    monkeypatch.setattr(driver, "submit", lambda *work: (calls.append(1), submit(*work)))
    return calls


@pytest.fixture
def run_program(ops, tmp_path):
    """Runs code in a new process, which must end cleanly. Without PACKAGE, it gets `ops`."""

    def run(code, **environment):
        code = textwrap.dedent(code)
        if "PACKAGE" not in code:
            code = "import PACKAGE as ops\n" + code
        script = tmp_path / "program.py"
        script.write_text(code.replace("PACKAGE", ops.__name__))
        paths = [str(Path(ops.__file__).parents[1]), os.environ.get("PYTHONPATH", "")]
        environment = {**os.environ, "PYTHONPATH": os.pathsep.join(paths), **environment}
        done = subprocess.run(
            [sys.executable, script], env=environment, capture_output=True, text=True, timeout=60
        )
        assert done.returncode == 0, done.stdout + done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done

    return run
