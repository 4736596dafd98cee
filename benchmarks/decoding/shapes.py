"""The models and the lengths that are timed, and random values for their weights."""

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

BLOCK = 32
POSITIONS = 8192
EPSILON = 1e-5
ROPE_BASE = 500_000.0
_PERIOD = 1_000_003
"""Weights repeat after so many. It is prime, so that rows differ."""


@dataclass(frozen=True)
class Shape:
    name: str
    layers: int
    width: int
    inner_width: int
    heads: int
    kv_heads: int
    vocabulary: int
    tied_head: bool
    new_tokens: int = 128
    prompt: int = 512
    depth: int = 4096

    @property
    def head_size(self) -> int:
        return self.width // self.heads

    @property
    def matrices(self) -> dict[str, tuple[int, int]]:
        """The rows and columns of each in a layer."""
        square, kv = (self.width, self.width), (self.kv_heads * self.head_size, self.width)
        up = (self.inner_width, self.width)
        return {"q": square, "k": kv, "v": kv, "o": square, "gate": up, "up": up, "down": up[::-1]}

    def ids(self, count: int) -> list[int]:
        return list(np.random.default_rng(count).integers(0, self.vocabulary, count).tolist())


SHAPES = (
    Shape("135M", 30, 576, 1536, 9, 3, 49_152, tied_head=True),
    Shape("1B", 16, 2048, 8192, 32, 8, 128_256, tied_head=True),
    Shape("8B", 32, 4096, 14_336, 32, 8, 128_256, tied_head=False),
)
TINY = Shape("tiny", 1, 128, 256, 2, 1, 256, tied_head=True, new_tokens=4, prompt=16, depth=32)
"""For trying the benchmark on a software adapter."""


def floats(*shape: int) -> NDArray[np.float16]:
    return _repeated("floats", shape)


def levels(*shape: int) -> NDArray[np.uint8]:
    """Two in each byte."""
    return _repeated("levels", shape)


def scales(*shape: int) -> NDArray[np.float16]:
    return _repeated("scales", shape)


def _repeated(kind: str, shape: tuple[int, ...]) -> NDArray[Any]:
    return np.resize(_periods()[kind], math.prod(shape)).reshape(shape)


@functools.cache
def _periods() -> dict[str, NDArray[Any]]:
    rng = np.random.default_rng(0)
    return {
        "floats": rng.normal(0, 0.02, _PERIOD).astype(np.float16),
        "levels": rng.integers(0, 256, _PERIOD, np.uint8),
        "scales": rng.normal(0, 0.004, _PERIOD).astype(np.float16),
    }
