"""A BERT sentence encoder in float64, straight from a checkpoint's own names."""

import numpy as np

from reference.model_ops import attention, bias_gelu


def reference_embedding(config, weights, ids):
    """The mean of the token vectors of one unpadded text."""

    def get(name):
        return weights[name].astype(np.float64)

    def linear(x, name):
        return x @ get(f"{name}.weight").T + get(f"{name}.bias")

    def norm(x, name):
        x = x - x.mean(axis=1, keepdims=True)
        x /= np.sqrt(x.var(axis=1, keepdims=True) + config["layer_norm_eps"])
        return x * get(f"{name}.LayerNorm.weight") + get(f"{name}.LayerNorm.bias")

    x = get("embeddings.word_embeddings.weight")[ids]
    x += get("embeddings.position_embeddings.weight")[: len(ids)]
    x = norm(x + get("embeddings.token_type_embeddings.weight")[0], "embeddings")
    for index in range(config["num_hidden_layers"]):
        layer = f"encoder.layer.{index}"
        qkv = np.hstack(
            [linear(x, f"{layer}.attention.self.{n}") for n in ("query", "key", "value")]
        )
        inputs = {"input": qkv[None], "weights": np.eye(qkv.shape[1])}
        y = attention({"num_heads": config["num_attention_heads"]}, inputs)["output"][0]
        x = norm(x + linear(y, f"{layer}.attention.output.dense"), f"{layer}.attention.output")
        y = bias_gelu({}, {"a": linear(x, f"{layer}.intermediate.dense"), "b": 0})["c"]
        x = norm(x + linear(y, f"{layer}.output.dense"), f"{layer}.output")
    return x.mean(axis=0)
