"""BERT models with random weights, as checkpoints and as folders."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

MINILM: dict[str, Any] = {
    "model_type": "bert",
    "hidden_size": 384,
    "intermediate_size": 1536,
    "num_attention_heads": 12,
    "num_hidden_layers": 6,
    "max_position_embeddings": 512,
    "vocab_size": 30522,
    "layer_norm_eps": 1e-12,
}


def write_random_model(folder: Path, config: Mapping[str, Any], words: Sequence[str] = ()) -> Path:
    """Its tokens are [UNK], [CLS], [SEP] and the words. It has no file of sentence-transformers."""
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
        "model": {
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": {word: i for i, word in enumerate(["[UNK]", "[CLS]", "[SEP]", *words])},
        },
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    (folder / "config.json").write_text(json.dumps(config))
    safetensors.numpy.save_file(random_checkpoint(config), folder / "model.safetensors")
    return folder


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
