"""From a query and documents to a score for each."""

import os
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

import wgpu_ops as ops

from ..folders.folder import ModelFolder
from ..folders.tokenizing import check_text
from .pipeline import Pipeline, checked_texts
from .recipe import reranking_recipe


class Reranker:
    """Gives a cross-encoder's logits: `CrossEncoder(model).predict` before its activation.

    It takes the arguments of `Embedder`.
    """

    def __init__(
        self,
        model: str | os.PathLike[str],
        dtype: str = "float32",
        *,
        device: ops.Device | None = None,
    ) -> None:
        folder = ModelFolder(model)
        self._pipeline = Pipeline(folder, reranking_recipe(folder), dtype, device)

    def __call__(
        self, query: str, documents: str | Iterable[str], progress: bool = False
    ) -> NDArray[np.float32]:
        """A logit for each document, in order: the higher, the better. One string gives one."""
        if isinstance(documents, str):
            return self(query, [documents], progress).reshape(())
        check_text("the query", query)
        return self._pipeline(checked_texts("document", documents), query, progress).reshape(-1)
