"""Compiles ops one at a time, each to just the modules that it runs."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..compiler import Compiler, clashes
from ..emit.unit_files import Emitter, UnitFiles
from ..model import Kernel, Unit, dependencies
from ..problems import SourceError
from ..runtime.planning.origins import ModuleMap

_EMITTER = Emitter("audited", for_reading=False)


@dataclass(frozen=True)
class Build:
    kernel: Kernel
    modules: Mapping[str, str]
    """The text of each, by its name within the package, such as `strategies.loads`."""
    module: str
    """The one that has the op's class."""
    class_name: str
    source_lines: Mapping[str, ModuleMap]
    """By the same names."""


class Builder:
    """Reads and compiles each shared file once, however many ops build on it."""

    def __init__(self, shaders: Path, plan_only: bool) -> None:
        self._options = shaders, plan_only
        self._compiler = Compiler(shaders, plan_only)
        self._shared: dict[Unit, UnitFiles] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Builder, self._options

    def build(self, manifest: Path) -> Build:
        op = self._compiler.analyse(manifest)
        units = [_EMITTER.unit(op)]
        for unit in dependencies(op.kernel):
            if unit not in self._shared:
                self._shared[unit] = self._compiler.emit(unit, _EMITTER)
            units.append(self._shared[unit])
        if problems := list(clashes(units)):
            raise SourceError(problems)
        modules = {name: text for unit in units for name, text in _modules_in(unit).items()}
        lines = {name: lines for unit in units for name, lines in unit.source_lines.items()}
        return Build(op.kernel, modules, op.module, op.class_name, lines)


def _modules_in(unit: UnitFiles) -> dict[str, str]:
    return {
        path.removesuffix(".py").partition("/")[2].replace("/", "."): text
        for path, text in unit.files.items()
        if path.endswith(".py")
    }
