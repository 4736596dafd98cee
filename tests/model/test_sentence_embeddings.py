import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import safetensors.numpy
import tokenizers
from benchmarks.bert_weights import random_checkpoint
from examples import sentence_embeddings as example
from huggingface_hub import snapshot_download

from support.bert import reference_embedding

TINY = {
    "model_type": "bert",
    "hidden_act": "gelu",
    "hidden_size": 24,
    "intermediate_size": 40,
    "num_attention_heads": 3,
    "num_hidden_layers": 2,
    "max_position_embeddings": 40,
    "vocab_size": 29,
    "layer_norm_eps": 1e-12,
}
LETTERS = "abcdefghijklmnopqrstuvwxyz"
TINY_TEXTS = ["c a t", "", "d o g s é", " ".join(LETTERS * 2), "x"]
TEXTS = [
    "The cat sits on the mat.",
    "",
    "A kitten rests on a rug, while the café outside fills with people.",
    "Markets fell sharply today. " * 120,
]


@pytest.fixture
def tiny_model(tmp_path):
    """A folder with a random model whose words are letters."""
    vocabulary = {word: index for index, word in enumerate(["[UNK]", "[CLS]", "[SEP]", *LETTERS])}
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
        "model": {
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": vocabulary,
        },
    }
    (tmp_path / "tokenizer.json").write_text(json.dumps(tokenizer))
    (tmp_path / "config.json").write_text(json.dumps(TINY))
    safetensors.numpy.save_file(random_checkpoint(TINY), tmp_path / "model.safetensors")
    return tmp_path


def tiny_vectors(texts):
    rows = (
        [1, *[LETTERS.find(w) + 3 if w in LETTERS else 0 for w in t.split()][:38], 2] for t in texts
    )
    return np.array([reference_embedding(TINY, random_checkpoint(TINY), ids) for ids in rows])


def download(name, *files):
    try:
        return Path(snapshot_download(name, allow_patterns=["*.json", *files]))
    except OSError as error:
        pytest.skip(f"{name} cannot be downloaded: {error}")


def token_ids(folder, limit):
    """Truncated here, by hand, so that the example's truncation is under test."""
    tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
    rows = [list(tokenizer.encode(text, padding=None, truncation=None).ids) for text in TEXTS]
    assert len(rows[-1]) > limit
    return [[*row[:-1][: limit - 1], row[-1]] for row in rows]


def assert_matches(vectors, expected, dtype):
    if dtype == "float32":
        np.testing.assert_allclose(vectors, expected, rtol=0, atol=1e-4)
    else:
        lengths = np.linalg.norm(vectors, axis=1)
        np.testing.assert_allclose(lengths, 1, atol=1e-3)
        assert ((vectors * expected).sum(axis=1) / lengths).min() >= 0.9999


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    """Several batches, and no short text padded to the longest, which a CPU adapter pays for."""
    monkeypatch.setattr(example, "TOKENS_PER_BATCH", 80)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_tiny_model(tiny_model, dtype):
    assert_matches(
        example.Embedder(str(tiny_model), dtype)(TINY_TEXTS), tiny_vectors(TINY_TEXTS), dtype
    )


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_default_model_matches_onnxruntime(dtype):
    download(example.DEFAULT_MODEL, "model.safetensors")
    folder = download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    session = onnxruntime.InferenceSession(folder / "onnx/model.onnx")
    expected = []
    for row in token_ids(folder, 256):
        ids = np.array([row], "int64")
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
        mean = session.run(None, feed)[0][0].mean(axis=0)
        expected.append(mean / np.linalg.norm(mean))
    assert_matches(example.Embedder(dtype=dtype)(TEXTS), np.array(expected), dtype)


def test_a_second_model(capsys):
    folder = download("intfloat/e5-small-v2", "model.safetensors")
    config = json.loads((folder / "config.json").read_text())
    weights = safetensors.numpy.load_file(folder / "model.safetensors")
    expected = [reference_embedding(config, weights, ids) for ids in token_ids(folder, 512)[:3]]
    example.main(["--model", "intfloat/e5-small-v2", "--json", *TEXTS[:3]])
    assert_matches(np.array(json.loads(capsys.readouterr().out)), np.array(expected), "float32")


def test_the_script_prints_a_similarity_table(tiny_model):
    command = [sys.executable, example.__file__, "--model", tiny_model, "c a t", "d o g"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    cat, dog = tiny_vectors(["c a t", "d o g"])
    assert lines[1:] == [f"  1  1.000{cat @ dog:7.3f}  c a t", f"  2{cat @ dog:7.3f}  1.000  d o g"]


@pytest.mark.parametrize("texts", [TINY_TEXTS, []])
def test_a_file_gives_one_vector_for_each_line(tiny_model, capsys, texts):
    path = tiny_model / "lines.txt"
    path.write_bytes("".join(f"{text}\r\n" for text in texts).encode("utf-8-sig"))
    example.main(["--model", str(tiny_model), "--file", str(path)])
    printed = capsys.readouterr()
    assert_matches(np.array(json.loads(printed.out)), tiny_vectors(texts), "float32")
    assert not texts or "5/5" in printed.err


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("config.json", TINY | {"model_type": "roberta"}, "model_type is roberta"),
        ("config.json", TINY | {"hidden_act": "relu"}, "hidden_act is relu"),
        ("config.json", TINY | {"num_hidden_layers": 3}, "lacks 'encoder.layer.2"),
        ("1_Pooling/config.json", {"pooling_mode_cls_token": True}, "pooling is cls"),
        ("1_Pooling/config.json", {"pooling_mode": "max"}, "pooling is max"),
        ("modules.json", [{"type": "sentence_transformers.models.Dense"}], "Dense"),
    ],
)
def test_another_kind_of_model_is_refused(tiny_model, file, content, message):
    (tiny_model / file).parent.mkdir(exist_ok=True)
    (tiny_model / file).write_text(json.dumps(content))
    with pytest.raises(SystemExit, match=message):
        example.main(["--model", str(tiny_model), "a"])


def test_missing_and_unreadable_files_are_named(tiny_model):
    (tiny_model / "latin.txt").write_bytes("é".encode("latin-1"))
    (tiny_model / "tokenizer.json").unlink()
    for arguments, message in [
        (["a"], "lacks tokenizer.json"),
        (["--file", str(tiny_model / "absent.txt")], "absent.txt"),
        (["--file", str(tiny_model / "latin.txt")], "latin.txt is not UTF-8"),
    ]:
        with pytest.raises(SystemExit, match=message):
            example.main(["--model", str(tiny_model), *arguments])
