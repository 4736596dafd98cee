"""Generator beside transformers: each family of models, and each way to store one."""

import numpy as np
import pytest
import safetensors.numpy

import wgpu_ops as ops
from support.embedding_models import write_files
from support.language_models import (
    SMOLLM2,
    greedy_ids,
    load,
    logits_of,
    torch,
    transformers,
    write_model,
)
from wgpu_models import Generator
from wgpu_models.folders import tables

IDS = np.random.default_rng(0).integers(0, 256, 29).tolist()
LEARNT = {"original_max_position_embeddings": 32, "factor": 2.0, "rope_theta": 50.0}
LLAMA_3 = {"rope_type": "llama3", "low_freq_factor": 1.0, "high_freq_factor": 4.0, **LEARNT}
MODELS = {
    "tied, in bfloat16 shards": {
        "tie_word_embeddings": True,
        "stored": "bfloat16",
        "shard": "40KB",
    },
    "Llama 3, in float16": {"rope_parameters": LLAMA_3, "stored": "float16"},
    "Llama with biases": {"attention_bias": True, "mlp_bias": True},
    "Mistral": {"family": "mistral", "sliding_window": 5},
    "Qwen2 with YaRN": {"family": "qwen2", "rope_parameters": {"rope_type": "yarn", **LEARNT}},
    "Qwen3": {"family": "qwen3", "head_dim": 32},
}


@pytest.fixture(scope="module")
def poisoning():
    """Not `device`, whose tests run in both forms of shader: Generator chooses its own."""
    return ops.Device.open(poison=True)


def assert_agrees(generator, model, ids=IDS, count=8):
    np.testing.assert_allclose(generator.logits(ids), logits_of(model, ids), rtol=1e-4, atol=1e-4)
    generator.forget()
    new = generator.generate(ids, max_new_tokens=count, temperature=0)
    assert list(new) == greedy_ids(model, ids, count)


@pytest.mark.parametrize("name", MODELS)
def test_a_family(tmp_path, poisoning, name):
    model = write_model(tmp_path, **MODELS[name])
    assert_agrees(Generator(tmp_path, device=poisoning), model)


@pytest.mark.parametrize("scaling", [None, LLAMA_3, {"type": "linear", "factor": 2}])
def test_a_config_from_before_transformers_5(tmp_path, poisoning, scaling):
    write_model(tmp_path)
    scaling = scaling and {key: value for key, value in scaling.items() if key != "rope_theta"}
    old = {"rope_parameters": None, "rope_theta": 50, "rope_scaling": scaling, "head_dim": None}
    write_files(tmp_path, {"config.json": old})
    assert_agrees(Generator(tmp_path, device=poisoning), load(tmp_path))


def test_yarn_lengthens_the_context(tmp_path, poisoning):
    yarn = {"rope_type": "yarn", **LEARNT, "original_max_position_embeddings": 16, "factor": 4.0}
    model = write_model(tmp_path, "qwen2", rope_parameters=yarn, max_position_embeddings=16)
    generator = Generator(tmp_path, device=poisoning)
    assert generator.context_length == 64
    assert_agrees(generator, model)


@pytest.mark.parametrize("stored", ["only the head", "a copy", "another head"])
def test_ways_to_store_a_tied_head(tmp_path, poisoning, stored):
    write_model(tmp_path)
    weights = safetensors.numpy.load_file(tmp_path / "model.safetensors")
    if stored == "only the head":
        del weights["model.embed_tokens.weight"]
    elif stored == "a copy":
        weights["lm_head.weight"] = weights["model.embed_tokens.weight"]
    files = {"config.json": {"tie_word_embeddings": True}}
    write_files(tmp_path, files | {"model.safetensors": safetensors.numpy.save(weights)})
    found = Generator(tmp_path, device=poisoning).logits(IDS)
    np.testing.assert_allclose(found, logits_of(load(tmp_path), IDS), rtol=1e-4, atol=1e-4)


def test_matrices_in_pieces(tmp_path, poisoning, monkeypatch):
    model = write_model(tmp_path, attention_bias=True, mlp_bias=True)
    monkeypatch.setattr(tables, "largest_tensor", lambda _: 17_000)
    found = Generator(tmp_path, device=poisoning).logits(IDS)
    np.testing.assert_allclose(found, logits_of(model, IDS), rtol=1e-4, atol=1e-4)


def round_weights(model, bits):
    """To values that quantizing keeps, so that only the rounding of activations is left."""
    with torch.no_grad():
        for weight in (each for each in model.parameters() if each.ndim == 2):
            top = 2 ** (bits - 1)
            levels = (weight * top * 2).round().clamp(1 - top, top - 1)
            levels[:, ::32] = -top
            weight.copy_(levels / top / 2)


@pytest.mark.parametrize(
    ("dtype", "bits", "width", "error"),
    [("float16", None, 64, 0.002), ("float16", 4, 64, 0.05), ("float32", 8, 48, 0.05)],
)
def test_fewer_bits(tmp_path, poisoning, monkeypatch, dtype, bits, width, error):
    if bits == 8:
        monkeypatch.setattr(tables, "largest_tensor", lambda _: 13_000)  # The table is two pieces.
    sizes = {"hidden_size": width, "head_dim": 16}
    model = write_model(tmp_path, stored=dtype, tie_word_embeddings=True, **sizes)
    if bits:
        round_weights(model, bits)
        model.save_pretrained(tmp_path)
    generator, wanted = Generator(tmp_path, dtype, bits, device=poisoning), logits_of(model, IDS)
    for start in (0, len(IDS) - 1):
        difference = generator.logits(IDS, start) - wanted[start:]
        assert np.linalg.norm(difference) < error * np.linalg.norm(wanted[start:])


@pytest.mark.long
def test_smollm2():
    generator, model = Generator(SMOLLM2), load(SMOLLM2)
    tokenizer = transformers.AutoTokenizer.from_pretrained(SMOLLM2)
    messages = [{"role": "user", "content": "What is the capital of France?"}]
    ids = tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
    assert generator.encode(messages) == ids
    np.testing.assert_allclose(generator.logits(ids), logits_of(model, ids), rtol=1e-4, atol=1e-3)
    wanted = tokenizer.decode(greedy_ids(model, ids, 24), skip_special_tokens=True)
    assert generator.chat(messages, max_new_tokens=24) == wanted
    assert "Paris" in wanted and generator.usage.stopped
