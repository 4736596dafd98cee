"""Finds the line of a template that wrote some place in a shader, through includes and macros.

Rendering keeps no such record, since only an error needs it. So the request is planned and rendered
again under observation, which shows the statement that wrote each piece of text. The package's
metadata gives the template's line for each statement.
"""

import json
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple

from ..language.rendering import Writer
from .bindings import declarations
from .plan import Pass
from .wgsl import Position

MAP_FILE = "metadata/source_lines.json"
ModuleMap = Mapping[str, Sequence[int]]
"""By template: a line of the module and one of the template in turn, each less the one before it.

So a new line in a template changes one place, and does not renumber the rest.
"""


class Origin(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}: line {self.line}"


class _Piece(NamedTuple):
    text: str
    """Without white space, which filters add and take away."""
    origin: Origin | None
    made: int
    """How many texts were finished before it was written."""


def installed_map(module: str) -> ModuleMap:
    package, _, name = module.partition(".")
    folders = getattr(sys.modules.get(package), "__path__", ())
    files = (file for folder in folders if (file := Path(folder, MAP_FILE)).is_file())
    return next((json.loads(file.read_bytes()).get(name, {}) for file in files), {})


def origins(
    make_pass: Callable[[], Pass],
    position: Position,
    map_of: Callable[[str], ModuleMap] = installed_map,
) -> list[Origin]:
    """The line that wrote `position` of the pass's WGSL, and then each line that called it."""
    observer = _Observer(map_of)

    def render() -> tuple[Pass, str]:
        sys.setprofile(observer)
        step = make_pass()
        return step, step.shader.render(declarations(step.bindings))

    # In a thread of its own, so that it displaces no profiler.
    with ThreadPoolExecutor(1) as thread:
        step, source = thread.submit(render).result()
    lines = source.split("\n")
    # wgpu's form of the text may start with one more line.
    index = (
        position.line - 1 - (step.wgsl.startswith("enable f16;\n") > (lines[0] == "enable f16;"))
    )
    if not (0 <= index < len(lines) and (line := _visible(lines[index])) and observer.texts):
        return []
    along = min(len(_visible(lines[index][: position.column - 1])), len(line) - 1)
    offset = len(_visible("".join(lines[:index]))) + along
    return [*dict.fromkeys(observer.follow(len(observer.texts) - 1, offset))][::-1]


def _visible(text: str) -> str:
    return "".join(text.split())


class _Observer:
    def __init__(self, map_of: Callable[[str], ModuleMap]) -> None:
        self.texts: list[list[_Piece]] = []
        """What each template and macro has returned, in that order."""
        self._open: dict[FrameType, list[_Piece]] = defaultdict(list)
        self._map_of = map_of
        self._lines: dict[str, dict[int, Origin]] = {}

    def __call__(self, frame: FrameType, event: str, result: Any) -> None:
        if event == "call" and frame.f_code is Writer.__call__.__code__ and frame.f_back:
            self._open[frame.f_back].append(self._piece(frame.f_locals["piece"], frame.f_back))
        elif event == "return" and isinstance(result, str):
            pieces = self._open.pop(frame, None) or [self._piece(result, frame)]
            if any(piece.origin for piece in pieces):
                self.texts.append(pieces)

    def _piece(self, text: str, frame: FrameType) -> _Piece:
        module = frame.f_globals.get("__name__", "")
        if module not in self._lines:
            self._lines[module] = {
                line: Origin(file, number)
                for file, steps in self._map_of(module).items()
                for line, number in zip(
                    accumulate(steps[::2]), accumulate(steps[1::2]), strict=True
                )
            }
        # A statement may take several lines.
        upwards = range(frame.f_lineno, frame.f_code.co_firstlineno, -1)
        origin = next(filter(None, map(self._lines[module].get, upwards)), None)
        return _Piece(_visible(text), origin, len(self.texts))

    def follow(self, index: int, offset: int) -> Iterator[Origin]:
        """From text number `index` inwards, to what wrote its character at `offset`."""
        for piece in self.texts[index]:
            if offset < len(piece.text):
                yield from filter(None, [piece.origin])
                if inner := max(self._inserted(piece, offset), default=None):
                    yield from self.follow(inner[1], inner[2])
                return
            offset -= len(piece.text)

    def _inserted(self, piece: _Piece, offset: int) -> Iterator[tuple[int, int, int]]:
        """The length and number of each earlier text that covers `offset`, and the offset in it."""
        for index, pieces in enumerate(self.texts[: piece.made]):
            text = "".join(part.text for part in pieces)
            start = piece.text.find(text, max(0, offset + 1 - len(text)), offset + len(text))
            # A lone name or number may well be there by chance.
            if start >= 0 and text and not text.replace("_", "").isalnum():
                yield len(text), index, offset - start


def described(found: Sequence[Origin], template: str) -> str:
    return ", called from ".join(map(str, found)) or template
