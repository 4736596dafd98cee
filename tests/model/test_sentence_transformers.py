"""Embedder and Reranker give the results of sentence-transformers, for models that it saved."""

import json
import shutil

import numpy as np
import pytest
import safetensors.numpy

from support.embedding_models import (
    LETTERS,
    MINILM,
    TEXTS,
    TINY,
    download,
    module_list,
    write_files,
)
from wgpu_models import Embedder, ModelError, Reranker, TextError
from wgpu_models.cli import main

library = pytest.importorskip("sentence_transformers")
torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
modules = pytest.importorskip("sentence_transformers.sentence_transformer.modules")

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *LETTERS, "A", "é", "##a"]
SAMPLES = ["c a t", "", " d o g A é aa? ", " ".join(LETTERS * 2), "x [SEP] y"]
FAMILIES = ["Bert", "Roberta", "XLMRoberta", "MPNet"]
MODES = ["mean", "cls", "max", "lasttoken", "mean_sqrt_len_tokens", "weightedmean"]
PROMPT = {"prompts": {"query": "q u e "}, "default_prompt_name": "query"}


def tiny_tokenizer(family, **settings):
    special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    if family == "XLMRoberta":
        pieces = [*special, "▁", *LETTERS, "▁a", "▁t"]
        return transformers.XLMRobertaTokenizer([(piece, -1.0) for piece in pieces], **settings)
    words = {"Bert": WORDS, "MPNet": special + WORDS, "Roberta": [*special, "Ġ", *LETTERS]}[family]
    vocabulary = {word: index for index, word in enumerate(words)}
    return getattr(transformers, f"{family}Tokenizer")(vocabulary, **settings)


def save_bert(folder, head="Model", family="Bert", config=None, **tokenizer_settings):
    torch.manual_seed(0)
    tokenizer = tiny_tokenizer(family, **tokenizer_settings)
    tokenizer.save_pretrained(folder)
    sizes = TINY | {"vocab_size": len(tokenizer), "initializer_range": 0.2} | (config or {})
    del sizes["model_type"]
    model = getattr(transformers, family + head)(getattr(transformers, f"{family}Config")(**sizes))
    for parameter in model.parameters():  # Biases start at 0 and norms at 1, which hides mix-ups.
        parameter.data += 0.1 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    return folder


def save_reranker(folder, family="Bert", labels=1):
    config = {"num_labels": labels}
    return save_bert(folder, "ForSequenceClassification", family, config, model_max_length=32)


@pytest.fixture
def save(tmp_path):
    """Saves a random model with the library, and gives its folder."""

    def save(
        pooling=None, normalize=True, limit=None, shard=None, dtype=None, dense=(), **settings
    ):
        bert = modules.Transformer(str(save_bert(tmp_path / "bert")), max_seq_length=limit)
        stages = [bert, modules.Pooling(TINY["hidden_size"], **pooling or {})]
        stages += [modules.Dense(*arguments) for arguments in dense]
        stages += [modules.Normalize()] * normalize
        model = library.SentenceTransformer(modules=stages, device="cpu", **settings)
        model.to(dtype).save(str(tmp_path / "saved"), create_model_card=False)
        if shard:
            (tmp_path / "saved" / "model.safetensors").unlink()
            bert.model.save_pretrained(tmp_path / "saved", max_shard_size=shard)
        return tmp_path / "saved"

    return save


def assert_same_vectors(model, texts=SAMPLES):
    theirs = library.SentenceTransformer(str(model), device="cpu").float().encode(texts)
    np.testing.assert_allclose(Embedder(model)(texts), theirs, rtol=0, atol=2e-5, strict=True)


