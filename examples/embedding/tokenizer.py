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


def _normalizer(stored: Settings, config: Settings, lower_case: bool) -> object:
    normalizer = stored.values.get("normalizer")
    is_word_piece = stored.section("model").get("type", "WordPiece") == "WordPiece"
    if is_word_piece and config.get("tokenizer_class", "Bert").startswith("Bert"):
        # transformers builds this one from tokenizer_config.json, whatever tokenizer.json says.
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
