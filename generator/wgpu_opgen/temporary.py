"""Generates a package for the length of one command, and imports it."""

import importlib
import itertools
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import ModuleType

from .compiler import compile_package
from .model import Manifest
from .problems import Problem, SourceError
from .reading.discovery import find_manifests
from .reading.sources import Sources

_numbers = itertools.count()


def read_manifests(sources: Sequence[Path], shaders: Path | None) -> list[Manifest]:
    problems: list[Problem] = []
    reader = Sources(shaders, plan_only=True)
    manifests = [reader.op(path, problems).manifest for path in find_manifests(sources)]
    if problems:
        raise SourceError(problems)
    return manifests


@contextmanager
def package_on_own_runtime(name: str | None = None) -> Iterator[str]:
    """The name for a package that runs on the generator's runtime, and not on a copy of it.

    So all such packages share their classes with each other, and with the generator.
    """
    name = name or f"temporary_ops_{next(_numbers)}"
    for suffix, module in _runtime_modules().items():
        sys.modules[f"{name}._{suffix}"] = module
    try:
        yield name
    finally:
        for loaded in [m for m in sys.modules if m.partition(".")[0] == name]:
            del sys.modules[loaded]


@cache
def _runtime_modules() -> dict[str, ModuleType]:
    root = Path(__file__).parent
    paths = (path.relative_to(root).with_suffix("") for path in root.glob("runtime/**/*.py"))
    names = sorted(".".join(path.parts).removesuffix(".__init__") for path in paths)
    return {name: importlib.import_module(f".{name}", __package__) for name in names}


@contextmanager
def temporary_package(
    sources: Sequence[Path], shaders: Path | None, plan_only: bool = False
) -> Iterator[ModuleType]:
    with package_on_own_runtime() as name, tempfile.TemporaryDirectory() as folder:
        files = compile_package(sources, shaders, name, plan_only=plan_only, for_reading=False)
        for path, text in files.items():
            if not path.startswith(f"{name}/_runtime/"):
                Path(folder, path).parent.mkdir(parents=True, exist_ok=True)
                Path(folder, path).write_text(text, encoding="utf-8")
        with _on_path(folder):
            yield importlib.import_module(name)


@contextmanager
def adopted_package(folder: Path) -> Iterator[ModuleType]:
    """The `temporary_package` that another process keeps in `folder`."""
    with package_on_own_runtime(folder.name) as name, _on_path(str(folder.parent)):
        yield importlib.import_module(name)


@contextmanager
def _on_path(folder: str) -> Iterator[None]:
    sys.path.insert(0, folder)
    try:
        yield
    finally:
        sys.path.remove(folder)
