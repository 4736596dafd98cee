"""Sentence embeddings from a BERT encoder, on the GPU from token ids to unit vectors.

Needs: pip install huggingface_hub numpy safetensors "tokenizers>=1" tqdm
"""

import argparse
import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import tokenizers
from huggingface_hub import snapshot_download
from numpy.typing import NDArray
from tqdm import tqdm

import wgpu_ops as ops

DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
# Fills a large GPU, and keeps BERT-large's widest tensor within WebGPU's default 128 MiB.
TOKENS_PER_BATCH = 8192

Weights = Mapping[str, NDArray[Any]]


class Encoder:
    """BERT, mean pooling and L2 normalization."""

    def __init__(self, config: Mapping[str, Any], weights: Weights, dtype: str = "float32") -> None:
        def upload(arrays: Weights) -> dict[str, ops.Tensor]:
            return {name: ops.tensor(array, dtype) for name, array in arrays.items()}

        self.tables = upload(embedding_weights(weights))
        self.layers = [
            upload(layer_weights(weights, i)) for i in range(config["num_hidden_layers"])
        ]
        self.embed = ops.EmbedLayerNormalization(epsilon=config["layer_norm_eps"])
        self.attend = ops.Attention(num_heads=config["num_attention_heads"])
        self.add_and_norm = ops.SkipLayerNormalization(epsilon=config["layer_norm_eps"])
        self.matmul = ops.MatMul()
        self.gelu = ops.BiasGelu()
        self.mean = ops.MaskedMean()
        self.to_unit = ops.LpNormalization(axis=-1, p=2)

    def __call__(self, ids: ops.Tensor, mask: ops.Tensor) -> ops.Tensor:
        """Unit vectors [batch, hidden] from token ids and their mask, both [batch, sequence]."""
        x = self.embed(ids, **self.tables)
        for w in self.layers:
            y = self.matmul(self.attend(x, w["qkv"], w["qkv_bias"], mask), w["mix"])
            x = self.add_and_norm(y, x, w["mix_gamma"], w["mix_beta"], w["mix_bias"])
            y = self.matmul(self.gelu(self.matmul(x, w["up"]), w["up_bias"]), w["down"])
            x = self.add_and_norm(y, x, w["down_gamma"], w["down_beta"], w["down_bias"])
        return self.to_unit(self.mean(x, mask))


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


class ModelError(Exception):
    """The model cannot be found, or is not one that `Encoder` computes."""


class Embedder:
    """A model's tokenizer and encoder."""

    def __init__(self, model: str = DEFAULT_MODEL, dtype: str = "float32") -> None:
        """`model` is a folder, or a name on the Hugging Face Hub."""
        folder = find_model(model)
        config = read_json(folder / "config.json", {})
        check_supported(folder, config)
        settings = read_json(folder / "sentence_bert_config.json", {})
        positions = config["max_position_embeddings"]
        self.width: int = config["hidden_size"]
        self.lower_case: bool = settings.get("do_lower_case", False)
        tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
        tokenizer.padding = None
        limit = min(settings.get("max_seq_length") or positions, positions)
        tokenizer.truncation = tokenizers.Truncation(max_length=limit)
        self.tokenizer = tokenizer.compile()
        stored = safetensors.numpy.load_file(folder / "model.safetensors")
        weights = {name.removeprefix("bert."): array for name, array in stored.items()}
        try:
            self.encoder = Encoder(config, weights, dtype)
        except KeyError as error:
            raise ModelError(f"the model lacks {error}") from None

    def tokenize(self, texts: Sequence[str]) -> list[list[int]]:
        cased = [text.lower() if self.lower_case else text for text in texts]
        return [list(encoding.ids) for encoding in self.tokenizer.encode_batch(cased)]

    def __call__(self, texts: Sequence[str], progress: bool = False) -> NDArray[np.float32]:
        """One unit vector for each text, in order."""
        tokens = self.tokenize(texts)
        vectors = np.empty((len(texts), self.width), np.float32)
        with tqdm(total=len(texts), unit="text", disable=not progress) as bar:
            for batch in batches([len(ids) for ids in tokens]):
                ids, mask = pad([tokens[index] for index in batch])
                vectors[batch] = np.asarray(self.encoder(ops.tensor(ids), ops.tensor(mask)))
                bar.update(len(batch))
        return vectors


