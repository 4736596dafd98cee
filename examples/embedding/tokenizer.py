"""From texts to token ids."""

import json
from collections.abc import Sequence
from typing import Any

import tokenizers

from .errors import ModelError, TextError
from .folder import ModelFolder, Settings
from .recipe import Recipe


class Tokenizer:
    """A model's tokenizer.json, with the changes that its other settings make to it."""

    def __init__(self, folder: ModelFolder, recipe: Recipe) -> None:
        stored = folder.settings(recipe.subfolder / "tokenizer.json", required=True)
        config = folder.settings(recipe.subfolder / "tokenizer_config.json")
        _refuse_other_tokens(stored, config)
        side = config.get("truncation_side", stored.section("truncation").get("direction", "right"))
        changes = {
            "normalizer": _normalizer(stored, config, recipe.lower_case),
            "padding": None,
            "truncation": {
                "direction": side.capitalize(),
                "max_length": recipe.max_tokens,
                "strategy": "LongestFirst",
                "stride": 0,
            },
        }
        try:
            built: Any = tokenizers.Tokenizer.from_str(json.dumps(stored.values | changes))
            # tokenizers 1 encodes only once compiled. transformers holds its users to version 0.
            self._tokenizer = built.compile() if hasattr(built, "compile") else built
        except Exception as error:  # The library raises nothing more particular.
            raise ModelError(f"{stored.source} of {folder.name} is not valid: {error}") from None

    def __call__(self, texts: Sequence[str]) -> list[list[int]]:
        return [list(encoding.ids) for encoding in self._tokenizer.encode_batch(texts)]

    def prefix_length(self, prefix: str) -> int:
        """How many tokens come before what follows `prefix` in a text."""
        (ids,) = self([prefix])
        added = self._tokenizer.get_added_tokens_decoder()
        is_closed = bool(ids) and ids[-1] in added and added[ids[-1]].special
        return len(ids) - is_closed


def check_text(name: str, text: object) -> None:
    if not isinstance(text, str):
        raise TextError(f"{name} must be a string, got {type(text).__name__}")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise TextError(
            f"{name} is not valid Unicode: character {error.start + 1} is a lone surrogate, "
            "as bytes that are not UTF-8 leave"
        ) from None


def _is_bert(stored: Settings, config: Settings) -> bool:
    """Whether transformers builds it from tokenizer_config.json, whatever tokenizer.json says."""
    is_word_piece = stored.section("model").get("type", "WordPiece") == "WordPiece"
    return is_word_piece and config.get("tokenizer_class", "Bert").startswith("Bert")


def _refuse_other_tokens(stored: Settings, config: Settings) -> None:
    """Refuses settings with which transformers would give other ids than tokenizer.json does."""
    config.require({"split_special_tokens": None})
    if _is_bert(stored, config) and "post_processor" not in stored.values:
        raise ModelError(f"{stored.source} lacks the post_processor that adds [CLS] and [SEP]")
    added = _contents(stored.values.get("added_tokens"))
    for key in ("added_tokens_decoder", "additional_special_tokens", "extra_special_tokens"):
        for token in _contents(config.values.get(key)):
            if token not in added:
                raise ModelError(f"{stored.source} lacks {token!r} of {key} in {config.source}")


def _contents(tokens: object) -> list[object]:
    """Tokens come in a list or by name, each as its text or as an object."""
    listed = list(tokens.values()) if isinstance(tokens, dict) else tokens
    if not isinstance(listed, list):
        return []
    return [token.get("content") if isinstance(token, dict) else token for token in listed]


def _normalizer(stored: Settings, config: Settings, lower_case: bool) -> object:
    normalizer = stored.values.get("normalizer")
    if _is_bert(stored, config):
        normalizer = {
            "type": "BertNormalizer",
            "clean_text": True,
            "handle_chinese_chars": config.get("tokenize_chinese_chars", True),
            "strip_accents": config.values.get("strip_accents"),
            "lowercase": config.get("do_lower_case", True),
        }
    if not lower_case:
        return normalizer
    return {"type": "Sequence", "normalizers": [{"type": "Lowercase"}, *filter(None, [normalizer])]}
