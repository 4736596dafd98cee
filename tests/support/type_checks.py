"""Static checks of a generated package."""

import subprocess
import sys
from pathlib import Path


def assert_well_typed(package):
    """It passes `mypy --strict`, and has no unused import or variable."""
    folder = Path(package.__file__).parent
    for command in (
        ["mypy", "--strict", folder.name],
        ["ruff", "check", "--isolated", "--select", "F", folder.name],
    ):
        result = subprocess.run(
            [sys.executable, "-m", *command], cwd=folder.parent, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stdout + result.stderr
