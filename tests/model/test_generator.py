"""Generator's cache, sampling, limits and command, on one tiny model."""

import io
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import safetensors.numpy

from support.embedding_models import write_files
from support.language_models import (
    END,
    START,
    greedy_ids,
    load,
    logits_of,
    transformers,
    write_model,
)
from wgpu_models import ContextFullError, FeedError, Generator, ModelError, RunError, TextError
from wgpu_models.cli import main
from wgpu_models.generation import decoder, graphs
from wgpu_models.generation.generator import Usage

PROMPT = [START, 70, 80, 90, 100]
OTHER = [START, 70, 5, 6, 7, 8, 9]
HELLO = [{"role": "user", "content": "héllo"}]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    write_model(path := tmp_path_factory.mktemp("llama"))
    return path


@pytest.fixture(scope="module")
def model(folder):
    return load(folder)


@pytest.fixture(scope="module")
def generator(folder):
    return Generator(folder)


@pytest.fixture
def changed(folder, tmp_path):
    """Gives a copy of the folder with some files changed."""

    def change(files):
        write_files(shutil.copytree(folder, tmp_path, dirs_exist_ok=True), files)
        return tmp_path

    return change


def draw(generator, prompt=PROMPT, **options):
    return list(generator.generate(prompt, **{"max_new_tokens": 8} | options))


def test_text_is_that_of_transformers(generator, folder, model):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    plain = tokenizer("héllo").input_ids
    templated = tokenizer.apply_chat_template(HELLO, add_generation_prompt=True).input_ids
    assert (generator.encode("héllo"), generator.encode(HELLO)) == (plain, templated)
    completion, answer = (
        tokenizer.decode(greedy_ids(model, ids, 12), skip_special_tokens=True)
        for ids in (plain, templated)
    )
    assert generator.complete("héllo", max_new_tokens=12, temperature=0) == completion
    assert generator.chat("héllo", max_new_tokens=12) == answer
    assert "".join(generator.stream(HELLO, max_new_tokens=12)) == answer
    assert generator.complete("héllo", max_new_tokens=0) == ""


def test_a_call_computes_only_what_is_new(generator, model):
    generator.forget()
    first = draw(generator)
    assert generator.usage.cached_tokens == 0
    for prompt, cached in [([*PROMPT, *first, 3, 4], 12), (PROMPT, 4), (OTHER, 2)]:
        assert draw(generator, prompt) == greedy_ids(model, prompt, 8)
        assert generator.usage.cached_tokens == cached


def test_texts_may_take_turns_and_be_left_unfinished(generator, model):
    options = {"max_new_tokens": 8, "temperature": 1.5, "seed": 1, "repetition_penalty": 1.5}
    alone = [draw(generator, prompt, **options) for prompt in (PROMPT, OTHER)]
    in_turn = zip(*(generator.generate(p, **options) for p in (PROMPT, OTHER)), strict=True)
    assert [list(each) for each in zip(*in_turn, strict=True)] == alone
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(lambda p: draw(generator, p, **options), (PROMPT, OTHER))) == alone
    longer = [*PROMPT, next(generator.generate(PROMPT)), 9, 9]
    assert draw(generator, longer) == greedy_ids(model, longer, 8)


def test_the_cache_grows_and_long_prompts_go_in_chunks(folder, model, monkeypatch):
    monkeypatch.setattr(decoder, "_SMALLEST_CACHE", 16)
    monkeypatch.setattr(decoder, "LARGEST_CHUNK", 8)
    monkeypatch.setattr(graphs, "_SMALLEST_BOUND", 8)
    generator = Generator(folder)
    new = draw(generator, max_new_tokens=20)
    assert new == greedy_ids(model, PROMPT, 20)
    ids = [*PROMPT, *new, *range(39)]
    wanted = logits_of(model, ids)[-20:]
    np.testing.assert_allclose(generator.logits(ids, -20), wanted, rtol=1e-4, atol=1e-4)


def test_few_sizes_of_chunk_serve_all_prompts_with_little_padding():
    sizes = set()
    for tokens in range(1, 1500):
        left = tokens
        while left > 0:
            sizes.add(size := decoder.chunk_size(left, 600))
            left -= size
        assert -left <= max(32, tokens / 4)
    assert sizes == {1, 8, 16, 32, 64, 128, 256, 512}


