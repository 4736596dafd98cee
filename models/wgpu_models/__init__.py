"""Runs ONNX files and text models on any GPU. Each part loads when it is first named."""

import importlib
from typing import TYPE_CHECKING, Any

from .errors import ContextFullError, Error, FeedError, ModelError, RunError, TextError
from .sessions.options import (
    ExecutionMode,
    GraphOptimizationLevel,
    SessionOptions,
    get_available_providers,
)

if TYPE_CHECKING:
    from . import backend
    from .encoders.embedder import Embedder
    from .encoders.reranker import Reranker
    from .generation.generator import Generator
    from .sessions.auditing.explaining import explain
    from .sessions.session import InferenceSession

_MODULES = {
    "Embedder": ".encoders.embedder",
    "Generator": ".generation.generator",
    "InferenceSession": ".sessions.session",
    "Reranker": ".encoders.reranker",
    "backend": ".backend",
    "explain": ".sessions.auditing.explaining",
}

__all__ = [
    "ContextFullError",
    "Embedder",
    "Error",
    "ExecutionMode",
    "FeedError",
    "Generator",
    "GraphOptimizationLevel",
    "InferenceSession",
    "ModelError",
    "Reranker",
    "RunError",
    "SessionOptions",
    "TextError",
    "backend",
    "explain",
    "get_available_providers",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = importlib.import_module(_MODULES[name], __name__)
    return module if _MODULES[name] == f".{name}" else getattr(module, name)
