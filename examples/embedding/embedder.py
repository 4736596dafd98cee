"""From texts to vectors."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

import wgpu_ops as ops

from .bert import load_encoder
from .errors import ModelError
from .folder import ModelFolder
from .pooling import pool
from .recipe import read_recipe
from .tokenizer import Tokenizer, check_text

DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
# Fills a large GPU, and keeps BERT-large's widest tensor within WebGPU's default 128 MiB.
TOKENS_PER_BATCH = 8192


class Embedder:
    """Gives the vectors that `SentenceTransformer(model).encode` does."""

    def __init__(self, model: str | Path = DEFAULT_MODEL, dtype: str = "float32") -> None:
        """`model` is a folder, or a name on the Hugging Face Hub."""
        folder = ModelFolder(model)
        self.recipe = recipe = read_recipe(folder)
        self.tokenizer = Tokenizer(folder, recipe)
        check_text("the model's prompt", recipe.prompt)
        skips_prompt = recipe.prompt and not recipe.pools_prompt
        self._unpooled = self.tokenizer.prefix_length(recipe.prompt) if skips_prompt else 0
        self.encoder = load_encoder(recipe.bert, folder.weights(recipe.subfolder), dtype)

    def __call__(self, texts: str | Iterable[str], progress: bool = False) -> NDArray[np.float32]:
        """A row for each text, in order. One string gives one vector."""
        if isinstance(texts, str):
            return self([texts], progress).reshape(-1)
        texts = list(texts)
        for number, text in enumerate(texts, 1):
            check_text(f"text {number}", text)
        tokens = self.tokenizer([self.recipe.prompt + text for text in texts])
        vectors = np.empty((len(texts), self.recipe.width), np.float32)
        with tqdm(total=len(texts), unit="text", disable=not progress) as bar:
            for batch in batches([len(ids) for ids in tokens]):
                vectors[batch] = self._embed([tokens[index] for index in batch])
                bar.update(len(batch))
        return vectors

    def _embed(self, rows: Sequence[Sequence[int]]) -> NDArray[np.floating]:
        ids, mask = pad(rows)
        # Ids go in as host data, which is checked against the model's table.
        tokens = self.encoder(ids, ops.tensor(mask))
        pooled = mask & (np.arange(mask.shape[1]) >= self._unpooled)
        vectors = pool(tokens, pooled, self.recipe.pooling, self.recipe.normalizes)
        if not np.isfinite(vectors).all():
            raise ModelError(f"the model gives values that are not finite in {tokens.dtype}")
        return vectors[:, : self.recipe.width]


def batches(lengths: Sequence[int]) -> Iterator[list[int]]:
    """Indexes into `lengths`, longest first, so that a batch needs little padding."""
    order = sorted(range(len(lengths)), key=lambda index: -lengths[index])
    start = 0
    while start < len(order):
        size = max(1, TOKENS_PER_BATCH // max(1, lengths[order[start]]))
        yield order[start : start + size]
        start += size


def pad(rows: Sequence[Sequence[int]]) -> tuple[NDArray[np.int32], NDArray[np.bool_]]:
    """Token ids as one array, and the mask that tells them from padding."""
    ids = np.zeros((len(rows), max(1, *map(len, rows))), np.int32)
    mask = np.zeros_like(ids, np.bool_)
    for index, row in enumerate(rows):
        ids[index, : len(row)] = row
        mask[index, : len(row)] = True
    return ids, mask
