"""llama.cpp's own benchmark, with and without flash attention."""

import json
import statistics
import subprocess
from pathlib import Path

from .files import GGUF
from .shapes import Shape
from .timing import DECODE, DEEP, PROMPT, REPEATS, Figures

_TIMEOUT_SECONDS = 100


class LlamaBench:
    def __init__(self, shape: Shape, folder: Path, program: Path) -> None:
        self._shape = shape
        self._command = [str(program), "-m", str(folder / GGUF), "-ngl", "99", "-fa", "0,1"]
        self._run(new_tokens=1, repeats=1)  # Fills the driver's cache of shaders.

    def measure(self) -> Figures:
        figures: Figures = {}
        for test in self._run(self._shape.new_tokens, REPEATS):
            if test["n_prompt"] and test["n_depth"]:
                continue
            task = PROMPT if test["n_prompt"] else DEEP if test["n_depth"] else DECODE
            figures[task] = max(figures.get(task, 0), statistics.median(test["samples_ts"]))
            figures["version"] = test["build_commit"]
        return figures

    def _run(self, new_tokens: int, repeats: int) -> list[Figures]:
        shape = self._shape
        options = (
            f"-p {shape.prompt} -n {new_tokens} -d 0,{shape.depth} -r {repeats} -o json".split()
        )
        done = subprocess.run(
            [*self._command, *options], capture_output=True, text=True, timeout=_TIMEOUT_SECONDS
        )
        if done.returncode:
            raise RuntimeError(done.stderr[-300:])
        tests: list[Figures] = json.loads(done.stdout)
        if "Vulkan" not in tests[0]["backends"] or not tests[0]["gpu_info"]:
            raise RuntimeError("llama-bench found no Vulkan device")
        return tests
