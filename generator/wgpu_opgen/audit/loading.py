"""Imports a build from memory, with its comparisons traced."""

import importlib
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.abc import MetaPathFinder, SourceLoader
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_loader
from types import CodeType, ModuleType

from ..runtime.planning.definition import Definition
from ..temporary import package_on_own_runtime
from . import tracing
from .build import Build


class _Importer(MetaPathFinder, SourceLoader):
    def __init__(self, package: str, modules: Mapping[str, str]) -> None:
        self._package = package
        self._texts = {f"{package}.{name}": text for name, text in modules.items()}

    def find_spec(self, fullname: str, path: object, target: object = None) -> ModuleSpec | None:
        if fullname in self._texts:
            return spec_from_loader(fullname, self)
        if any(name.startswith(f"{fullname}.") for name in self._texts):
            return ModuleSpec(fullname, None, is_package=True)
        return None

    def get_filename(self, fullname: str) -> str:
        """Source lines are remembered by file name, so each text has its own."""
        return f"{hash(self._texts[fullname]):x}/{fullname.partition('.')[2]}.py"

    def get_data(self, path: str) -> bytes:
        return self._texts[f"{self._package}.{module_of(path)}"].encode()

    def get_code(self, fullname: str) -> CodeType:
        filename = self.get_filename(fullname)
        return tracing.instrumented(self._texts[fullname], module_of(filename), filename)

    def exec_module(self, module: ModuleType) -> None:
        vars(module).update(tracing.GLOBALS)
        super().exec_module(module)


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
