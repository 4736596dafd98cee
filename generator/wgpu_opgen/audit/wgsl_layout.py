"""The sizes of types in a WGSL module.

What is not understood counts as the least it could be.
"""

import re
from typing import NamedTuple

from ..runtime.planning import wgsl, wgsl_constants

_STATED = re.compile(r"@\s*(size|align)\s*(\([^@]*\))")
_VECTOR_OR_MATRIX = re.compile(r"(?:vec|mat([234])x)([234])([fhiu]?)")
_SCALAR_BYTES = {"f32": 4, "i32": 4, "u32": 4, "bool": 4, "f16": 2}


class Layout(NamedTuple):
    size: int
    alignment: int

    @property
    def stride(self) -> int:
        return round_up(self.size, self.alignment)


def round_up(size: int, multiple: int) -> int:
    return size + -size % multiple


class Module(wgsl_constants.Module):
    def size_of(self, kind: str) -> int:
        try:
            return self._layout(kind).size
        except wgsl_constants.NOT_UNDERSTOOD:
            return 1

    def _layout(self, kind: str) -> Layout:
        name, _, rest = self.resolved(kind).partition("<")
        name, arguments = name.strip(), wgsl.split(rest.removesuffix(">"))
        if name in self.structs:
            return self._struct(self.structs[name])
        element = self._layout(arguments[0]) if arguments else None
        if shaped := _VECTOR_OR_MATRIX.fullmatch(name):
            columns, lanes = int(shaped[1] or 0), int(shaped[2])
            scalar = element.size if element else 2 if shaped[3] == "h" else 4
            vector = Layout(lanes * scalar, round_up(lanes, 2) * scalar)
            return Layout(columns * vector.stride, vector.alignment) if columns else vector
        if element:  # An array, or an atomic.
            count = self._count(arguments[1]) if arguments[1:] else 1
            return Layout(count * element.stride, element.alignment)
        size = _SCALAR_BYTES.get(name, 1)
        return Layout(size, size)

    def _struct(self, members: list[wgsl.Member]) -> Layout:
        end, widest = 0, 1
        for member in members:
            stated = {name: self._count(text) for name, text in _STATED.findall(member.attributes)}
            layout = self._layout(member.type)
            alignment = max(layout.alignment, stated.get("align", 1))
            end = round_up(end, alignment) + max(layout.size, stated.get("size", 1))
            widest = max(widest, alignment)
        return Layout(round_up(end, widest), widest)

    def _count(self, expression: str) -> int:
        return max([1, *self.integers(expression)])
