"""From texts to token ids."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..errors import ModelError
from ..folders.folder import ModelFolder
from ..folders.settings import Settings
from ..folders.tokenizing import build_tokenizer
from .batching import Indexes
from .recipe import Recipe

Ids = NDArray[np.int32]

# The classes that transformers builds anew from tokenizer_config.json, whatever tokenizer.json
# says, with the model that each has and the model_type whose default it is.
_CLASSES = {
    "BertTokenizer": ("WordPiece", "bert"),
    "MPNetTokenizer": ("WordPiece", "mpnet"),
    "RobertaTokenizer": ("BPE", "roberta"),
    "XLMRobertaTokenizer": ("Unigram", "xlm-roberta"),
}


@dataclass(frozen=True)
class Tokenized:
    """The tokens of many texts, end to end."""

    lengths: Indexes
    ids: Ids
    segments: Ids | None

    def padded(self, rows: Indexes, length: int) -> tuple[Ids, NDArray[np.bool_], Ids | None]:
        """Those texts' ids, the mask that tells them from padding, and their segments."""
        mask = np.arange(length) < self.lengths[rows, None]
        starts = self.lengths.cumsum() - self.lengths
        places = (starts[rows, None] + np.arange(length))[mask]

        def pad(values: Ids) -> Ids:
            result = np.zeros(mask.shape, np.int32)
            result[mask] = values[places]
            return result

        return pad(self.ids), mask, None if self.segments is None else pad(self.segments)


class Tokenizer:
    """A model's tokenizer.json, with the changes that its other settings make to it."""

    def __init__(self, folder: ModelFolder, recipe: Recipe) -> None:
        stored = folder.settings(recipe.subfolder / "tokenizer.json", required=True)
        config = folder.settings(recipe.subfolder / "tokenizer_config.json")
        rebuilt = _rebuilt_class(stored, config, recipe.bert.kind)
        _refuse_other_tokens(stored, config, rebuilt)
        changes = _rebuilt_parts(stored, config, rebuilt)
        if recipe.lower_case:
            steps = [{"type": "Lowercase"}, (stored.values | changes).get("normalizer")]
            changes["normalizer"] = {"type": "Sequence", "normalizers": list(filter(None, steps))}
        side = config.get("truncation_side", stored.section("truncation").get("direction", "right"))
        changes["truncation"] = {
            "direction": side.capitalize(),
            "max_length": recipe.max_tokens,
            "strategy": "LongestFirst",
            "stride": 0,
        }
        self._tokenizer = build_tokenizer(stored, changes)
        # tokenizers 1 never works out offsets, and so has only the one method.
        self._encode = getattr(self._tokenizer, "encode_batch_fast", self._tokenizer.encode_batch)
        self._limit = recipe.max_tokens
        inputs = ["token_type_ids"] if rebuilt == "BertTokenizer" else []
        self._marks_segments = "token_type_ids" in config.get("model_input_names", inputs)

    def __call__(self, texts: Sequence[str] | Sequence[tuple[str, str]]) -> Tokenized:
        try:
            encodings = self._encode(texts)
        except Exception as error:  # The library raises nothing more particular.
            raise ModelError(f"the model's tokenizer fails: {error}") from None
        rows = [encoding.ids for encoding in encodings]
        lengths = np.fromiter(map(len, rows), np.intp, len(rows))
        if lengths.max() > self._limit:
            raise ModelError(f"the length limit of {self._limit} cannot hold the special tokens")
        segments = None
        if self._marks_segments and isinstance(texts[0], tuple):
            segments = _joined(encoding.type_ids for encoding in encodings)
        return Tokenized(lengths, _joined(rows), segments)

    def prefix_length(self, prefix: str) -> int:
        """How many tokens come before what follows `prefix` in a text."""
        ids = self([prefix]).ids.tolist()
        added = self._tokenizer.get_added_tokens_decoder()
        is_closed = bool(ids) and ids[-1] in added and added[ids[-1]].special
        return len(ids) - is_closed


def _joined(rows: Iterable[Sequence[int]]) -> Ids:
    return np.fromiter(itertools.chain.from_iterable(rows), np.int32)


def _rebuilt_class(stored: Settings, config: Settings, kind: str) -> str:
    """One of `_CLASSES`, or nothing if tokenizer.json is taken as it is."""
    default = next(name for name, (_, own_kind) in _CLASSES.items() if own_kind == kind)
    name = config.get("tokenizer_class", default).removesuffix("Fast")
    if name not in _CLASSES:
        return ""
    model, _ = _CLASSES[name]
    return name if stored.section("model").get("type", model) == model else ""


def _rebuilt_parts(stored: Settings, config: Settings, rebuilt: str) -> dict[str, object]:
    if rebuilt == "RobertaTokenizer":
        prefix = config.get("add_prefix_space", False)
        byte_level = {"type": "ByteLevel", "add_prefix_space": prefix, "trim_offsets": True}
        return {"normalizer": None, "pre_tokenizer": byte_level}
    if rebuilt == "XLMRobertaTokenizer":
        own = stored.section("normalizer")
        steps = [Settings(own.source, each) for each in own.get("normalizers", [own.values])]
        scheme = "always" if config.get("add_prefix_space", True) else "never"
        metaspace = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme}
        splits = [{"type": "WhitespaceSplit"}, metaspace]
        return {
            "normalizer": next(
                (s.values for s in steps if s.get("type", "") == "Precompiled"), None
            ),
            "pre_tokenizer": {"type": "Sequence", "pretokenizers": splits},
        }
    if not rebuilt:
        return {}
    normalizer = {
        "type": "BertNormalizer",
        "clean_text": True,
        "handle_chinese_chars": config.get("tokenize_chinese_chars", True),
        "strip_accents": config.values.get("strip_accents"),
        "lowercase": config.get("do_lower_case", True),
    }
    return {"normalizer": normalizer}


def _refuse_other_tokens(stored: Settings, config: Settings, rebuilt: str) -> None:
    """Refuses settings with which transformers would give other ids than tokenizer.json does."""
    config.require({"split_special_tokens": None})
    if rebuilt and "post_processor" not in stored.values:
        raise ModelError(f"{stored.source} lacks the post_processor that adds its special tokens")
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
