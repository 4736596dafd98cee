"""A model's weights on the GPU, and the calls that lead from token ids to logits."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

import wgpu_ops as ops

from ..folders.checkpoint import Checkpoint
from ..progress import stages
from .architecture import Architecture
from .cache import Cache
from .matrices import Floats, Matrix, Storage


class Place(NamedTuple):
    """Where some tokens stand in the text."""

    last: ops.Value
    """The position of the last one."""
    bound: int
    """Above any value of `last`."""
    length: ops.Value | None = None
    """How many there are, if padding follows them."""


class _Layer:
    def __init__(
        self, shape: Architecture, storage: Storage, checkpoint: Checkpoint, index: int
    ) -> None:
        prefix = f"layers.{index}"

        def norm(name: str, width: int) -> ops.Tensor:
            return storage.vector(checkpoint.read(f"{prefix}.{name}.weight", width))

        def matrix(rows: Mapping[str, int], width: int, bias: bool, gated: bool = False) -> Matrix:
            names = [(f"{prefix}.{name}_proj", count) for name, count in rows.items()]
            parts = [checkpoint.mapped(f"{name}.weight", count, width) for name, count in names]
            biases = [checkpoint.read(f"{name}.bias", count) for name, count in names if bias]
            return Matrix(storage, parts, biases, gated)

        width, inner = shape.width, shape.inner_width
        q, k, v = shape.qkv_widths
        self.attention_norm = norm("input_layernorm", width)
        self.qkv = matrix(
            {"self_attn.q": q, "self_attn.k": k, "self_attn.v": v}, width, shape.qkv_bias
        )
        self.q_norm = norm("self_attn.q_norm", shape.head_size) if shape.qk_norm else None
        self.k_norm = norm("self_attn.k_norm", shape.head_size) if shape.qk_norm else None
        self.output = matrix({"self_attn.o": width}, q, shape.output_bias)
        self.mlp_norm = norm("post_attention_layernorm", width)
        self.up = matrix({"mlp.gate": inner, "mlp.up": inner}, width, shape.mlp_bias, gated=True)
        self.down = matrix({"mlp.down": width}, inner, shape.mlp_bias)


def _tables(shape: Architecture, checkpoint: Checkpoint) -> list[Floats]:
    """The embedding, and the head if it is another.

    As in transformers, a tied pair may be stored under either name, and is not tied if it differs.
    """
    names = ["embed_tokens.weight", "lm_head.weight"]
    if shape.tied_head:
        names = [name for name in names if name in checkpoint] or names
    tables = [checkpoint.mapped(name, shape.vocabulary, shape.width) for name in names]
    if shape.tied_head and len(tables) == 2:
        # By their bits, since numpy is slow to compare small floats.
        embedding, head = (table.view(np.uint16) for table in tables)
        if np.array_equal(embedding, head):
            return tables[:1]
    return tables


class Network:
    def __init__(self, shape: Architecture, storage: Storage, checkpoint: Checkpoint) -> None:
        self.shape, self.storage = shape, storage
        self._layers: list[_Layer] = []
        with stages(1 + shape.layers) as begin:
            begin("loading")
            tables = [Matrix(storage, [rows]) for rows in _tables(shape, checkpoint)]
            self._embedding, self._head = tables[0], tables[-1]
            self._norm = storage.vector(checkpoint.read("norm.weight", shape.width))
            for index in range(shape.layers):
                begin("loading")
                self._layers.append(_Layer(shape, storage, checkpoint, index))

    def logits(self, graph: ops.Graph, ids: ops.Value, cache: Cache, place: Place) -> ops.Value:
        """Of the token after each of `ids`, whose keys and values go into the cache."""
        shape, epsilon = self.shape, self.shape.epsilon
        attention = ops.GroupQueryAttention(
            num_heads=shape.heads,
            kv_num_heads=shape.kv_heads,
            do_rotary=1,
            local_window_size=shape.window or -1,
            qk_norm_epsilon=epsilon,
        )
        x = self._embedding.look_up(graph, ids)
        for layer, (keys, values) in zip(self._layers, cache.layers, strict=True):
            qkv = layer.qkv.project(graph, x, norm_scale=layer.attention_norm, epsilon=epsilon)
            attended, _, _ = graph.call(
                attention,
                qkv,
                past_key=keys,
                past_value=values,
                seqlens_k=place.last,
                total_sequence_length=place.bound,
                cos_cache=cache.cos,
                sin_cache=cache.sin,
                q_norm_weight=layer.q_norm,
                k_norm_weight=layer.k_norm,
                query_seqlens=place.length,
                out={"present_key": keys, "present_value": values},
            )
            x = layer.output.project(graph, attended, residual=x)
            inner = layer.up.project(graph, x, norm_scale=layer.mlp_norm, epsilon=epsilon)
            x = layer.down.project(graph, inner, residual=x)
        return self._head.project(graph, x, norm_scale=self._norm, epsilon=epsilon)
