"""Completes texts and answers in conversations."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from time import perf_counter
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

import wgpu_ops as ops

from ..errors import ContextFullError, FeedError
from ..folders.checkpoint import Checkpoint
from ..folders.folder import ModelFolder
from ..folders.tokenizing import build_tokenizer, check_text
from .architecture import read_architecture
from .chat_template import ChatTemplate, Messages
from .decoder import Decoder
from .detokenizing import pieces
from .matrices import Storage
from .network import Network
from .sampling import Defaults, Options, Sampling, stop_ids


@dataclass
class Usage:
    """What one call has done so far. Its times include what the caller did between tokens."""

    prompt_tokens: int = 0
    cached_tokens: int = 0
    """Those of the prompt that an earlier call had left in the cache."""
    new_tokens: int = 0
    """A stop token counts."""
    prompt_seconds: float = 0.0
    """Until the first new token."""
    decode_seconds: float = 0.0
    """From the first new token to the last."""
    stopped: bool = False
    """Whether the model ended the text itself."""

    @property
    def tokens_per_second(self) -> float:
        return (self.new_tokens - 1) / self.decode_seconds if self.decode_seconds else 0.0


class Generator:
    """A causal language model on the GPU. A call reuses what its prompt shares with the last text.

    Args:
        model: A folder, or a name on the Hugging Face Hub.
        dtype: Of the weights, or their scales, and of the cache: "float32" or "float16".
        bits: 4 or 8 quantizes the weights as they load.
        device: By default `wgpu_ops.default_device()`.
    """

    def __init__(
        self,
        model: str | os.PathLike[str],
        dtype: str = "float32",
        bits: int | None = None,
        *,
        device: ops.Device | None = None,
    ) -> None:
        if dtype not in ("float32", "float16"):
            raise FeedError(f"dtype must be 'float32' or 'float16', got {dtype!r}")
        if bits not in (None, 4, 8):
            raise FeedError(f"bits must be 4, 8 or None, got {bits!r}")
        folder = ModelFolder(model)
        shape = read_architecture(folder)
        config, generation = map(folder.settings, ("config.json", "generation_config.json"))
        self._defaults = Defaults(generation)
        self._template = ChatTemplate(folder)
        self._tokenizer = build_tokenizer(folder.settings("tokenizer.json", required=True))
        self.stop_ids = stop_ids(generation) or stop_ids(config)
        """The tokens that end a text."""
        # A model that was tuned to chat may name its end of turn only here.
        if (end := self._template.special_tokens.get("eos_token")) is not None:
            self.stop_ids |= {self._tokenizer.token_to_id(end)} - {None}
        self.usage = Usage()
        """Of the latest call."""

        # Refuses a dtype that the device lacks before the weights are fetched.
        device = ops.zeros(1, dtype, device=device).device
        storage = Storage(device, dtype, bits and int(bits))
        checkpoint = Checkpoint(folder, rename=lambda name: name.removeprefix("model."))
        self._vocabulary = shape.vocabulary
        self._decoder = Decoder(Network(shape, storage, checkpoint))

    @property
    def context_length(self) -> int:
        """The most tokens in a prompt and its new text together."""
        return self._decoder.context_length

    @property
    def can_chat(self) -> bool:
        return self._template.source is not None

    def complete(self, prompt: str, **options: Unpack[Options]) -> str:
        """The text that follows `prompt`."""
        check_text("prompt", prompt)
        return _joined(self.stream(prompt, **options))

    def chat(
        self,
        messages: str | Messages,
        *,
        template_variables: Mapping[str, object] | None = None,
        **options: Unpack[Options],
    ) -> str:
        """The assistant's answer to a conversation, or to one message from the user."""
        if isinstance(messages, str):
            messages = [{"role": "user", "content": messages}]
        return _joined(self.stream(messages, template_variables=template_variables, **options))

    def stream(
        self,
        prompt: str | Messages,
        *,
        template_variables: Mapping[str, object] | None = None,
        **options: Unpack[Options],
    ) -> Iterator[str]:
        """As `complete` for a string, and as `chat` for messages, but in pieces as they come."""
        ids = self.encode(prompt, template_variables=template_variables)
        new = (each for each in self.generate(ids, **options) if each not in self.stop_ids)
        return pieces(self._tokenizer, ids if isinstance(prompt, str) else [], new)

    def encode(
        self, prompt: str | Messages, *, template_variables: Mapping[str, object] | None = None
    ) -> list[int]:
        """The token ids of a text, or of a conversation in the model's template."""
        text = prompt
        if not isinstance(text, str):
            text = self._template.render(text, template_variables or {})
        check_text("prompt", text)
        # A template writes its own special tokens.
        return list(self._tokenizer.encode(text, add_special_tokens=text is prompt).ids)

    def generate(self, ids: Sequence[int], **options: Unpack[Options]) -> Iterator[int]:
        """The token ids that follow `ids`, up to and including one of `stop_ids`."""
        sampling = self._defaults.changed_by(options)
        return self._generate(self._checked(ids, self.context_length - 1), sampling)

    def logits(self, ids: Sequence[int], start: int = 0) -> NDArray[np.float32]:
        """For each of `ids[start:]`, a row with the logits of the token after it."""
        ids = self._checked(ids, self.context_length)
        return self._decoder.logits(ids, slice(start, None).indices(len(ids))[0])

    def forget(self) -> None:
        """Has the next call compute all of its prompt."""
        self._decoder.forget()

    def _generate(self, prompt: list[int], sampling: Sampling) -> Iterator[int]:
        self.usage = usage = Usage(len(prompt), self._decoder.cached(prompt[:-1]))
        count = min(sampling.max_new_tokens, self.context_length - len(prompt))
        start = perf_counter()
        for token in self._decoder.generate(prompt, count, sampling):
            elapsed = perf_counter() - start
            usage.prompt_seconds = usage.prompt_seconds or elapsed
            usage.decode_seconds = elapsed - usage.prompt_seconds
            usage.new_tokens += 1
            usage.stopped = token in self.stop_ids
            yield token
            if usage.stopped:
                return
        if count < sampling.max_new_tokens:
            raise ContextFullError(
                f"the context is full: the prompt's {len(prompt):,} tokens and {count:,} new ones "
                f"are all that the model takes"
            )

    def _checked(self, ids: Any, most: int) -> list[int]:
        array = np.asarray(ids)
        if not array.size:
            raise FeedError("the prompt is empty")
        if array.ndim != 1 or array.dtype.kind not in "iu":
            raise FeedError(f"ids must be a list of integers, got {array.dtype}{list(array.shape)}")
        for bad in array[(array < 0) | (array >= self._vocabulary)][:1]:
            raise FeedError(
                f"the prompt has the id {bad}; the model's end at {self._vocabulary - 1}"
            )
        if len(array) > most:
            raise ContextFullError(
                f"the context is full: it holds {self.context_length:,} tokens, "
                f"and the prompt alone has {len(array):,}"
            )
        return list(array.tolist())


def _joined(stream: Iterable[str]) -> str:
    found: list[str] = []
    try:
        found.extend(stream)
    except ContextFullError as error:
        error.text = "".join(found)
        raise
    return "".join(found)
