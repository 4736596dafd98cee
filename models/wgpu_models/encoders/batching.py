"""Groups texts of like length, so that little of a batch is padding."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

Indexes = NDArray[np.intp]

FIRST_WINDOW = 512
TEXTS_PER_WINDOW = 4096
TOKENS_PER_BATCH = 16384
# A further batch costs a large GPU about as much as this many tokens.
MOST_PADDING = 1024
# A batch of fewer tokens leaves a GPU idle, so a longer row is free and a new shape is not.
FEW_TOKENS = 256


def windows(texts: Sequence[str]) -> Iterator[Indexes]:
    """The texts to tokenize together, by their number of characters.

    The GPU is idle until the first are ready, so those are few, and then their number doubles.
    """
    order = np.argsort(-np.fromiter(map(len, texts), np.intp, len(texts)), kind="stable")
    size = FIRST_WINDOW
    while len(order):
        size = min(size, TEXTS_PER_WINDOW)
        yield order[:size]
        order, size = order[size:], 2 * size


def batches(lengths: Indexes, most_tokens: int) -> Iterator[Indexes]:
    """Indexes into `lengths`, longest first."""
    order = np.argsort(-lengths, kind="stable")
    while len(order):
        longest = max(1, lengths[order[0]])
        rows = order[: max(1, min(most_tokens, TOKENS_PER_BATCH) // longest)]
        rows = rows[np.cumsum(lengths[rows[0]] - lengths[rows]) <= MOST_PADDING]
        yield rows
        order = order[len(rows) :]


def padded_length(lengths: Indexes, limit: int) -> int:
    longest = max(1, int(lengths.max()))
    return min(longest + -longest % 8, limit) if longest * len(lengths) < FEW_TOKENS else longest
