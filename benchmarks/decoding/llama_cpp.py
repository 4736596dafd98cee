"""llama.cpp's own benchmark, with and without flash attention."""

import itertools
import json
import signal
import statistics
import subprocess
import tempfile
from pathlib import Path

from .files import GGUF
from .shapes import Shape
from .timing import DECODE, DEEP, PROMPT, REPEATS, Figures

_TESTS_IN_A_ROUND = 8
"""A prompt and decoding, at two depths, with and without flash attention."""


class LlamaBench:
    """One process runs every test twice. It compiles in the first round, and is paused after it."""

    def __init__(self, shape: Shape, folder: Path, program: Path) -> None:
        options = (
            f"-ngl 99,99 -fa 0,1 -d 0,{shape.depth} -p {shape.prompt} -n {shape.new_tokens} "
            f"-r {REPEATS} -o jsonl"
        )
        self._log = tempfile.TemporaryFile("w+")  # noqa: SIM115
        self._process = subprocess.Popen(
            [program, "-m", folder / GGUF, *options.split()],
            stdout=subprocess.PIPE,
            stderr=self._log,
            process_group=0,  # So that it is hung up on if we end while it is paused.
        )
        self._round()
        self._process.send_signal(signal.SIGSTOP)

    def measure(self) -> Figures:
        self._process.send_signal(signal.SIGCONT)
        figures: Figures = {}
        for test in self._round():
            if test["n_prompt"] and test["n_depth"]:
                continue
            task = PROMPT if test["n_prompt"] else DEEP if test["n_depth"] else DECODE
            figures[task] = max(figures.get(task, 0), statistics.median(test["samples_ts"]))
            figures["version"] = test["build_commit"]
        return figures

    def _round(self) -> list[Figures]:
        lines = itertools.islice(self._process.stdout or (), _TESTS_IN_A_ROUND)
        tests: list[Figures] = [json.loads(line) for line in lines]
        if len(tests) < _TESTS_IN_A_ROUND:
            self._log.seek(0)
            raise RuntimeError(self._log.read()[-300:])
        if "Vulkan" not in tests[0]["backends"] or not tests[0]["gpu_info"]:
            raise RuntimeError("llama-bench found no Vulkan device")
        return tests
