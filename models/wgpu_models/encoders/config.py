"""The architecture of an encoder, from its config.json."""

from dataclasses import dataclass
from typing import Self

from ..errors import ModelError
from ..folders.settings import Settings

RELATIVE_BUCKETS = 32
_KINDS = ("bert", "roberta", "xlm-roberta", "mpnet")
_ACTIVATIONS = {
    "gelu": "Gelu",
    "gelu_new": "FastGelu",
    "gelu_pytorch_tanh": "FastGelu",
    "relu": "Relu",
}


@dataclass(frozen=True)
class BertConfig:
    kind: str
    hidden: int
    intermediate: int
    layers: int
    heads: int
    positions: int
    epsilon: float
    activation: str
    """As FusedGemm names it."""
    padding_id: int | None
    """All but BERT itself number their positions from one past this."""

    @classmethod
    def read(cls, config: Settings) -> Self:
        """With the defaults of transformers."""
        if "model_type" not in config.values:
            raise ModelError(f"{config.source} lacks model_type")
        kind = config.choice("model_type", _KINDS)
        config.require(
            {
                "position_embedding_type": "absolute",
                "relative_attention_num_buckets": RELATIVE_BUCKETS,
                "is_decoder": False,
                "quantization_config": None,
            }
        )
        read = cls(
            kind=kind,
            hidden=config.size("hidden_size", 768),
            intermediate=config.size("intermediate_size", 3072),
            layers=config.size("num_hidden_layers", 12),
            heads=config.size("num_attention_heads", 12),
            positions=config.size("max_position_embeddings", 512),
            epsilon=config.get("layer_norm_eps", 1e-12),
            activation=_ACTIVATIONS[config.choice("hidden_act", _ACTIVATIONS)],
            padding_id=_padding_id(kind, config),
        )
        if read.hidden % read.heads:
            raise ModelError(f"num_attention_heads in {config.source} must divide hidden_size")
        return read

    @property
    def max_tokens(self) -> int:
        return self.positions if self.padding_id is None else self.positions - self.padding_id - 1


def _padding_id(kind: str, config: Settings) -> int | None:
    if kind == "bert":
        return None
    padding_id = 1 if kind == "mpnet" else config.get("pad_token_id", 1)
    if not 0 <= padding_id < config.size("max_position_embeddings", 512) - 1:
        raise ModelError(f"pad_token_id in {config.source} leaves the model no positions")
    return padding_id
