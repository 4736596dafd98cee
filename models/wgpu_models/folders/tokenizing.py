"""A model's tokenizer, and the texts that it can take."""

import json
from collections.abc import Mapping
from typing import Any

import tokenizers

from ..errors import ModelError, TextError
from .settings import Settings


def build_tokenizer(stored: Settings, changes: Mapping[str, object] | None = None) -> Any:
    """From tokenizer.json. It neither pads nor truncates, unless `changes` to that file say so."""
    values = stored.values | {"padding": None, "truncation": None, **(changes or {})}
    try:
        built: Any = tokenizers.Tokenizer.from_str(json.dumps(values))
        # tokenizers 1 encodes only once compiled. transformers holds its users to version 0.
        return built.compile() if hasattr(built, "compile") else built
    except Exception as error:  # The library raises nothing more particular.
        raise ModelError(f"{stored.source} is not valid: {error}") from None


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
