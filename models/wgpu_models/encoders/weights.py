"""A checkpoint's tensors, as the ops take them."""

import re

import numpy as np
from numpy.typing import NDArray

from ..folders.checkpoint import Checkpoint
from .config import RELATIVE_BUCKETS, BertConfig

Array = NDArray[np.floating]

_MPNET_NAMES = {
    ".attn.q.": ".self.query.",
    ".attn.k.": ".self.key.",
    ".attn.v.": ".self.value.",
    ".attn.o.": ".output.dense.",
    ".attention.LayerNorm.": ".attention.output.LayerNorm.",
}
_TENSORFLOW_NAMES = {".gamma": ".weight", ".beta": ".bias"}


def bert_name(stored: str) -> str:
    """The name that a tensor has in a BERT without a head."""
    name = re.sub(r"^(bert|roberta|mpnet)\.", "", stored)
    for other, own in (_MPNET_NAMES | _TENSORFLOW_NAMES).items():
        name = name.replace(other, own)
    return name


def embedding_weights(checkpoint: Checkpoint, config: BertConfig) -> dict[str, Array]:
    """Under the names of EmbedLayerNormalization's inputs."""

    def table(name: str, rows: int | None = None) -> Array:
        name = f"embeddings.{name}_embeddings.weight"
        return checkpoint.read(name, rows or max((1, *checkpoint.shape(name)[:1])), config.hidden)

    weights = {
        "word_embedding": table("word"),
        "position_embedding": table("position", config.positions),
        "gamma": checkpoint.read("embeddings.LayerNorm.weight", config.hidden),
        "beta": checkpoint.read("embeddings.LayerNorm.bias", config.hidden),
    }
    return (
        weights if config.kind == "mpnet" else weights | {"segment_embedding": table("token_type")}
    )


def layer_weights(checkpoint: Checkpoint, config: BertConfig, index: int) -> dict[str, Array]:
    hidden, wide = config.hidden, config.intermediate

    def get(name: str, *shape: int) -> Array:
        # A checkpoint holds its matrices as [output, input].
        return checkpoint.read(f"encoder.layer.{index}.{name}", *shape).T

    qkv = ["attention.self.query", "attention.self.key", "attention.self.value"]
    return {
        "qkv": np.hstack([get(f"{name}.weight", hidden, hidden) for name in qkv]),
        "qkv_bias": np.hstack([get(f"{name}.bias", hidden) for name in qkv]),
        "mix": get("attention.output.dense.weight", hidden, hidden),
        "mix_bias": get("attention.output.dense.bias", hidden),
        "mix_gamma": get("attention.output.LayerNorm.weight", hidden),
        "mix_beta": get("attention.output.LayerNorm.bias", hidden),
        "up": get("intermediate.dense.weight", wide, hidden),
        "up_bias": get("intermediate.dense.bias", wide),
        "down": get("output.dense.weight", hidden, wide),
        "down_bias": get("output.dense.bias", hidden),
        "down_gamma": get("output.LayerNorm.weight", hidden),
        "down_beta": get("output.LayerNorm.bias", hidden),
    }


def relative_bias(checkpoint: Checkpoint, config: BertConfig) -> Array:
    """What MPNet adds to its scores, by the distance from query to key: [1, heads, query, key]."""
    name = "encoder.relative_attention_bias.weight"
    by_bucket = checkpoint.read(name, RELATIVE_BUCKETS, config.heads)
    positions = np.arange(config.max_tokens)
    offsets = positions - positions[:, None]
    # Each direction has 16 buckets: one for each distance under 8, then two for each doubling.
    distances = np.abs(offsets)
    far = 2 + np.log2(np.maximum(distances, 8) ** 2).astype(np.int64)
    buckets = np.where(distances < 8, distances, far.clip(max=15)) + 16 * (offsets > 0)
    return by_bucket.T[None, :, buckets]
