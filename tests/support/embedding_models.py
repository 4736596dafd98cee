"""Models for the tests of Embedder and Reranker: a tiny random one, and real ones by name."""

import json
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import snapshot_download

from reference.bert_weights import random_checkpoint, write_random_model
from support.bert import reference_embedding

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
TINY = {
    "model_type": "bert",
    "hidden_act": "gelu",
    "hidden_size": 24,
    "intermediate_size": 40,
    "num_attention_heads": 3,
    "num_hidden_layers": 2,
    "max_position_embeddings": 40,
    "vocab_size": 29,
    "layer_norm_eps": 1e-12,
}
LETTERS = "abcdefghijklmnopqrstuvwxyz"
TINY_TEXTS = ["c a t", "", "d o g s ж", " ".join(LETTERS * 2), "x"]
TEXTS = [
    "The cat sits on the mat.",
    "",
    "A kitten rests on a rug, while the café outside fills with people.",
    "Markets fell sharply today. " * 120,
]


def write_tiny_model(folder):
    """A random model whose words are letters."""
    return write_random_model(folder, TINY, LETTERS)


def tiny_vectors(texts):
    rows = (
        [1, *[LETTERS.find(w) + 3 if w in LETTERS else 0 for w in t.split()][:38], 2] for t in texts
    )
    return np.array([reference_embedding(TINY, random_checkpoint(TINY), ids) for ids in rows])


def write_files(folder, files):
    """Writes bytes as they are, merges a dict into what is there, and deletes for None."""
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(exist_ok=True)
        if isinstance(content, dict) and path.exists():
            content = json.loads(path.read_bytes()) | content
        if content is None:
            path.unlink()
        else:
            path.write_bytes(content if type(content) is bytes else json.dumps(content).encode())


def module_list(**paths):
    return [{"type": f"sentence_transformers.models.{k}", "path": v} for k, v in paths.items()]


def download(name, *files):
    try:
        return Path(snapshot_download(name, allow_patterns=["*.json", *files]))
    except OSError as error:
        pytest.skip(f"{name} cannot be downloaded: {error}")