def test_a_seed_repeats_a_draw(generator):
    draws = [draw(generator, temperature=2, seed=seed) for seed in (7, 7, 2**32 - 1, None, None)]
    assert draws[0] == draws[1] and len(set(map(tuple, draws))) == 4


def test_draws_keep_to_the_likeliest(generator, model):
    new = draw(generator, top_k=3, temperature=9, seed=0, max_new_tokens=30)
    logits = logits_of(model, PROMPT + new)[len(PROMPT) - 1 : -1]
    assert {int((row > row[token]).sum()) for row, token in zip(logits, new, strict=True)} == {
        0,
        1,
        2,
    }
    assert draw(generator, top_p=1e-6) == draw(generator) != draw(generator, top_p=0.99, seed=0)


@pytest.mark.parametrize("penalty", [0.5, 5.0])
def test_repetition_penalty(generator, model, penalty):
    wanted = greedy_ids(model, PROMPT, 40, repetition_penalty=penalty)
    assert wanted != greedy_ids(model, PROMPT, 40)
    assert draw(generator, max_new_tokens=40, repetition_penalty=penalty) == wanted


def test_other_values_of_the_options_build_no_graph(generator, model, monkeypatch):
    draw(generator, repetition_penalty=2)
    monkeypatch.setattr("wgpu_ops.Graph", None)
    new = draw(generator, repetition_penalty=0.7, temperature=3, top_k=1, top_p=0.5)
    assert new == greedy_ids(model, PROMPT, 8, repetition_penalty=0.7)


def test_the_models_own_sampling_and_stop_tokens(generator, changed):
    options = {"temperature": 0.7, "top_k": 9, "top_p": 0.8}
    wanted = draw(generator, seed=3, **options)
    stored = {"do_sample": True, "eos_token_id": [258, wanted[4]], **options}
    own = Generator(changed({"generation_config.json": stored}))
    assert own.stop_ids == {258, wanted[4], END}
    assert draw(own, seed=3) == wanted[: wanted.index(wanted[4]) + 1]
    assert own.usage.stopped and not generator.usage.stopped


def test_a_full_context(generator, model):
    generator.stop_ids, stop_ids = set(), generator.stop_ids
    try:
        fits = generator.complete("x" * 59, max_new_tokens=4)
        with pytest.raises(ContextFullError, match="60 tokens and 4 new") as error:
            generator.complete("x" * 59, max_new_tokens=5)
        assert error.value.text == fits != ""
        with pytest.raises(ContextFullError, match=r"holds 64 tokens.* has 64"):
            generator.stream("x" * 63)
    finally:
        generator.stop_ids = stop_ids