def assert_same_logits(model, query, documents):
    reranker = library.CrossEncoder(str(model), device="cpu", activation_fn=torch.nn.Identity())
    theirs = reranker.predict([(query, document) for document in documents])
    ours = Reranker(model)(query, documents)
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=2e-5, strict=True)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"limit": 9},
        {"normalize": False},
        {"truncate_dim": 7},
        {"truncate_dim": 700},
        {"prompts": PROMPT["prompts"]},
        PROMPT | {"limit": 9},
        PROMPT | {"limit": 4, "pooling": {"include_prompt": False}},
        {"pooling": {"include_prompt": False}},
        {"pooling": {"pooling_mode": ["max", "cls", "mean"]}, "truncate_dim": 60},
        {"dtype": torch.bfloat16},
        {"dtype": torch.float16},
        {"shard": "10KB"},
        {"dense": [(24, 16)]},
        {"dense": [(24, 16, False, None), (16, 30, True, torch.nn.GELU())], "normalize": False},
    ],
    ids=str,
)
def test_saved_settings(save, settings):
    assert_same_vectors(save(**settings))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("include_prompt", [True, False])
def test_pooling(save, mode, include_prompt):
    pooling = {"pooling_mode": mode, "include_prompt": include_prompt}
    assert_same_vectors(save(pooling, normalize=False, **PROMPT))


@pytest.mark.parametrize("family", FAMILIES[1:])
def test_other_families(tmp_path, family):
    """Long enough for all of MPNet's distances. Their positions pass over a padding token."""
    save_bert(
        tmp_path, "ForMaskedLM", family, {"max_position_embeddings": 142}, model_max_length=140
    )
    assert_same_vectors(tmp_path, [*SAMPLES, "a <pad> b", " ".join(LETTERS * 6)])


@pytest.mark.parametrize("family", ["Roberta", "XLMRoberta"])
@pytest.mark.parametrize("prefix", [True, False])
def test_a_prefix_space_is_the_tokenizer_configs(tmp_path, family, prefix):
    save_bert(tmp_path, family=family, model_max_length=38, add_prefix_space=not prefix)
    write_files(tmp_path, {"tokenizer_config.json": {"add_prefix_space": prefix}})
    assert_same_vectors(tmp_path)


@pytest.mark.parametrize("name", ["relu", "gelu_new"])
def test_activations(tmp_path, name):
    assert_same_vectors(save_bert(tmp_path, config={"hidden_act": name}))


@pytest.mark.parametrize("family", FAMILIES)
def test_rerankers(tmp_path, family):
    save_reranker(tmp_path, family)
    for query in ("w h o", " ".join(LETTERS * 2)):
        assert_same_logits(tmp_path, query, SAMPLES)


def test_a_reranker_that_the_library_saved(tmp_path):
    model = library.CrossEncoder(str(save_reranker(tmp_path / "plain")), max_length=12, **PROMPT)
    model.save(str(tmp_path / "saved"), create_model_card=False)
    assert_same_logits(tmp_path / "saved", "w h o", SAMPLES)


def test_what_a_reranker_takes(tmp_path):
    rerank = Reranker(save_reranker(tmp_path))
    assert rerank("a", []).shape == (0,)
    np.testing.assert_array_equal(rerank("a", "b c"), rerank("a", ["b c"])[0], strict=True)
    with pytest.raises(TextError, match="the query must be a string, got list"):
        rerank(["a"], ["b"])
    with pytest.raises(TextError, match="document 2 must be a string"):
        rerank("a", ["b", None])


def test_the_rerank_command(tmp_path, capsys):
    documents = ["c a t", "d o g", "x"]
    logits = Reranker(save_reranker(tmp_path))("a", documents)
    assert main(["rerank", str(tmp_path), "a", "--json", *documents]) == 0
    np.testing.assert_allclose(json.loads(capsys.readouterr().out), logits, atol=1e-6)
    (tmp_path / "lines.txt").write_text("\n".join(documents))
    assert main(["rerank", str(tmp_path), "a", "--file", str(tmp_path / "lines.txt")]) == 0
    assert [line.split(maxsplit=2) for line in capsys.readouterr().out.splitlines()] == [
        [str(i + 1), f"{logits[i]:.3f}", documents[i]] for i in np.argsort(-logits)
    ]


