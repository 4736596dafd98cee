"""The BERT encoder."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

import wgpu_ops as ops

from .errors import ModelError
from .folder import Settings

Weights = Mapping[str, NDArray[Any]]


@dataclass(frozen=True)
class BertConfig:
    hidden: int
    layers: int
    heads: int
    positions: int
    epsilon: float

    @classmethod
    def read(cls, config: Settings) -> Self:
        """From config.json, with the defaults of transformers."""
        if "model_type" not in config.values:
            raise ModelError(f"{config.source} lacks model_type")
        config.require(
            {
                "model_type": "bert",
                "hidden_act": "gelu",
                "position_embedding_type": "absolute",
                "is_decoder": False,
                "quantization_config": None,
            }
        )
        return cls(
            hidden=config.size("hidden_size", 768),
            layers=config.size("num_hidden_layers", 12),
            heads=config.size("num_attention_heads", 12),
            positions=config.size("max_position_embeddings", 512),
            epsilon=config.get("layer_norm_eps", 1e-12),
        )


class Encoder:
    """A checkpoint's weights on the GPU, and the ops that apply them."""

    def __init__(self, config: BertConfig, weights: Weights, dtype: str = "float32") -> None:
        def upload(arrays: Weights) -> dict[str, ops.Tensor]:
            return {name: ops.tensor(array, dtype) for name, array in arrays.items()}

        self.tables = upload(embedding_weights(weights))
        self.layers = [upload(layer_weights(weights, i)) for i in range(config.layers)]
        self.embed = ops.EmbedLayerNormalization(epsilon=config.epsilon)
        self.attend = ops.Attention(num_heads=config.heads)
        self.add_and_norm = ops.SkipLayerNormalization(epsilon=config.epsilon)
        self.matmul = ops.MatMul()
        self.gelu = ops.BiasGelu()

    def __call__(self, ids: ops.Tensor | NDArray[np.int32], mask: ops.Tensor) -> ops.Tensor:
        """Vectors [batch, sequence, hidden] from token ids and their mask, [batch, sequence]."""
        x = self.embed(ids, **self.tables)
        for w in self.layers:
            y = self.matmul(self.attend(x, w["qkv"], w["qkv_bias"], mask), w["mix"])
            x = self.add_and_norm(y, x, w["mix_gamma"], w["mix_beta"], w["mix_bias"])
            y = self.matmul(self.gelu(self.matmul(x, w["up"]), w["up_bias"]), w["down"])
            x = self.add_and_norm(y, x, w["down_gamma"], w["down_beta"], w["down_bias"])
        return x


def embedding_weights(weights: Weights) -> Weights:
    """A checkpoint's tables, under the names of EmbedLayerNormalization's inputs."""
    return {
        "word_embedding": weights["embeddings.word_embeddings.weight"],
        "position_embedding": weights["embeddings.position_embeddings.weight"],
        "segment_embedding": weights["embeddings.token_type_embeddings.weight"],
        "gamma": weights["embeddings.LayerNorm.weight"],
        "beta": weights["embeddings.LayerNorm.bias"],
    }


def layer_weights(weights: Weights, index: int) -> Weights:
    """One layer of a checkpoint, which holds its matrices as [output, input]."""

    def get(name: str) -> NDArray[Any]:
        return weights[f"encoder.layer.{index}.{name}"].T

    qkv = ["attention.self.query", "attention.self.key", "attention.self.value"]
    return {
        "qkv": np.hstack([get(f"{name}.weight") for name in qkv]),
        "qkv_bias": np.hstack([get(f"{name}.bias") for name in qkv]),
        "mix": get("attention.output.dense.weight"),
        "mix_bias": get("attention.output.dense.bias"),
        "mix_gamma": get("attention.output.LayerNorm.weight"),
        "mix_beta": get("attention.output.LayerNorm.bias"),
        "up": get("intermediate.dense.weight"),
        "up_bias": get("intermediate.dense.bias"),
        "down": get("output.dense.weight"),
        "down_bias": get("output.dense.bias"),
        "down_gamma": get("output.LayerNorm.weight"),
        "down_beta": get("output.LayerNorm.bias"),
    }


def load_encoder(config: BertConfig, checkpoint: Weights, dtype: str) -> Encoder:
    """Also takes the names of a checkpoint that has a head, or that came from TensorFlow."""
    weights = {
        name.removeprefix("bert.").replace(".gamma", ".weight").replace(".beta", ".bias"): array
        for name, array in checkpoint.items()
    }
    try:
        encoder = Encoder(config, weights, dtype)
    except KeyError as error:
        raise ModelError(f"the model lacks {error}") from None
    if encoder.tables["gamma"].shape != (config.hidden,):
        raise ModelError(f"the model's hidden_size is {config.hidden}, but not that of its weights")
    return encoder