def test_nan_weights_are_an_error(changed, folder):
    weights = safetensors.numpy.load_file(folder / "model.safetensors")
    weights["model.layers.1.mlp.up_proj.weight"][0, 0] = np.nan
    generator = Generator(changed({"model.safetensors": safetensors.numpy.save(weights)}))
    with pytest.raises(RunError, match="NaN"):
        generator.complete("a")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda g: g.stream("a", temperature=-1), "temperature must be"),
        (lambda g: g.stream("a", temperature=float("nan")), "temperature must be"),
        (lambda g: g.stream("a", temperature=10**400), "temperature must be"),
        (lambda g: g.stream("a", repetition_penalty=1e39), "repetition_penalty must be"),
        (lambda g: g.stream("a", top_p=0), "top_p must be"),
        (lambda g: g.stream("a", top_k=1.5), "top_k must be"),
        (lambda g: g.stream("a", seed=-1), "seed must be"),
        (lambda g: g.stream("a", max_tokens=3), "no option max_tokens"),
        (lambda g: g.complete(["a"]), "prompt must be a string"),
        (lambda g: g.complete("\ud800"), "surrogate"),
        (lambda g: g.chat([]), "one or more"),
        (lambda g: g.chat(["a"]), r"messages\[0\] must be a dict"),
        (lambda g: g.chat([{"role": "user"}]), r"content of messages\[0\]"),
        (lambda g: g.chat([{"role": "cat", "content": ""}]), "no role is called cat"),
        (lambda g: g.generate([]), "empty"),
        (lambda g: g.generate([1, 259]), "id 259"),
        (lambda g: g.logits([[1]]), "list of integers"),
        (lambda g: Generator("any", dtype="int8"), "dtype must be"),
        (lambda g: Generator("any", bits=3), "bits must be"),
    ],
)
def test_bad_arguments(generator, call, message):
    with pytest.raises((FeedError, TextError), match=message):
        call(generator)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"model_type": "gemma"}, "model_type is gemma"),
        ({"model_type": None}, "no model_type"),
        ({"architectures": ["LlamaForSequenceClassification"]}, "SequenceClassification"),
        ({"hidden_act": "gelu"}, "hidden_act is gelu"),
        ({"quantization_config": {"quant_method": "awq"}}, "quantization_config"),
        ({"rope_parameters": {"rope_type": "longrope"}}, "rope_type is longrope"),
        ({"rope_scaling": {"type": "dynamic", "factor": 2}}, "rope_type is dynamic"),
        ({"rope_scaling": {"rope_type": "llama3"}}, "factor in rope_scaling"),
        ({"partial_rotary_factor": 0.5}, "partial_rotary_factor"),
        ({"use_sliding_window": True}, "use_sliding_window"),
        ({"layer_types": ["sliding_attention"]}, "sliding_attention"),
        ({"num_key_value_heads": 3}, "num_key_value_heads"),
        ({"head_dim": 100}, "head_dim is 100"),
        ({"head_dim": None, "hidden_size": 8192}, "head_dim is 2048"),
        ({"vocab_size": 600_000}, "vocab_size, 600,000"),
        ({"hidden_size": None}, "hidden_size"),
    ],
)
def test_a_config_is_refused_before_the_weights_are_needed(changed, config, message):
    with pytest.raises(ModelError, match=message):
        Generator(changed({"config.json": config, "model.safetensors": None}))


def test_an_adapter_is_refused(changed):
    with pytest.raises(ModelError, match="has an adapter"):
        Generator(changed({"adapter_config.json": {}}))


def test_the_command_answers_and_completes(generator, folder, capsys, tmp_path):
    (file := tmp_path / "prompt.txt").write_text("a\r\nb", "utf-8-sig")
    for given, prompt in (["héllo"], HELLO), (["--raw", "é", "--file", str(file)], "é\n\na\nb"):
        assert main(["generate", str(folder), "--max-new-tokens", "6", *given]) == 0
        shown = capsys.readouterr()
        assert shown.out == "".join(generator.stream(prompt, max_new_tokens=6)) + "\n"
        assert re.search(r"6 new at [\d.,]+ tokens/s, cut by", shown.err)


def test_the_command_chats_until_the_context_is_full(generator, folder, capsys, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO(f"a\n\nb\n{'c' * 60}\n"))
    assert main(["generate", str(folder), "--system", "s", "--max-new-tokens", "3"]) == 1
    messages = [{"role": "system", "content": "s"}]
    for line in "ab":
        messages.append({"role": "user", "content": line})
        messages.append(
            {"role": "assistant", "content": generator.chat(messages, max_new_tokens=3)}
        )
    shown = capsys.readouterr()
    assert shown.out == "".join(message["content"] + "\n" for message in messages[2::2])
    assert "cached" in shown.err and "error: the context is full" in shown.err


@pytest.mark.parametrize(("is_terminal", "status"), [(True, 0), (False, 130)])
def test_ctrl_c_ends_only_the_answer_in_a_terminal(folder, monkeypatch, is_terminal, status):
    conversations = []

    def interrupted(_, messages):
        conversations.append([message["content"] for message in messages])
        yield "half"
        raise KeyboardInterrupt

    monkeypatch.setattr(Generator, "stream", interrupted)
    monkeypatch.setattr("sys.stdin", typed := io.StringIO("a\nb\n"))
    typed.isatty = lambda: is_terminal
    assert main(["generate", str(folder)]) == status
    assert conversations == [["a"], ["a", "half", "b"]][: 1 + is_terminal]


def test_the_command_refuses_an_option_before_it_loads(capsys):
    assert main(["generate", "any", "--top-p", "2"]) == 1
    assert capsys.readouterr().err.startswith("error: top_p must be")


def test_the_rate_leaves_out_the_prompt():
    assert Usage(new_tokens=11, prompt_seconds=9, decode_seconds=2).tokens_per_second == 5
