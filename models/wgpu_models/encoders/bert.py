"""The encoder that BERT, RoBERTa, XLM-R and MPNet share."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

import wgpu_ops as ops

from ..folders.checkpoint import Checkpoint
from ..folders.tables import Table
from .config import BertConfig
from .weights import Array, embedding_weights, layer_weights, relative_bias


@dataclass(frozen=True)
class Tokens:
    """Each is [batch, sequence]."""

    ids: ops.Tensor
    mask: ops.Tensor
    positions: ops.Tensor | None = None
    segments: ops.Tensor | None = None


class Encoder:
    """A checkpoint's weights on the GPU, and the ops that apply them.

    They are called directly: nearly every batch has a shape of its own, for which the layers share
    their plans, and a graph would seldom run twice.
    """

    def __init__(
        self, config: BertConfig, checkpoint: Checkpoint, dtype: str, device: ops.Device
    ) -> None:
        def upload(arrays: Mapping[str, Array]) -> dict[str, ops.Tensor]:
            return {name: ops.tensor(array, dtype, device=device) for name, array in arrays.items()}

        self.config, self.device = config, device
        tables = embedding_weights(checkpoint, config)
        self.words = Table(tables.pop("word_embedding"), dtype, device)
        self.tables = upload(tables)
        self.layers = [upload(layer_weights(checkpoint, config, i)) for i in range(config.layers)]
        self.bias = None
        if config.kind == "mpnet":
            self.bias = ops.tensor(relative_bias(checkpoint, config), dtype, device=device)
        self.embed_and_norm = ops.EmbedLayerNormalization(epsilon=config.epsilon)
        self.attend = ops.Attention(num_heads=config.heads, mask_filter_value=-1e9)
        self.add_and_norm = ops.SkipLayerNormalization(epsilon=config.epsilon)
        self.matmul = ops.MatMul()
        self.activated = ops.FusedGemm(activation=config.activation)

    def __call__(self, tokens: Tokens) -> ops.Tensor:
        """A vector for each token: [batch, sequence, hidden]."""
        x, bias = self.embed(tokens), self.position_bias(tokens)
        for w in self.layers:
            y = self.attend(x, w["qkv"], w["qkv_bias"], tokens.mask, attention_bias=bias)
            y = self.matmul(y, w["mix"])
            x = self.add_and_norm(y, x, w["mix_gamma"], w["mix_beta"], w["mix_bias"])
            y = self.matmul(self.activated(x, w["up"], w["up_bias"]), w["down"])
            x = self.add_and_norm(y, x, w["down_gamma"], w["down_beta"], w["down_bias"])
        return x

    def upload(
        self, ids: NDArray[np.int32], mask: NDArray[np.bool_], segments: NDArray[np.int32] | None
    ) -> Tokens:
        positions = None
        if (padding_id := self.config.padding_id) is not None:
            counts = mask & (ids != padding_id)
            positions = counts.cumsum(axis=1, dtype=np.int32) * counts + padding_id
        if "segment_embedding" not in self.tables:
            segments = None

        def tensor(array: NDArray[np.int32] | None) -> ops.Tensor | None:
            return None if array is None else ops.tensor(array, device=self.device)

        return Tokens(
            ops.tensor(ids, device=self.device),
            ops.tensor(mask.astype(np.int32), device=self.device),
            tensor(positions),
            tensor(segments),
        )

    def embed(self, tokens: Tokens) -> ops.Tensor:
        ids, (words, *other_pieces) = tokens.ids, self.words.pieces
        if other_pieces:
            # The batch's own rows make a table that fits in one binding.
            words = self.words.look_up(None, ids).reshape((-1, self.config.hidden))
            in_order = np.arange(len(words), dtype=np.int32).reshape(ids.shape)
            ids = ops.tensor(in_order, device=self.device)
        return self.embed_and_norm(
            ids,
            segment_ids=tokens.segments,
            position_ids=tokens.positions,
            word_embedding=words,
            **self.tables,
        )

    def position_bias(self, tokens: Tokens) -> ops.Tensor | None:
        length = tokens.ids.shape[1]
        return None if self.bias is None else self.bias[:, :, :length, :length]
