"""Embedder's vectors, its command line and its errors, with no PyTorch."""

import inspect
import io
import json
import re
import shutil
import subprocess
import sys
import textwrap
from fnmatch import fnmatch

import numpy as np
import onnxruntime
import pytest
import safetensors.numpy

import wgpu_ops as ops
from reference.bert_weights import random_checkpoint, write_random_model
from support.embedding_models import (
    LETTERS,
    MINILM,
    TEXTS,
    TINY,
    TINY_TEXTS,
    download,
    module_list,
    tiny_vectors,
    write_files,
    write_tiny_model,
)
from support.tiny_ops import ROOT
from wgpu_models import Embedder, ModelError, TextError
from wgpu_models.cli import main
from wgpu_models.encoders import batching
from wgpu_models.encoders.bert import Encoder
from wgpu_models.encoders.pooling import MODES
from wgpu_models.folders.folder import ModelFolder
from wgpu_models.folders.tokenizing import build_tokenizer

POOLED = {"modules.json": module_list(Transformer="", Pooling="pool"), "pool/config.json": {}}
DENSE = POOLED | {
    "modules.json": module_list(Transformer="", Pooling="pool", Dense="d"),
    "d/config.json": {},
}
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n"


@pytest.fixture
def tiny_model(tmp_path):
    return write_tiny_model(tmp_path)


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    """Several windows and batches, and little padding, which a CPU adapter pays for."""
    monkeypatch.setattr(batching, "FIRST_WINDOW", 2)
    monkeypatch.setattr(batching, "TEXTS_PER_WINDOW", 4)
    monkeypatch.setattr(batching, "TOKENS_PER_BATCH", 80)


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def assert_matches(vectors, expected, dtype="float32"):
    assert vectors.shape == expected.shape
    if dtype == "float32":
        np.testing.assert_allclose(vectors, expected, rtol=0, atol=1e-4)
    else:
        np.testing.assert_allclose(*np.linalg.norm([vectors, expected], axis=2), rtol=1e-3)
        assert (unit(vectors) * unit(expected)).sum(axis=1).min() >= 0.9999


@pytest.fixture
def error_of(capsys):
    def error_of(model, *arguments):
        assert main(["embed", str(model), *map(str, arguments)]) == 1
        (line,) = capsys.readouterr().err.splitlines()
        return line

    return error_of


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_tiny_model(tiny_model, dtype):
    assert_matches(Embedder(tiny_model, dtype)(TINY_TEXTS), tiny_vectors(TINY_TEXTS), dtype)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_default_model_matches_onnxruntime(dtype):
    own = download(MINILM, "model.safetensors")
    folder = download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    session = onnxruntime.InferenceSession(folder / "onnx/model.onnx")
    tokenizer = build_tokenizer(ModelFolder(own).settings("tokenizer.json"))
    # Put together here from its five words and full stop, so that truncation is under test.
    *rows, (start, *sentence, end) = [tokenizer.encode(t).ids for t in [*TEXTS[:3], TEXTS[3][:28]]]
    expected = []
    for row in [*rows, [start, *(sentence * 120)[:254], end]]:
        ids = np.array([row], "int64")
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
        expected.append(unit(session.run(None, feed)[0][0].mean(axis=0)))
    assert_matches(Embedder(MINILM, dtype)(TEXTS), np.array(expected), dtype)


def test_every_pooling_in_float16(tiny_model):
    write_files(tiny_model, POOLED | {"pool/config.json": {"pooling_mode": list(MODES)}})
    vectors = Embedder(tiny_model, "float16")(TINY_TEXTS)
    assert_matches(vectors, Embedder(tiny_model)(TINY_TEXTS), "float16")


def test_a_table_in_pieces(tiny_model, monkeypatch):
    monkeypatch.setattr(
        "wgpu_models.folders.tables.row_spans", lambda *_: [slice(0, 9), slice(9, 29)]
    )
    assert_matches(Embedder(tiny_model)(TINY_TEXTS), tiny_vectors(TINY_TEXTS))


