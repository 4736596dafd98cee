"""Token ids to text, as they come."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

_REPLACEMENT = "\ufffd"
_LONGEST_CHARACTER = 4
"""In bytes, each of which may be a token."""


def pieces(tokenizer: Any, before: Sequence[int], ids: Iterable[int]) -> Iterator[str]:
    """The text that `ids` add to that of `before`, in whole characters and without special tokens.

    Each piece is decoded behind the one before it, since tokenizers drop a text's first space.
    """
    context = list(_ending(tokenizer, before))
    known = tokenizer.decode(context)
    waiting: list[int] = []
    piece = ""
    for token in ids:
        waiting.append(token)
        piece = tokenizer.decode(context + waiting)[len(known) :]
        if piece and not piece.endswith(_REPLACEMENT):
            yield piece
            context, waiting, piece = waiting, [], ""
            known = tokenizer.decode(context)
    if piece:
        yield piece


def _ending(tokenizer: Any, ids: Sequence[int]) -> Sequence[int]:
    """The last few if they are whole characters. Half of one would spoil the bytes after it."""
    for count in range(1, _LONGEST_CHARACTER + 1):
        if (text := tokenizer.decode(ids[-count:])) and _REPLACEMENT not in text:
            return ids[-count:]
    return ids