def test_what_is_no_reranker_is_refused(tmp_path, save):
    for folder, message in [
        (save(), "is a sentence embedding model, not a reranker"),
        (save_bert(tmp_path / "plain"), "is an encoder with no head"),
        (save_reranker(tmp_path / "two", labels=2), "with 2 labels"),
    ]:
        with pytest.raises(ModelError, match=message):
            Reranker(folder)


def test_one_string(save):
    assert_same_vectors(save(), "c a t")


@pytest.mark.parametrize(
    "files",
    [
        {"sentence_bert_config.json": {"max_seq_length": 20}},
        {"tokenizer_config.json": {"truncation_side": "left"}},
        {"tokenizer_config.json": {"model_max_length": 10**30}},
        {"tokenizer_config.json": {"do_lower_case": False}},
        {"tokenizer_config.json": {"strip_accents": False}},
        {
            "tokenizer_config.json": {"do_lower_case": False},
            "sentence_bert_config.json": {"do_lower_case": True},
        },
    ],
    ids=str,
)
def test_edited_settings(save, files):
    folder = save(limit=9)
    write_files(folder, files)
    assert_same_vectors(folder)


def test_the_layout_of_early_releases(tmp_path):
    save_bert(tmp_path / "0_BERT")
    flags = {"pooling_mode_mean_tokens": True, "pooling_mode_cls_token": True}
    listed = module_list(Transformer="0_BERT", Pooling="pool", Normalize="2_Normalize")
    files = {
        "modules.json": [entry | {"name": str(index)} for index, entry in enumerate(listed)],
        "0_BERT/sentence_bert_config.json": {"max_seq_length": 9},
        "pool/config.json": {"word_embedding_dimension": TINY["hidden_size"], **flags},
        "1_Pooling/config.json": {"pooling_mode": "max"},
    }
    write_files(tmp_path, files)
    assert_same_vectors(tmp_path)


def test_a_missing_pooling_folder(save):
    folder = save()
    shutil.rmtree(folder / json.loads((folder / "modules.json").read_bytes())[1]["path"])
    with pytest.raises(ModelError, match="lacks 1_Pooling"):
        Embedder(folder)


@pytest.mark.parametrize("kind", ["Model", "ForMaskedLM"])
def test_a_plain_checkpoint_whose_norms_are_named_gamma_and_beta(tmp_path, kind):
    path = save_bert(tmp_path, kind, model_max_length=9) / "model.safetensors"
    renamed = {
        name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): array.copy()
        for name, array in safetensors.numpy.load_file(path).items()
    }
    safetensors.numpy.save_file(renamed, path, {"format": "pt"})
    assert_same_vectors(tmp_path)


def test_a_classifier_and_a_reranker_are_refused(tmp_path):
    classifier = save_bert(tmp_path / "classifier", "ForSequenceClassification")
    library.CrossEncoder(str(classifier)).save(str(tmp_path / "reranker"), create_model_card=False)
    for kind in ("classifier", "reranker"):
        with pytest.raises(ModelError, match=f"is a {kind}"):
            Embedder(tmp_path / kind)


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("name", "texts"),
    [
        (MINILM, [TEXTS[3]]),
        (MINILM, [*TEXTS[:3], " 東京 Straße 🙂\t"]),
        ("intfloat/e5-small-v2", TEXTS[:3]),
    ],
)
def test_real_models(name, texts):
    download(name, "model.safetensors")
    assert_same_vectors(name, texts)


@pytest.mark.long
@pytest.mark.parametrize("name", ["all-mpnet-base-v2", "paraphrase-multilingual-MiniLM-L12-v2"])
def test_large_real_models(name):
    download(f"sentence-transformers/{name}", "model.safetensors")
    texts = [*TEXTS[:3], " 東京 Straße 🙂\t", "Кошка сидит на коврике.", TEXTS[3][:700]]
    assert_same_vectors(f"sentence-transformers/{name}", texts)


@pytest.mark.long
def test_a_real_reranker():
    download(name := "cross-encoder/ms-marco-MiniLM-L6-v2", "model.safetensors")
    assert_same_logits(name, "Where does the cat sit?", TEXTS)
