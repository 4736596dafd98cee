"""Chat templates, and token ids as a stream of text. Neither needs a GPU."""

import pytest
import tokenizers
from tokenizers import decoders

from support.embedding_models import write_files
from support.language_models import byte_tokenizer
from wgpu_models import FeedError, ModelError
from wgpu_models.folders.folder import ModelFolder
from wgpu_models.generation.chat_template import ChatTemplate
from wgpu_models.generation.detokenizing import pieces

MESSAGES = [{"role": "system", "content": "<é>"}, {"role": "user", "content": "b"}]
TEXT = "a 日本語 🙂🙂 \ufffd b"


def template_of(folder, files):
    write_files(folder, files)
    return ChatTemplate(ModelFolder(folder))


@pytest.mark.parametrize(
    "source",
    [
        "  {% for m in messages %}\n{{ m.content }}\n  {% break %}\n{% endfor %}\n{{eos_token}}\n",
        "{{ messages | tojson }}{{ messages[0] | tojson(indent=2) }}",
        "{% generation %}{{ bos_token }}{% endgeneration %}{{ strftime_now('%Y') | length }}",
        "{{ tools is none }} {{ enable_thinking }} {{ add_generation_prompt }} {{ pad_token }}",
        "{% set n = namespace(i=0) %}{% for m in messages[::-1] %}{% set n.i = n.i + 1 %}"
        "{{ m.role.split('s')[-1] }}{% endfor %}{{ n.i }}",
    ],
)
def test_a_template_renders_as_in_transformers(tmp_path, source):
    theirs = byte_tokenizer()
    theirs.chat_template = source
    theirs.save_pretrained(tmp_path)
    wanted = theirs.apply_chat_template(
        MESSAGES, tokenize=False, add_generation_prompt=True, enable_thinking=False
    )
    assert template_of(tmp_path, {}).render(MESSAGES, {"enable_thinking": False}) == wanted


@pytest.mark.parametrize(
    "stored",
    [
        "{{ bos_token }}",
        [{"name": "rag", "template": "no"}, {"name": "default", "template": "{{ bos_token }}"}],
    ],
)
def test_older_ways_to_store_a_template(tmp_path, stored):
    settings = {"chat_template": stored, "bos_token": {"content": "<s>"}, "add_bos_token": True}
    assert template_of(tmp_path, {"tokenizer_config.json": settings}).render(MESSAGES, {}) == "<s>"


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        (None, ModelError, "no chat template"),
        ("\n{% if %}", ModelError, "line 2"),
        ("{{ messages.__class__.__name__ }}", FeedError, "unsafe"),
        ("{{ messages.append(1) }}", FeedError, "unsafe"),
    ],
)
def test_templates_that_cannot_serve(tmp_path, source, error, message):
    template = template_of(tmp_path, {"tokenizer_config.json": {"chat_template": source}})
    with pytest.raises(error, match=message):
        template.render(MESSAGES, {})


def sentencepiece_tokenizer():
    """As Llama 2's: it falls back on bytes, and drops a text's first space."""
    words = [*(f"<0x{byte:02X}>" for byte in range(256)), "▁", "a", "b"]
    model = tokenizers.models.BPE({word: i for i, word in enumerate(words)}, [], byte_fallback=True)
    built = tokenizers.Tokenizer(model)
    built.add_special_tokens(["<s>"])
    built.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace(prepend_scheme="first")
    steps = decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()
    built.decoder = decoders.Sequence([*steps, decoders.Strip(" ", 1, 0)])
    return built


@pytest.mark.parametrize(
    "build", [sentencepiece_tokenizer, lambda: byte_tokenizer().backend_tokenizer]
)
def test_a_stream_has_whole_characters_wherever_the_prompt_ends(build):
    tokenizer = build()
    ids = tokenizer.encode(TEXT).ids
    for end in range(len(TEXT)):
        cut = len(tokenizer.encode(TEXT[:end]).ids)
        found = list(pieces(tokenizer, ids[:cut], ids[cut:]))
        assert "".join(found) == TEXT[end:]
        assert all(len(piece) == 1 or piece[0] == "\ufffd" for piece in found)
    cut_short = tokenizer.encode("a 日").ids[:-1]
    assert "".join(pieces(tokenizer, [], cut_short)) == tokenizer.decode(cut_short)
