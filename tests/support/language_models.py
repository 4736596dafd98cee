"""Tiny random language models, saved by transformers, whose tokens are bytes."""

import pytest
import tokenizers

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
START, END = 256, 257
TINY = {
    "vocab_size": 259,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 64,
    "bos_token_id": START,
    "eos_token_id": END,
}
TEMPLATE = """{{ bos_token }}
{%- for message in messages %}
  {% if message.role not in ('system', 'user', 'assistant') %}
    {{ raise_exception('no role is called ' + message.role) }}
  {% endif %}
{{ message.role[0] }}:{{ message.content }}{{ eos_token }}
{%- endfor %}
{% if add_generation_prompt %}a:{% endif %}"""


def byte_tokenizer():
    alphabet = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    built = tokenizers.Tokenizer(tokenizers.models.BPE({c: i for i, c in enumerate(alphabet)}, []))
    built.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    built.decoder = tokenizers.decoders.ByteLevel()
    built.add_special_tokens(["<s>", "</s>"])
    built.post_processor = tokenizers.processors.TemplateProcessing(
        single="<s> $A", special_tokens=[("<s>", START)]
    )
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=built, bos_token="<s>", eos_token="</s>", chat_template=TEMPLATE
    )


def write_model(folder, family="llama", stored="float32", shard="1GB", **changes):
    """Gives transformers' model of the files, in float32. No bias is 0, and no norm's scale 1."""
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, **TINY | changes)
    model = transformers.AutoModelForCausalLM.from_config(config)
    for name, weight in model.named_parameters():
        torch.nn.init.normal_(weight, mean=float("norm" in name), std=0.15)
    model.to(getattr(torch, stored)).save_pretrained(folder, max_shard_size=shard)
    byte_tokenizer().save_pretrained(folder)
    return load(folder)


def load(folder):
    return transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)


def logits_of(model, ids):
    with torch.no_grad():
        return model(torch.tensor([ids])).logits[0].numpy()


def greedy_ids(model, ids, count, **options):
    ids = torch.tensor([ids])
    options |= {"attention_mask": torch.ones_like(ids), "do_sample": False}
    return model.generate(ids, max_new_tokens=count, **options)[0, ids.shape[1] :].tolist()
