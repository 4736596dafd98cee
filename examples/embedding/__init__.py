"""Sentence embeddings from a BERT encoder on the GPU, equal to those of sentence-transformers."""

from .embedder import DEFAULT_MODEL, Embedder
from .errors import ModelError, TextError

__all__ = ["DEFAULT_MODEL", "Embedder", "ModelError", "TextError"]
