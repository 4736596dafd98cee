"""What the contestants that run in Python share."""

import statistics
from collections.abc import Callable
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .shapes import Shape

DECODE, DEEP, PROMPT, GRAPH = "decode", "deep", "prompt", "graph"
REPEATS = 3

Figures = dict[str, Any]
"""Tokens a second for each of those tasks, and whatever else a contestant reports."""


def median_speed(tokens: int, run: Callable[[], object]) -> float:
    """After a run that is not counted, in which the GPU's clocks rise."""
    times = []
    for _ in range(REPEATS + 1):
        start = perf_counter()
        run()
        times.append(perf_counter() - start)
    return tokens / statistics.median(times[1:])


def decode_graph(shape: Shape, step: Callable[..., NDArray[Any]], count: int) -> NDArray[Any]:
    """Feeds `step(ids, mask)` `count` tokens, the same for everyone, and gives the last logits."""
    mask = np.zeros((1, shape.new_tokens), np.int64)
    for position, token in enumerate(shape.ids(count)):
        mask[0, position] = 1
        logits = step(np.array([[token]], np.int64), mask)
    return logits