def test_results_that_are_read_on_the_way_keep_their_order(tiny_model, monkeypatch):
    monkeypatch.setattr("wgpu_models.encoders.pipeline._SECONDS_BETWEEN_READS", -1)
    assert_matches(Embedder(tiny_model)(TINY_TEXTS), tiny_vectors(TINY_TEXTS))


def test_windows_start_small_with_the_longest_texts():
    found = [list(each) for each in batching.windows(["x" * size for size in range(11)])]
    assert found == [[10, 9], [8, 7, 6, 5], [4, 3, 2, 1], [0]]


def test_batches_hold_each_text_once_within_their_budgets(monkeypatch):
    monkeypatch.setattr(batching, "MOST_PADDING", 10)
    lengths = np.random.default_rng(0).geometric(0.08, 300) - 1
    batches = list(batching.batches(lengths, 50))
    assert sorted(np.concatenate(batches)) == list(range(300))
    for each in (lengths[rows] for rows in batches):
        assert len(each) == 1 or len(each) * each.max() <= 50
        assert (each.max() - each).sum() <= 10


def test_the_readme_shows_the_encoder_as_it_is():
    (shown,) = re.findall(
        r"def __call__.*?return x\n", (ROOT / "README.md").read_text("utf-8"), re.DOTALL
    )
    assert shown == textwrap.dedent(inspect.getsource(Encoder.__call__))


def test_wrong_arguments_are_named(tiny_model):
    with pytest.raises(ops.ArgumentError, match="dtype must be"):
        Embedder(tiny_model, "bfloat16")
    with pytest.raises(ModelError, match="is a file"):
        Embedder(tiny_model / "model.safetensors")
    for texts in (None, b"a"):
        with pytest.raises(TextError, match="texts must be a string or strings"):
            Embedder(tiny_model)(texts)


def test_a_token_that_the_table_lacks_is_an_error(tmp_path):
    embed = Embedder(write_random_model(tmp_path, TINY | {"vocab_size": 20}, LETTERS))
    with pytest.raises(ModelError, match="token 28, but the model has 20"):
        embed("a z")


def test_the_command_takes_texts_after_options_and_writes_arrays(tiny_model):
    assert main(["embed", str(tiny_model), "-o", str(tiny_model / "v.npy"), "c a t", "x"]) == 0
    assert_matches(np.load(tiny_model / "v.npy"), tiny_vectors(["c a t", "x"]))


def test_what_the_terminal_cannot_show_is_replaced(tiny_model, monkeypatch):
    monkeypatch.setattr("sys.stdout", io.TextIOWrapper(shown := io.BytesIO(), "ascii"))
    assert main(["embed", str(tiny_model), "c é"]) == 0
    assert shown.getvalue().split()[-2:] == [b"c", b"?"]


def test_one_string_gives_one_vector_and_any_iterable_gives_rows(tiny_model):
    embed = Embedder(tiny_model)
    assert_matches(embed("c a t"), tiny_vectors(["c a t"])[0])
    for texts in (iter(TINY_TEXTS), np.array(TINY_TEXTS)):
        assert_matches(embed(texts), tiny_vectors(TINY_TEXTS))


@pytest.mark.parametrize("item", [None, b"a", ("a", "b"), "a\udce9"])
def test_what_is_not_text_is_refused(tiny_model, item):
    with pytest.raises(TextError, match=r"text 2 (must be a string|.* lone surrogate)"):
        Embedder(tiny_model)(["a", item])


def test_an_argument_that_is_not_utf8_is_a_one_line_error(error_of, tiny_model):
    assert "character 2 is a lone surrogate" in error_of(tiny_model, "a\udce9")


def test_the_script_prints_cosines(tiny_model):
    script = ROOT / "examples" / "sentence_embeddings.py"
    command = [sys.executable, script, "c a t", "d o g", "--model", tiny_model]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    cat, dog = unit(tiny_vectors(["c a t", "d o g"]))
    assert lines[1:] == [f"  1  1.000{cat @ dog:7.3f}  c a t", f"  2{cat @ dog:7.3f}  1.000  d o g"]


