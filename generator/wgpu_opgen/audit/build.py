"""Compiles ops one at a time, each to just the modules that it runs."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..compiler import Compiler
from ..emit.unit_files import Emitter, UnitFiles
from ..model import Kernel, Unit, dependencies

_EMITTER = Emitter("audited", for_reading=False)


@dataclass(frozen=True)
class Build:
    kernel: Kernel
    modules: Mapping[str, str]
    """The text of each, by its name within the package, such as `strategies.loads`."""
    module: str
    """The one that has the op's class."""
    class_name: str


class Builder:
    """Reads and compiles each shared file once, however many ops build on it."""

    def __init__(self, shaders: Path, plan_only: bool) -> None:
        self._options = shaders, plan_only
        self._compiler = Compiler(shaders, plan_only)
        self._shared: dict[Unit, dict[str, str]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Builder, self._options

    def build(self, manifest: Path) -> Build:
        op = self._compiler.analyse(manifest)
        modules = _modules_in(_EMITTER.unit(op))
        for unit in dependencies(op.kernel):
            if unit not in self._shared:
                self._shared[unit] = _modules_in(self._compiler.emit(unit, _EMITTER))
            modules |= self._shared[unit]
        return Build(op.kernel, modules, op.module, op.class_name)


def _modules_in(unit: UnitFiles) -> dict[str, str]:
    return {
        path.removesuffix(".py").partition("/")[2].replace("/", "."): text
        for path, text in unit.files.items()
        if path.endswith(".py")
    }
