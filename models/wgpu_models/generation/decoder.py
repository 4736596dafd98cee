"""Token ids in, token ids or logits out, with the cache kept from call to call."""

import threading
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import RunError
from ..folders.tables import largest_tensor
from .cache import Cache, largest_capacity
from .graphs import LARGEST_CHUNK, Graphs, power_of_two
from .network import Network
from .sampling import Sampling

_SMALLEST_CACHE = 1024
_SMALLEST_CHUNK = 8
_FREE_PADDING = 32
"""So many rows cost less than another pass over the weights."""


class Decoder:
    """Callers give ids that are in the vocabulary, and stay within `context_length`."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self.context_length = min(
            network.shape.positions, largest_capacity(network.shape, network.storage)
        )
        self._lock = threading.Lock()
        self._graphs = Graphs(network, Cache(network.shape, network.storage, self._capacity(1)))
        self._cached: list[int] = []
        """The cache starts with these. They are noted only once their work is queued."""
        self._continuing: list[int] | None = None
        """The text whose next step is under way."""

    def forget(self) -> None:
        with self._lock:
            self._cached, self._continuing = [], None

    def cached(self, ids: Sequence[int]) -> int:
        """How many of `ids` the cache starts with."""
        pairs = zip(ids, self._cached, strict=False)
        differences = (index for index, (ours, its) in enumerate(pairs) if ours != its)
        return next(differences, min(len(ids), len(self._cached)))

    def generate(self, prompt: Sequence[int], count: int, sampling: Sampling) -> Iterator[int]:
        """The step for the next token is submitted before this one is read.

        Whatever else is run between two tokens, the text goes on as it would have.
        """
        ids, end = list(prompt), len(prompt) + count
        while len(ids) < end:
            with self._lock:
                is_under_way, self._continuing = self._continuing is ids, None
                if not is_under_way:
                    self._fill(ids[:-1], room=len(ids) + 1)
                    self._graphs.begin(ids, sampling)
                    ahead = self._graphs.step(len(ids), sampling)
                    self._cached.append(ids[-1])
                read = ahead
                goes_on = len(ids) + 1 < end and len(ids) < self._graphs.cache.capacity
                if goes_on:
                    ahead = self._graphs.step(len(ids) + 1, sampling)
                if (token := read.item()) < 0:
                    self._cached.clear()
                    raise RunError("the model's logits are NaN; its weights may be damaged")
                ids.append(token)
                if goes_on:
                    self._cached.append(token)
                    self._continuing = ids
            yield token

    def logits(self, ids: Sequence[int], start: int) -> NDArray[np.float32]:
        """Of the token after each of `ids[start:]`."""
        rows = np.empty((len(ids) - start, self._network.shape.vocabulary), np.float32)
        with self._lock:
            self._continuing = None
            self._fill(ids[:start], room=len(ids))
            for first, count, logits in self._feed(ids, wants_logits=True):
                rows[first - start :][:count] = logits.numpy()[0, :count]
        return rows

    def _fill(self, ids: Sequence[int], room: int) -> None:
        """Leaves just `ids` in the cache, which then holds at least `room` positions."""
        del self._cached[self.cached(ids) :]
        network, cache = self._network, self._graphs.cache
        if cache.capacity < (capacity := self._capacity(room)):
            self._graphs = Graphs(network, Cache(network.shape, network.storage, capacity, cache))
        for _ in self._feed(ids, wants_logits=False):
            pass

    def _feed(self, ids: Sequence[int], wants_logits: bool) -> Iterator[tuple[int, int, Any]]:
        """Adds those that the cache lacks. It gives each chunk's start, length and logits."""
        shape, limits = self._network.shape, self._network.storage.device.info.limits
        widest = max(sum(shape.qkv_widths), shape.width, 2 * shape.inner_width)
        row_bytes = 4 * max(widest, shape.vocabulary * wants_logits)
        most = min(LARGEST_CHUNK, self.context_length, largest_tensor(limits) // row_bytes)
        while (start := len(self._cached)) < len(ids):
            size = chunk_size(len(ids) - start, most)
            chunk = ids[start : start + size]
            logits = self._graphs.feed(chunk, start, size, wants_logits)
            self._cached += chunk
            yield start, len(chunk), logits

    def _capacity(self, positions: int) -> int:
        return min(max(power_of_two(positions), _SMALLEST_CACHE), self.context_length)


def chunk_size(tokens: int, most: int) -> int:
    """A power of two, so that few graphs serve all prompts. It is padded if that wastes little."""
    size = 1 if tokens == 1 else max(power_of_two(tokens), _SMALLEST_CHUNK)
    if size - tokens > max(_FREE_PADDING, tokens // 4):
        size //= 2
    return min(size, power_of_two(most + 1) // 2)
