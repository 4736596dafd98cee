"""How the next token is chosen, and when a text ends."""

import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any, TypedDict

from ..errors import FeedError, ModelError
from ..folders.settings import Settings

DEFAULT_NEW_TOKENS = 1024


class Options(TypedDict, total=False):
    """Those left out, or None, are as the model's generation_config.json has them."""

    max_new_tokens: int | None
    temperature: float | None
    """0 takes the likeliest token."""
    top_k: int | None
    """Draw from this many of the likeliest tokens. 0 is all."""
    top_p: float | None
    """Of those, draw from the fewest whose probability reaches this."""
    repetition_penalty: float | None
    """Divides positive logits, and multiplies negative ones, of tokens that the text has."""
    seed: int | None
    """By default a new one for each call."""


_RULES: dict[str, tuple[type, Callable[[Any], bool], str]] = {
    "max_new_tokens": (Integral, lambda n: n >= 0, "an integer from 0"),
    "temperature": (Real, lambda t: 0 <= t <= 1e6, "a number from 0 to 1e6"),
    "top_k": (Integral, lambda k: 0 <= k < 2**31, "an integer from 0"),
    "top_p": (Real, lambda p: 0 < p <= 1, "above 0 and at most 1"),
    "repetition_penalty": (Real, lambda r: 1e-6 <= r <= 1e6, "a number from 1e-6 to 1e6"),
    "seed": (Integral, lambda s: 0 <= s < 2**32, "an integer from 0 to 2**32 - 1"),
}


@dataclass(frozen=True)
class Sampling:
    max_new_tokens: int = DEFAULT_NEW_TOKENS
    temperature: float = 1.0
    top_k: int = 50
    top_p: float = 1.0
    repetition_penalty: float = 1.0
    seed: int = 0


class Defaults:
    """The model's own way to sample, with transformers' where it has none."""

    def __init__(self, settings: Settings) -> None:
        self._samples = settings.get("do_sample", False)
        stored = {key: settings.values.get(key) for key in _RULES}
        try:
            self._sampling = Sampling(**checked_options(stored))
        except FeedError as error:
            raise ModelError(f"in {settings.source}, {error}") from None

    def changed_by(self, options: Options) -> Sampling:
        given = checked_options(options)
        if not (self._samples or "top_k" in given or "top_p" in given):
            given.setdefault("temperature", 0.0)
        given.setdefault("seed", secrets.randbits(32))
        return replace(self._sampling, **given)


def stop_ids(settings: Settings) -> set[int]:
    stored = settings.values.get("eos_token_id", [])
    ids = stored if isinstance(stored, list) else [stored]
    if any(type(each) is not int for each in ids):
        raise ModelError(f"eos_token_id in {settings.source} must be token ids, got {stored!r}")
    return set(ids)


def checked_options(options: Mapping[str, Any]) -> dict[str, Any]:
    given = {}
    for name, value in options.items():
        if name not in _RULES:
            raise FeedError(f"there is no option {name}; the options are {', '.join(_RULES)}")
        kind, holds, wanted = _RULES[name]
        if value is None:
            continue
        if isinstance(value, bool) or not isinstance(value, kind) or not holds(value):
            raise FeedError(f"{name} must be {wanted}, got {value!r}")
        convert: Any = int if kind is Integral else float
        given[name] = convert(value)
    return given