@pytest.mark.parametrize("texts", [TINY_TEXTS, [""], []])
def test_a_file_gives_one_vector_for_each_line(tiny_model, capsys, texts):
    path = tiny_model / "lines.txt"
    path.write_bytes("".join(f"{text}\r\n" for text in texts).encode("utf-8-sig"))
    main(["embed", str(tiny_model), "--file", str(path)])
    printed = capsys.readouterr()
    assert_matches(np.array(json.loads(printed.out)), tiny_vectors(texts))
    assert not texts or f"{len(texts)}/{len(texts)}" in printed.err


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("é".encode("latin-1"), "is not UTF-8"),
        ("a\nb\n".encode("utf-16"), "is not UTF-8"),
        ("a\r\nb\r\n".encode("utf-16-le"), "holds NUL bytes, as UTF-16"),
        ("a\r\nb\r\n".encode("utf-32-be"), "holds NUL bytes"),
    ],
)
def test_a_file_in_another_encoding_is_refused(error_of, tiny_model, content, message):
    write_files(tiny_model, {"lines.txt": content})
    assert f"lines.txt {message}" in error_of(tiny_model, "--file", tiny_model / "lines.txt")


def test_a_missing_file_is_named(error_of, tiny_model):
    assert "absent.txt" in error_of(tiny_model, "--file", tiny_model / "absent.txt")


def test_a_config_may_leave_out_its_defaults(tiny_model):
    write_files(tiny_model, {"config.json": {"layer_norm_eps": None, "hidden_act": None}})
    assert_matches(Embedder(tiny_model)(TINY_TEXTS), tiny_vectors(TINY_TEXTS))


def test_a_float16_overflow_is_an_error(error_of, tiny_model):
    weights = random_checkpoint(TINY)
    weights["encoder.layer.1.output.LayerNorm.weight"][:] = 6e4
    safetensors.numpy.save_file(weights, tiny_model / "model.safetensors")
    assert "not finite in float16" in error_of(tiny_model, "--dtype", "float16", "a")


GENERAL, TRANSFORMER = "config_sentence_transformers.json", "sentence_bert_config.json"
REFUSED_SETTINGS = [
    ({"config.json": {"model_type": "t5"}}, "model_type is t5"),
    ({"config.json": {"hidden_act": "silu"}}, "hidden_act is silu"),
    ({"config.json": {"num_attention_heads": 5}}, "must divide hidden_size"),
    ({"config.json": {"model_type": "roberta", "pad_token_id": 39}}, "no positions"),
    ({"config.json": {"position_embedding_type": "relative_key"}}, "is relative_key"),
    ({"config.json": {"is_decoder": True}}, "is_decoder is True"),
    ({"config.json": {"quantization_config": {"bits": 8}}}, "quantization_config"),
    ({"config.json": {"architectures": ["BertForSequenceClassification"]}}, "a classifier or"),
    ({"config.json": {"architectures": ["BertForTokenClassification"]}}, "a token classifier"),
    ({"config.json": {"num_hidden_layers": "2"}}, "num_hidden_layers in config.json must be"),
    ({"config.json": b"{"}, "is not JSON"),
    ({"config.json": []}, "config.json must hold a JSON object"),
    ({"config.json": None}, "lacks config.json"),
    ({"adapter_config.json": {}}, "has an adapter"),
    ({GENERAL: {"model_type": "CrossEncoder"}}, "is a reranker"),
    ({GENERAL: {"model_type": "SparseEncoder"}}, "is a sparse encoder"),
    ({GENERAL: {"default_prompt_name": "query"}}, "is query, which is no prompt"),
    ({GENERAL: {"truncate_dim": 0}}, "truncate_dim"),
    ({TRANSFORMER: {"do_lower_case": "false"}}, "do_lower_case"),
    ({TRANSFORMER: {"processing_kwargs": {"text": {"max_length": 4}}}}, "processing_kwargs"),
    ({"modules.json": POOLED["modules.json"]}, "lacks pool"),
    (POOLED | {"pool/config.json": {"pooling_mode": "median"}}, "pooling is 'median'"),
    (POOLED | {"pool/config.json": {"pooling_mode": ""}}, "pooling is ''"),
    (POOLED | {"modules.json": module_list(Transformer="", Pooling="pool", LSTM="d")}, "LSTM"),
    (DENSE, "lacks d/model.safetensors"),
    (DENSE | {"d/config.json": {"use_residual": True}}, "use_residual"),
    (DENSE | {"d/config.json": {"in_features": 5}}, "in_features is 5"),
    (DENSE | {"d/config.json": {"activation_function": "own.Act"}}, "is own.Act"),
    (POOLED | {"modules.json": module_list(Transformer="")}, "then Pooling"),
    ({"modules.json": [{"type": "own.Transformer"}, *module_list(Pooling="")]}, "own.Transformer"),
]
REFUSED_DATA = [
    ({"config.json": {"num_hidden_layers": 3}}, "lacks the weight encoder.layer.2"),
    ({"config.json": {"hidden_size": 12}}, "its config implies [29, 12]"),
    ({TRANSFORMER: {"max_seq_length": 1}}, "cannot hold the special tokens"),
    ({"tokenizer.json": None}, "lacks tokenizer.json"),
    ({"tokenizer.json": {"model": {}}}, "is not valid"),
    ({"tokenizer.json": LFS_POINTER}, "git-lfs pointer"),
    ({"model.safetensors": None}, "lacks model.safetensors"),
    ({"model.safetensors": LFS_POINTER}, "git-lfs pointer"),
    ({"model.safetensors": b"cut short"}, "is damaged"),
]


