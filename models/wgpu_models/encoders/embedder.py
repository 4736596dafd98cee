"""From texts to vectors."""

import os
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

import wgpu_ops as ops

from ..folders.folder import ModelFolder
from .pipeline import Pipeline, checked_texts
from .recipe import embedding_recipe


class Embedder:
    """Gives the vectors that `SentenceTransformer(model).encode` does.

    Args:
        model: A folder, or a name on the Hugging Face Hub.
        dtype: Of weights and activations: "float32" or "float16". Sums are in float32.
        device: By default the default device.
    """

    def __init__(
        self,
        model: str | os.PathLike[str],
        dtype: str = "float32",
        *,
        device: ops.Device | None = None,
    ) -> None:
        folder = ModelFolder(model)
        self._pipeline = Pipeline(folder, embedding_recipe(folder), dtype, device)

    def __call__(self, texts: str | Iterable[str], progress: bool = False) -> NDArray[np.float32]:
        """A row for each text, in order. One string gives one vector."""
        if isinstance(texts, str):
            return self([texts], progress).reshape(-1)
        return self._pipeline(checked_texts("text", texts), progress=progress)
