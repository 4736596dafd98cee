"""From texts to a row of numbers each: tokenizer, encoder, pooling and dense layers."""

import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

import wgpu_ops as ops

from ..errors import ModelError, TextError
from ..folders.checkpoint import Checkpoint
from ..folders.folder import ModelFolder
from ..folders.tokenizing import check_text
from .batching import Indexes, batches, padded_length, windows
from .bert import Encoder
from .pooling import Pooling
from .recipe import Dense, Recipe
from .tokenizer import Tokenized, Tokenizer
from .weights import bert_name

# Reading results leaves the GPU idle for a moment, but frees them and moves the progress bar.
_SECONDS_BETWEEN_READS = 0.5


class Pipeline:
    def __init__(
        self, folder: ModelFolder, recipe: Recipe, dtype: str, device: ops.Device | None
    ) -> None:
        if dtype not in ("float32", "float16"):
            raise ops.ArgumentError(f"dtype must be 'float32' or 'float16', got {dtype!r}")
        self._recipe, self._dtype = recipe, np.dtype(dtype).name
        self._device = device or ops.default_device()
        self.tokenizer = Tokenizer(folder, recipe)
        check_text("the model's prompt", recipe.prompt)
        skips_prompt = recipe.prompt and not recipe.pools_prompt
        self._unpooled = self.tokenizer.prefix_length(recipe.prompt) if skips_prompt else 0
        # A module's own files are small, so one that is lacking is found before the long download.
        subfolders = dict.fromkeys([*(each.subfolder for each in recipe.dense), recipe.subfolder])
        checkpoints = {each: Checkpoint(folder, each, bert_name) for each in subfolders}
        self._dense = [self._load(each, checkpoints[each.subfolder]) for each in recipe.dense]
        self.encoder = Encoder(
            recipe.bert, checkpoints[recipe.subfolder], self._dtype, self._device
        )
        limits, widest = (
            self._device.info.limits,
            max(recipe.bert.intermediate, 3 * recipe.bert.hidden),
        )
        binding = min(limits.max_storage_buffer_binding_size, limits.max_buffer_size)
        self._most_tokens = binding // (4 * widest)

    def __call__(
        self, texts: Sequence[str], query: str | None = None, progress: bool = False
    ) -> NDArray[np.float32]:
        """With a query, each text is the second of a pair."""
        results = np.empty((len(texts), self._recipe.width), np.float32)
        with tqdm(total=len(texts), unit="text", disable=not progress) as bar:
            for rows, tensor in _in_arrears(self._queue(texts, query)):
                results[rows] = tensor.numpy()[:, : self._recipe.width]
                bar.update(len(rows))
        if not np.isfinite(results).all():
            raise ModelError(f"the model gives values that are not finite in {self._dtype}")
        return results

    def _queue(
        self, texts: Sequence[str], query: str | None
    ) -> Iterator[tuple[Indexes, ops.Tensor]]:
        """Nothing here waits for a result, so the GPU works while the next window is tokenized."""
        prompt = self._recipe.prompt
        for window in windows(texts):
            chosen = [texts[index] for index in window.tolist()]
            if query is None:
                tokenized = self.tokenizer([prompt + text for text in chosen])
            else:
                tokenized = self.tokenizer([(prompt + query, text) for text in chosen])
            self._check(tokenized)
            for rows in batches(tokenized.lengths, self._most_tokens):
                yield window[rows], self._run(tokenized, rows)
            self._device.flush()

    def _check(self, tokenized: Tokenized) -> None:
        segments = self.encoder.tables.get("segment_embedding")
        tables = [("token", tokenized.ids, self.encoder.words.spans[-1].stop)]
        if tokenized.segments is not None and segments is not None:
            tables.append(("token type", tokenized.segments, len(segments)))
        for name, ids, count in tables:
            if (largest := ids.max(initial=0)) >= count:
                raise ModelError(f"the tokenizer gives {name} {largest}, but the model has {count}")

    def _run(self, tokenized: Tokenized, rows: Indexes) -> ops.Tensor:
        length = padded_length(tokenized.lengths[rows], self._recipe.max_tokens)
        ids, mask, segments = tokenized.padded(rows, length)
        tokens = self.encoder.upload(ids, mask, segments)
        kept = mask & (np.arange(length) >= self._unpooled)
        pool = Pooling(self._recipe.pooling, kept, self._device)
        vectors = pool(self.encoder(tokens))
        for op, *weights in self._dense:
            vectors = op(vectors, *weights)
        return ops.LpNormalization(axis=-1, p=2)(vectors) if self._recipe.normalizes else vectors

    def _load(self, dense: Dense, checkpoint: Checkpoint) -> tuple[Any, ...]:
        arrays = [checkpoint.read(f"{dense.name}.weight", dense.outputs, dense.inputs).T]
        if dense.has_bias:
            arrays.append(checkpoint.read(f"{dense.name}.bias", dense.outputs))
        weights = [ops.tensor(array, self._dtype, device=self._device) for array in arrays]
        return ops.FusedGemm(activation=dense.activation), *weights


def checked_texts(noun: str, texts: Iterable[str]) -> list[str]:
    if isinstance(texts, bytes) or not isinstance(texts, Iterable):
        raise TextError(f"{noun}s must be a string or strings, got {type(texts).__name__}")
    listed = list(texts)
    for number, text in enumerate(listed, 1):
        check_text(f"{noun} {number}", text)
    return listed


def _in_arrears(
    queued: Iterator[tuple[Indexes, ops.Tensor]],
) -> Iterator[tuple[Indexes, ops.Tensor]]:
    """The same items, held back and let go together, since a read waits for all queued work."""
    held, start = [], time.monotonic()
    for item in queued:
        held.append(item)
        if time.monotonic() - start > _SECONDS_BETWEEN_READS:
            yield from held
            held, start = [], time.monotonic()
    yield from held
