"""The models that are timed, and their inputs."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Feed = dict[str, NDArray[Any]]


class Case(NamedTuple):
    model: str
    shape: tuple[int, ...]

    def __str__(self) -> str:
        return f"{self.model} {'x'.join(map(str, self.shape))}"

    @property
    def is_text(self) -> bool:
        return self.model == "MiniLM"

    def feed(self, names: list[str]) -> Feed:
        random = np.random.default_rng(0)
        if not self.is_text:
            return {names[0]: random.standard_normal(self.shape, np.float32)}
        return {
            "input_ids": random.integers(1000, 30000, self.shape),
            "attention_mask": np.ones(self.shape, np.int64),
            "token_type_ids": np.zeros(self.shape, np.int64),
        }


CASES = [
    Case("MiniLM", (1, 32)),
    Case("MiniLM", (64, 128)),
    Case("Whisper-encoder", (1, 80, 3000)),
    Case("OCR-detection", (1, 3, 736, 1280)),
    Case("OCR-recognition", (6, 3, 48, 320)),
    *(Case(model, (batch, 3, 224, 224)) for model in ("ResNet-50", "ViT") for batch in (1, 32)),
]
