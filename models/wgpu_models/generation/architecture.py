"""The shape of a model, from its config. What would be computed wrongly is refused here."""

from dataclasses import dataclass

import wgpu_ops as ops

from ..errors import ModelError
from ..folders.folder import ModelFolder
from ..folders.settings import Settings
from .rotary import Rotary

# By model_type: what transformers assumes for a key that the config leaves out.
_FAMILIES: dict[str, dict[str, int]] = {
    "llama": {"max_position_embeddings": 2048},
    "mistral": {
        "max_position_embeddings": 131072,
        "num_key_value_heads": 8,
        "sliding_window": 4096,
    },
    "qwen2": {"max_position_embeddings": 32768, "num_key_value_heads": 32},
    "qwen3": {"max_position_embeddings": 32768, "num_key_value_heads": 32, "head_dim": 128},
}


@dataclass(frozen=True)
class Architecture:
    vocabulary: int
    width: int
    inner_width: int
    layers: int
    heads: int
    kv_heads: int
    head_size: int
    positions: int
    epsilon: float
    rotary: Rotary
    window: int | None
    """How many keys a token attends to, its own included."""
    qkv_bias: bool
    output_bias: bool
    mlp_bias: bool
    qk_norm: bool
    tied_head: bool

    @property
    def qkv_widths(self) -> list[int]:
        return [heads * self.head_size for heads in (self.heads, self.kv_heads, self.kv_heads)]


def read_architecture(folder: ModelFolder) -> Architecture:
    folder.refuse_adapter()
    stored = folder.json("config.json")
    if not isinstance(stored, dict) or stored.get("model_type") is None:
        raise ModelError(f"config.json of {folder.name} names no model_type")
    family = Settings("config.json", stored).choice("model_type", _FAMILIES)
    config = Settings("config.json", _FAMILIES[family] | stored)
    _refuse_variants(config, family)

    width, heads = config.size("hidden_size", 0), config.size("num_attention_heads", 0)
    kv_heads = config.size("num_key_value_heads", heads)
    if heads % kv_heads:
        raise ModelError(
            f"the model's num_key_value_heads, {kv_heads}, does not divide its {heads} heads"
        )
    head_size = _head_size(config, width // heads)
    rotary = Rotary(config, head_size)
    has_bias = family in ("llama", "qwen3") and config.get("attention_bias", False)
    has_window = family == "mistral" and "sliding_window" in config.values
    return Architecture(
        vocabulary=_vocabulary(config),
        width=width,
        inner_width=config.size("intermediate_size", 0),
        layers=config.size("num_hidden_layers", 0),
        heads=heads,
        kv_heads=kv_heads,
        head_size=head_size,
        positions=rotary.positions,
        epsilon=config.get("rms_norm_eps", 1e-6),
        rotary=rotary,
        window=config.size("sliding_window", 0) if has_window else None,
        qkv_bias=has_bias or family == "qwen2",
        output_bias=has_bias,
        mlp_bias=family == "llama" and config.get("mlp_bias", False),
        qk_norm=family == "qwen3",
        tied_head=config.get("tie_word_embeddings", False),
    )


def _head_size(config: Settings, default: int) -> int:
    size = config.size("head_dim", default)
    qkv, last = ops.TensorSpec((1, 1, 3 * size)), ops.TensorSpec((1,), "int32")
    try:
        attention = ops.GroupQueryAttention(num_heads=1, kv_num_heads=1)
        attention.plan(qkv, seqlens_k=last, total_sequence_length=1, device=ops.DeviceInfo())
    except ops.Error:
        raise ModelError(
            f"the model's head_dim is {size}; attention takes multiples of 8, up to 1,024"
        ) from None
    return size


def _vocabulary(config: Settings) -> int:
    size = config.size("vocab_size", 0)
    try:
        ops.Sample().plan(ops.TensorSpec((1, size)), device=ops.DeviceInfo())
    except ops.Error:
        raise ModelError(f"the model's vocab_size, {size:,}, is too large to sample from") from None
    return size


def _refuse_variants(config: Settings, family: str) -> None:
    config.require(
        {
            "hidden_act": "silu",
            "quantization": None,
            "quantization_config": None,
            "use_sliding_window": None,
            "is_causal": True,
        }
    )
    for name in config.get("architectures", list[object]()):
        if str(name).lower() != f"{family}forcausallm":
            raise ModelError(f"the model is a {name}; only causal language models generate text")
    for kind in config.get("layer_types", list[object]()):
        if kind != "full_attention":
            raise ModelError(
                f"the model's layer_types has {kind}; only full_attention is supported"
            )
