"""Lets pickles load that name a module of the runtime by the path that it had in version 0.1."""

import importlib
import sys
from types import ModuleType
from typing import Any

_RUNTIME = __name__.rsplit(".", 2)[0]
_MOVED = {
    "device_info": "language.device_info",
    "errors": "language.errors",
    "gpu.creation": "api.creation",
    "gpu.profiling": "api.profiling",
    "request": "planning.request",
    "spec": "planning.spec",
}


class _Moved(ModuleType):
    """Imports nothing until a pickle asks for one of its members."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # Tools that search all modules ask for such names.
            raise AttributeError(name)
        path = _MOVED[self.__name__.removeprefix(f"{_RUNTIME}.")]
        return getattr(importlib.import_module(f"{_RUNTIME}.{path}"), name)


def register() -> None:
    for path in _MOVED:
        sys.modules[f"{_RUNTIME}.{path}"] = _Moved(f"{_RUNTIME}.{path}")