def batches(lengths: Sequence[int]) -> Iterator[list[int]]:
    """Indexes into `lengths`, longest first, so that a batch needs little padding."""
    order = sorted(range(len(lengths)), key=lambda index: -lengths[index])
    start = 0
    while start < len(order):
        size = max(1, TOKENS_PER_BATCH // max(1, lengths[order[start]]))
        yield order[start : start + size]
        start += size


def pad(rows: Sequence[Sequence[int]]) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Token ids as one array, and the mask that tells them from padding."""
    ids = np.zeros((len(rows), max(map(len, rows))), np.int32)
    mask = np.zeros_like(ids)
    for index, row in enumerate(rows):
        ids[index, : len(row)] = row
        mask[index, : len(row)] = 1
    return ids, mask


def find_model(model: str) -> Path:
    required = ["config.json", "tokenizer.json", "model.safetensors"]
    optional = ["modules.json", "sentence_bert_config.json", "1_Pooling/config.json"]
    folder = Path(model)
    if not folder.is_dir():
        try:
            folder = Path(snapshot_download(model, allow_patterns=required + optional))
        except (OSError, ValueError) as error:
            raise ModelError(f"{model} is not a folder and cannot be downloaded: {error}") from None
    if missing := [name for name in required if not (folder / name).is_file()]:
        raise ModelError(f"{model} lacks {', '.join(missing)}")
    return folder


def read_json(path: Path, default: Any) -> Any:
    return json.loads(path.read_bytes()) if path.exists() else default


def check_supported(folder: Path, config: Mapping[str, Any]) -> None:
    """Refuses a model that would load and then give vectors other than its author's."""
    pooling = read_json(folder / "1_Pooling/config.json", {})
    modes = [
        key.removeprefix("pooling_mode_").removesuffix("_tokens")
        for key, chosen in pooling.items()
        if key.startswith("pooling_mode_") and chosen
    ]
    for name, found, supported in [
        ("model_type", config.get("model_type"), "bert"),
        ("hidden_act", config.get("hidden_act"), "gelu"),
        ("position_embedding_type", config.get("position_embedding_type", "absolute"), "absolute"),
        ("is_decoder", config.get("is_decoder", False), False),
        ("pooling", pooling.get("pooling_mode", " and ".join(modes) or "mean"), "mean"),
    ]:
        if found != supported:
            raise ModelError(f"the model's {name} is {found}; only {supported} is supported")
    for module in read_json(folder / "modules.json", []):
        if not module["type"].endswith((".Transformer", ".Pooling", ".Normalize")):
            raise ModelError(f"the model's module {module['type']} is not supported")


def similarity_table(texts: Sequence[str], vectors: NDArray[np.float32]) -> str:
    lines = [" " * 3 + "".join(f"{number:7}" for number in range(1, len(texts) + 1))]
    for number, (text, row) in enumerate(zip(texts, vectors @ vectors.T, strict=True), 1):
        label = " ".join(text.split())
        label = label if len(label) <= 60 else label[:57] + "..."
        lines.append(f"{number:3}" + "".join(f"{cosine:7.3f}" for cosine in row) + f"  {label}")
    return "\n".join(lines)


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Prints how similar texts are, or their vectors.")
    parser.add_argument("texts", nargs="*", metavar="TEXT")
    parser.add_argument("--model", default=DEFAULT_MODEL, metavar="NAME_OR_DIR")
    parser.add_argument("--dtype", default="float32", choices=["float32", "float16"])
    parser.add_argument("--json", action="store_true", help="print only the list of vectors")
    parser.add_argument("--file", type=Path, help="embed each line of a UTF-8 file; implies --json")
    args = parser.parse_args(argv)
    if bool(args.texts) == bool(args.file):
        parser.error("give either texts or --file")

    try:
        texts = args.texts
        if args.file:
            with args.file.open(encoding="utf-8-sig") as lines:
                texts = [line.removesuffix("\n") for line in lines]
        vectors = Embedder(args.model, args.dtype)(texts, progress=bool(args.file))
    except UnicodeDecodeError as error:
        sys.exit(f"error: {args.file} is not UTF-8: {error}")
    except (ModelError, OSError, ops.Error) as error:
        sys.exit(f"error: {error}")
    print(
        json.dumps(vectors.tolist()) if args.json or args.file else similarity_table(texts, vectors)
    )


if __name__ == "__main__":
    main()
