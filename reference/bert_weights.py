"""Random weights in the layout of a BERT checkpoint."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray


def random_checkpoint(config: Mapping[str, Any]) -> dict[str, NDArray[np.float32]]:
    rng = np.random.default_rng(0)
    hidden, wide = config["hidden_size"], config["intermediate_size"]
    weights = {}

    def add(name: str, *shape: int, scale: float = 0.1, mean: float = 0.0) -> None:
        weights[name] = rng.normal(mean, scale, shape).astype(np.float32)

    def add_linear(name: str, inputs: int, outputs: int) -> None:
        add(f"{name}.weight", outputs, inputs, scale=inputs**-0.5)
        add(f"{name}.bias", outputs)

    def add_norm(name: str) -> None:
        add(f"{name}.LayerNorm.weight", hidden, mean=1)
        add(f"{name}.LayerNorm.bias", hidden)

    add("embeddings.word_embeddings.weight", config["vocab_size"], hidden)
    add("embeddings.position_embeddings.weight", config["max_position_embeddings"], hidden)
    add("embeddings.token_type_embeddings.weight", 2, hidden)
    add_norm("embeddings")
    for index in range(config["num_hidden_layers"]):
        layer = f"encoder.layer.{index}"
        for name in ("self.query", "self.key", "self.value", "output.dense"):
            add_linear(f"{layer}.attention.{name}", hidden, hidden)
        add_norm(f"{layer}.attention.output")
        add_linear(f"{layer}.intermediate.dense", hidden, wide)
        add_linear(f"{layer}.output.dense", wide, hidden)
        add_norm(f"{layer}.output")
    return weights
