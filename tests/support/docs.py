"""Runs the code blocks of a page under docs/, in order, in one folder.

- A block with `title="path"` after its language is written to that file.
- An `sh` or `python` block is run, and must succeed unless it is marked `fails`.
- A `text` block right after one is its output, in which `...` stands for anything.
- A block marked `skip` is left alone.
"""

import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
_BLOCK = re.compile(r"^```(\w*)([^\n]*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
# So that a page's commands are this interpreter's, whether or not the project is installed.
_SHELL_PRELUDE = f"""set -e
python() {{ "{sys.executable}" "$@"; }}
wgpu-models() {{ python -m wgpu_models "$@"; }}
wgpu-opgen() {{ python -m wgpu_opgen "$@"; }}
"""


def run_page(page, folder, **variables):
    """Returns how many blocks ran. Python blocks share their variables, by running again."""
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"} | variables
    program, printed, output, ran = "", "", None, 0
    for language, options, code in _BLOCK.findall((ROOT / page).read_text(encoding="utf-8")):
        if "skip" in options.split():
            output = None
        elif title := re.search(r'title="([^"]+)"', options):
            (folder / title[1]).parent.mkdir(parents=True, exist_ok=True)
            (folder / title[1]).write_text(code, encoding="utf-8")
        elif language in ("sh", "python"):
            in_shell = language == "sh"
            command = ["bash", "-c", _SHELL_PRELUDE + code]
            result = subprocess.run(
                command if in_shell else [sys.executable, "-c", program + code],
                cwd=folder,
                env=environment,
                capture_output=True,
                text=True,
            )
            fails = "fails" in options.split()
            assert bool(result.returncode) == fails, f"{code}\n{result.stdout}{result.stderr}"
            output = result.stdout if in_shell else result.stdout.removeprefix(printed)
            output += result.stderr if fails else ""
            if not in_shell and not fails:
                program, printed = program + code, result.stdout
            ran += 1
        elif language in ("text", "diff") and output is not None:
            flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
            assert doctest.OutputChecker().check_output(code, output, flags), (
                f"{code}\n!=\n{output}"
            )
            output = None
    return ran
