"""The embedding example gives the vectors of sentence-transformers, for models that it saved."""

import json
import shutil

import numpy as np
import pytest
import safetensors.numpy

from examples.embedding import DEFAULT_MODEL, Embedder, ModelError
from support.embedding_models import LETTERS, TEXTS, TINY, download, module_list, write_files

library = pytest.importorskip("sentence_transformers")
torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
modules = pytest.importorskip("sentence_transformers.sentence_transformer.modules")

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *LETTERS, "A", "é", "##a"]
SAMPLES = ["c a t", "", " d o g A é aa? ", " ".join(LETTERS * 2), "x [SEP] y"]
MODES = ["mean", "cls", "max", "lasttoken", "mean_sqrt_len_tokens", "weightedmean"]
PROMPT = {"prompts": {"query": "q u e "}, "default_prompt_name": "query"}


def save_bert(folder, kind="BertModel", **tokenizer_settings):
    torch.manual_seed(0)
    config = transformers.BertConfig(**TINY | {"vocab_size": len(WORDS), "initializer_range": 0.2})
    model = getattr(transformers, kind)(config)
    for parameter in model.parameters():  # Biases start at 0 and norms at 1, which hides mix-ups.
        parameter.data += 0.1 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    vocabulary = {word: index for index, word in enumerate(WORDS)}
    transformers.BertTokenizer(vocabulary, **tokenizer_settings).save_pretrained(folder)
    return folder


@pytest.fixture
def save(tmp_path):
    """Saves a random model with the library, and gives its folder."""

    def save(pooling=None, normalize=True, limit=None, shard=None, dtype=None, **settings):
        bert = modules.Transformer(str(save_bert(tmp_path / "bert")), max_seq_length=limit)
        stages = [bert, modules.Pooling(TINY["hidden_size"], **pooling or {})]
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


@pytest.mark.parametrize("kind", ["BertModel", "BertForMaskedLM"])
def test_a_plain_checkpoint_whose_norms_are_named_gamma_and_beta(tmp_path, kind):
    path = save_bert(tmp_path, kind, model_max_length=9) / "model.safetensors"
    renamed = {
        name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): array.copy()
        for name, array in safetensors.numpy.load_file(path).items()
    }
    safetensors.numpy.save_file(renamed, path, {"format": "pt"})
    assert_same_vectors(tmp_path)


def test_a_classifier_and_a_reranker_are_refused(tmp_path):
    classifier = save_bert(tmp_path / "classifier", "BertForSequenceClassification")
    library.CrossEncoder(str(classifier)).save(str(tmp_path / "reranker"), create_model_card=False)
    for kind in ("classifier", "reranker"):
        with pytest.raises(ModelError, match=f"is a {kind}"):
            Embedder(tmp_path / kind)


@pytest.mark.parametrize(
    ("name", "texts"),
    [
        (DEFAULT_MODEL, [TEXTS[3]]),
        (DEFAULT_MODEL, [*TEXTS[:3], " 東京 Straße 🙂\t"]),
        ("intfloat/e5-small-v2", TEXTS[:3]),
    ],
)
def test_real_models(name, texts):
    download(name, "model.safetensors")
    assert_same_vectors(name, texts)