@pytest.mark.parametrize(("files", "message"), REFUSED_SETTINGS + REFUSED_DATA)
def test_a_model_is_refused_in_one_line(error_of, tiny_model, files, message):
    write_files(tiny_model, files)
    assert message in error_of(tiny_model, "a")


@pytest.fixture
def snapshot(tiny_model, tmp_path_factory, monkeypatch):
    """Where a stand-in for the Hub puts the files of the tiny model that are asked for."""
    target = tmp_path_factory.mktemp("commit")

    def snapshot_download(name, allow_patterns, revision=None, **_):
        assert revision == (None if "modules.json" in allow_patterns else target.name)
        for path in tiny_model.rglob("*.*"):
            file = path.relative_to(tiny_model)
            if any(fnmatch(file, pattern) for pattern in allow_patterns):
                (target / file).parent.mkdir(exist_ok=True)
                shutil.copyfile(path, target / file)
        return target

    monkeypatch.setattr("huggingface_hub.snapshot_download", snapshot_download)
    return target


def test_a_download_brings_the_folders_of_modules(tiny_model, snapshot):
    write_files(tiny_model, POOLED)
    assert_matches(Embedder("someone/tiny")(TINY_TEXTS), tiny_vectors(TINY_TEXTS))


@pytest.mark.parametrize(("files", "message"), REFUSED_SETTINGS)
def test_a_model_is_refused_before_its_weights_are_downloaded(tiny_model, snapshot, files, message):
    write_files(tiny_model, files)
    with pytest.raises(ModelError, match=message):
        Embedder("someone/tiny")
    assert not (snapshot / "model.safetensors").exists()


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"tokenizer_config.json": {"split_special_tokens": True}}, "split_special_tokens"),
        ({"tokenizer.json": {"post_processor": None}}, "lacks the post_processor"),
        ({"tokenizer_config.json": {"extra_special_tokens": ["a"]}}, "lacks 'a'"),
        ({"tokenizer_config.json": {"added_tokens_decoder": {"3": {"content": "a"}}}}, "lacks 'a'"),
    ],
)
def test_tokens_that_transformers_would_change_are_refused(tiny_model, files, message):
    write_files(tiny_model, files)
    with pytest.raises(ModelError, match=message):
        Embedder(tiny_model)
