"""Generates a package for the length of one command, and imports it."""

import importlib
import itertools
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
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
def temporary_package(
    sources: Sequence[Path], shaders: Path | None, plan_only: bool = False
) -> Iterator[ModuleType]:
    """The package runs on the generator's own runtime, of which it would otherwise hold a copy.

    So all such packages share their classes with each other, and with the generator.
    """
    name = f"temporary_ops_{next(_numbers)}"
    files = compile_package(sources, shaders, name, plan_only=plan_only, for_reading=False)
    with tempfile.TemporaryDirectory() as folder:
        for path, text in files.items():
            if not path.startswith(f"{name}/_runtime/"):
                Path(folder, path).parent.mkdir(parents=True, exist_ok=True)
                Path(folder, path).write_text(text, encoding="utf-8")
            elif path.endswith(".py"):
                module = path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
                original = module.replace(f"{name}._runtime", f"{__package__}.runtime")
                sys.modules[module] = importlib.import_module(original)
        sys.path.insert(0, folder)
        try:
            yield importlib.import_module(name)
        finally:
            sys.path.remove(folder)
            for module in [m for m in sys.modules if m.partition(".")[0] == name]:
                del sys.modules[module]
