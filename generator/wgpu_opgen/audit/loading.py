"""Imports a build from memory, with its comparisons traced."""

import importlib
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

from ..runtime.planning.definition import Definition
from ..temporary import package_on_own_runtime
from . import tracing
from .build import Build


class _Importer(MetaPathFinder, Loader):
    def __init__(self, package: str, modules: Mapping[str, str]) -> None:
        self._texts = {f"{package}.{name}": text for name, text in modules.items()}

    def find_spec(self, fullname: str, path: object, target: object = None) -> ModuleSpec | None:
        if fullname in self._texts:
            return ModuleSpec(fullname, self)
        if any(name.startswith(f"{fullname}.") for name in self._texts):
            return ModuleSpec(fullname, None, is_package=True)
        return None

    def get_source(self, fullname: str) -> str:
        """Refusals are explained from it."""
        return self._texts[fullname]

    def exec_module(self, module: ModuleType) -> None:
        text, name = self._texts[module.__name__], module.__name__.partition(".")[2]
        # Source lines are remembered by file name, so each text has its own.
        module.__file__ = f"{hash(text):x}/{name}.py"
        vars(module).update(tracing.GLOBALS)
        exec(tracing.instrumented(text, name, module.__file__), vars(module))
        vars(module).update(tracing.RANGES)


def module_of(filename: str) -> str:
    """The name in `Build.modules` of a loaded module."""
    return filename.partition("/")[2].removesuffix(".py")


@contextmanager
def loaded(build: Build) -> Iterator[Definition]:
    with package_on_own_runtime() as package:
        importer = _Importer(package, build.modules)
        sys.meta_path.insert(0, importer)
        try:
            importlib.import_module(package)
            module = importlib.import_module(f"{package}.{build.module}")
        finally:
            sys.meta_path.remove(importer)
        yield getattr(module, build.class_name).definition
