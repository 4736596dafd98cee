"""Compilers that judge a shader without running it.

Each is a program that takes a file with a JSON list of shaders. It prints a line of JSON for each:
its message, or null if it has no fault to find.
"""

import json
import os
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

HERE = Path(__file__).resolve().parent
TOOLS = HERE.parents[1] / "build" / "tools"
"""Where the scripts put what they download."""


@dataclass(frozen=True)
class Compiler:
    command: Sequence[str | Path]
    features: frozenset[str] = frozenset()
    environment: Mapping[str, str] = field(default_factory=dict)

    def messages(self, shaders: Sequence[str]) -> list[str | None]:
        """One for each shader. A crash is the message of the shader that caused it."""
        messages: list[str | None] = []
        while rest := shaders[len(messages) :]:
            # A first shader that is surely valid tells a broken tool from a crash on one of ours.
            process = self._run(["@compute @workgroup_size(1) fn main() {}", *rest])
            answers = [json.loads(line) for line in process.stdout.splitlines()]
            if answers[:1] != [None]:
                raise RuntimeError(
                    f"the compiler does not work; see docs/back-ends.md\n{answers}{process.stderr}"
                )
            messages += answers[1:]
            if len(messages) < len(shaders):
                messages.append(f"crashed with status {process.returncode}\n{process.stderr}")
        return messages

    def _run(self, shaders: Sequence[str]) -> subprocess.CompletedProcess[str]:
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "shaders.json")
            file.write_text(json.dumps(shaders), encoding="utf-8")
            environment = {**os.environ, **self.environment}
            return subprocess.run(
                [*self.command, file], env=environment, capture_output=True, text=True
            )


COMPILERS = {
    "tint": Compiler(
        ["node", HERE / "tint.mjs", TOOLS / "dawn/node_modules/webgpu/index.js"],
        features=frozenset({"shader-f16", "subgroups"}),
    ),
    "fxc": Compiler(
        ["wine", TOOLS / "fxc/python/python.exe", "-I", HERE / "fxc.py"],
        environment={
            "WINEPREFIX": str(TOOLS / "fxc/wine"),
            "WINEDEBUG": "-all",
            # Microsoft's compiler, never Wine's own.
            "WINEDLLOVERRIDES": "d3dcompiler_47=n",
        },
    ),
}
