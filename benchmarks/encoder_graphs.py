"""The sentence encoder as ONNX graphs, in each way that ONNX Runtime might run it fastest."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from reference import onnx_graphs
from wgpu_models.encoders.config import BertConfig
from wgpu_models.encoders.weights import embedding_weights, layer_weights
from wgpu_models.folders.checkpoint import Checkpoint

Weights = Mapping[str, NDArray[Any]]

STYLES = {
    "Attention with a mask": "The ops that our model uses. The provider leaves some to the CPU.",
    "Attention with a bias": "The mask becomes an additive bias, and the embedding is spelled out.",
    "MultiHeadAttention": "Likewise, with queries, keys and values from three products.",
    "plain ops": "Likewise, with attention as MatMul and Softmax.",
}


class EncoderGraph:
    """`model` maps `ids` and `mask` to `vectors`."""

    def __init__(
        self,
        style: str,
        config: BertConfig,
        checkpoint: Checkpoint,
        inputs: Mapping[str, NDArray[Any]],
        vectors: NDArray[Any],
    ) -> None:
        self._style = style
        self._dtype = vectors.dtype
        self._heads = config.heads
        self._epsilon = config.epsilon
        self._batch, self._length = inputs["ids"].shape
        self._nodes: list[onnx.NodeProto] = []
        self._constants: dict[str, NDArray[Any]] = {}
        self._names = (f"v{number}" for number in itertools.count())

        kept = self._op("Cast", "mask", to=onnx.helper.np_dtype_to_tensor_dtype(self._dtype))
        penalty = self._penalty(kept)
        x = self._embed(embedding_weights(checkpoint, config))
        for index in range(config.layers):
            w = layer_weights(checkpoint, config, index)
            x = self._add_and_norm(self._attend(x, w, penalty), x, w, "mix")
            y = self._fused("BiasGelu", self._op("MatMul", x, w["up"]), w["up_bias"])
            x = self._add_and_norm(y, x, w, "down")
        # A sum points the same way as the mean.
        total = self._op("MatMul", self._reshape(kept, self._batch, 1, -1), x)
        total = self._reshape(total, self._batch, -1)
        scaled = self._op("Mul", total, np.array(1 / self._length))
        length = self._op("ReduceL2", scaled, np.array([1]))
        self._nodes.append(onnx_graphs.node("ai.onnx.Div", [scaled, length], ["vectors"]))
        self.model = onnx_graphs.model(self._nodes, inputs, {"vectors": vectors}, self._constants)

    def _node(self, op_id: str, inputs: tuple[Any, ...], attributes: dict[str, Any]) -> str:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = next(self._names)
        self._nodes.append(onnx_graphs.node(op_id, names, [output], **attributes))
        return output

    def _constant(self, array: NDArray[Any]) -> str:
        name = next(self._names)
        self._constants[name] = array.astype(self._dtype) if array.dtype.kind == "f" else array
        return name

    def _op(self, name: str, *inputs: Any, **attributes: Any) -> str:
        return self._node(f"ai.onnx.{name}", inputs, attributes)

    def _fused(self, name: str, *inputs: Any, **attributes: Any) -> str:
        return self._node(f"com.microsoft.{name}", inputs, attributes)

    def _reshape(self, x: str, *shape: int) -> str:
        return self._op("Reshape", x, np.array(shape))

    def _penalty(self, kept: str) -> str:
        penalty = self._op("Mul", self._op("Sub", kept, np.array(1.0)), np.array(10000.0))
        penalty = self._reshape(penalty, self._batch, 1, 1, -1)
        if self._style == "plain ops":
            return penalty
        return self._op("Expand", penalty, np.array([self._batch, 1, self._length, self._length]))

    def _embed(self, w: Weights) -> str:
        words, gamma, beta = w["word_embedding"], w["gamma"], w["beta"]
        positions = w["position_embedding"][: self._length] + w["segment_embedding"][0]
        if self._style == "Attention with a mask":
            inputs = "ids", "", words, positions, "", gamma, beta
            embedded = self._fused("EmbedLayerNormalization", *inputs, epsilon=self._epsilon)
            self._nodes[-1].output.append("unused_mask_index")  # Shape inference fails without it.
            return embedded
        total = self._op("Add", self._op("Gather", words, "ids"), positions)
        return self._op("LayerNormalization", total, gamma, beta, epsilon=self._epsilon)

    def _attend(self, x: str, w: Weights, penalty: str) -> str:
        if self._style.startswith("Attention"):
            masking = ["mask"] if self._style.endswith("mask") else ["", "", penalty]
            inputs = x, w["qkv"], w["qkv_bias"], *masking
            return self._fused("Attention", *inputs, num_heads=self._heads)
        parts = [self._op("MatMul", x, matrix) for matrix in np.hsplit(w["qkv"], 3)]
        if self._style == "MultiHeadAttention":
            return self._fused(
                self._style, *parts, w["qkv_bias"], "", penalty, num_heads=self._heads
            )

        def by_head(part: str, bias: NDArray[Any], order: list[int]) -> str:
            split = self._reshape(self._op("Add", part, bias), 0, 0, self._heads, -1)
            return self._op("Transpose", split, perm=order)

        orders = [0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3]
        q, k, v = map(by_head, parts, np.split(w["qkv_bias"], 3), orders)
        scale = np.array((len(w["qkv"]) / self._heads) ** -0.5)
        scores = self._op("MatMul", self._op("Mul", q, scale), k)
        heads = self._op("MatMul", self._op("Softmax", self._op("Add", scores, penalty)), v)
        return self._reshape(self._op("Transpose", heads, perm=orders[0]), 0, 0, -1)

    def _add_and_norm(self, y: str, x: str, w: Weights, name: str) -> str:
        parameters = (w[f"{name}_{part}"] for part in ("gamma", "beta", "bias"))
        y = self._op("MatMul", y, w[name])
        return self._fused("SkipLayerNormalization", y, x, *parameters, epsilon=self._epsilon)
