"""Writes a model of random weights in each contestant's format."""

import json
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import save_file
from tokenizers import Tokenizer, models

from . import onnx_decoder
from .shapes import BLOCK, EPSILON, POSITIONS, ROPE_BASE, Shape, floats, levels, scales

GGUF = "model.gguf"
_DONE = "complete"
_GGUF_NAMES = {"o": "attn_output", "gate": "ffn_gate", "up": "ffn_up", "down": "ffn_down"}


def prepare(shapes: list[Shape], root: Path) -> None:
    """Gives each shape a folder, unless an earlier run has completed it."""
    missing = {s: root / s.name for s in shapes if not (root / s.name / _DONE).exists()}
    with ProcessPoolExecutor() as pool:
        jobs = {}
        for shape, folder in missing.items():
            folder.mkdir(parents=True, exist_ok=True)
            writers = (write_gguf, onnx_decoder.write, _write_settings)
            jobs[folder] = [pool.submit(write, shape, folder) for write in writers]
            jobs[folder] += [pool.submit(_write_shard, folder / n, t) for n, t in _shards(shape)]
        for folder, writing in jobs.items():
            for job in writing:
                job.result()
            (folder / _DONE).touch()


def _shards(shape: Shape) -> list[tuple[str, dict[str, tuple[int, ...]]]]:
    """Each safetensors file's name, and the shapes of its tensors."""
    table, norm = (shape.vocabulary, shape.width), (shape.width,)
    shards: list[dict[str, tuple[int, ...]]] = [{"model.embed_tokens": table, "model.norm": norm}]
    if not shape.tied_head:
        shards.append({"lm_head": table})
    layer: dict[str, tuple[int, ...]] = {"input_layernorm": norm, "post_attention_layernorm": norm}
    for name, size in shape.matrices.items():
        layer[f"{'self_attn' if name in ('q', 'k', 'v', 'o') else 'mlp'}.{name}_proj"] = size
    for index in range(shape.layers):
        shards.append({f"model.layers.{index}.{name}": size for name, size in layer.items()})
    return [
        (f"model-{index}.safetensors", {f"{name}.weight": size for name, size in shard.items()})
        for index, shard in enumerate(shards)
    ]


def _write_shard(path: Path, tensors: dict[str, tuple[int, ...]]) -> None:
    arrays = {n: floats(*s) if len(s) == 2 else np.ones(s, np.float16) for n, s in tensors.items()}
    save_file(arrays, path)


def _write_settings(shape: Shape, folder: Path) -> None:
    config = {
        "model_type": "llama",
        "num_hidden_layers": shape.layers,
        "hidden_size": shape.width,
        "intermediate_size": shape.inner_width,
        "num_attention_heads": shape.heads,
        "num_key_value_heads": shape.kv_heads,
        "vocab_size": shape.vocabulary,
        "tie_word_embeddings": shape.tied_head,
        "max_position_embeddings": POSITIONS,
        "rms_norm_eps": EPSILON,
        "rope_theta": ROPE_BASE,
    }
    index = {"weight_map": {name: file for file, tensors in _shards(shape) for name in tensors}}
    (folder / "config.json").write_text(json.dumps(config), encoding="utf-8")
    (folder / "model.safetensors.index.json").write_text(json.dumps(index), encoding="utf-8")
    Tokenizer(models.WordLevel({"?": 0}, unk_token="?")).save(str(folder / "tokenizer.json"))


def write_gguf(shape: Shape, folder: Path) -> None:
    """Every matrix is Q4_0, whose block is a float16 scale and then the levels."""
    import gguf

    writer = gguf.GGUFWriter(folder / GGUF, "llama")
    writer.add_block_count(shape.layers)
    writer.add_embedding_length(shape.width)
    writer.add_feed_forward_length(shape.inner_width)
    writer.add_head_count(shape.heads)
    writer.add_head_count_kv(shape.kv_heads)
    writer.add_vocab_size(shape.vocabulary)
    writer.add_context_length(POSITIONS)
    writer.add_layer_norm_rms_eps(EPSILON)
    writer.add_rope_freq_base(ROPE_BASE)
    writer.add_tokenizer_model("none")
    tables = ["token_embd"] if shape.tied_head else ["token_embd", "output"]
    matrices, norms = dict.fromkeys(tables, (shape.vocabulary, shape.width)), ["output_norm"]
    for layer in range(shape.layers):
        norms += [f"blk.{layer}.attn_norm", f"blk.{layer}.ffn_norm"]
        for name, size in shape.matrices.items():
            matrices[f"blk.{layer}.{_GGUF_NAMES.get(name, f'attn_{name}')}"] = size
    blocks = {size: _q4_0(*size) for size in set(matrices.values())}
    for name, size in matrices.items():
        writer.add_tensor(f"{name}.weight", blocks[size], raw_dtype=gguf.GGMLQuantizationType.Q4_0)
    for name in norms:
        writer.add_tensor(f"{name}.weight", np.ones(shape.width, np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _q4_0(rows: int, columns: int) -> NDArray[np.uint8]:
    blocks = (rows, columns // BLOCK)
    parts = [scales(*blocks, 1).view(np.uint8), levels(*blocks, BLOCK // 2)]
    return np.concatenate(parts, axis=-1).reshape(rows, -1)
