"""What compiled templates use for their statements and global functions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from .filters import show
from .helpers import MAX_LIST_LENGTH
from .values import UNDEFINED, EvaluationError, T, at, number

MAX_TEXT_LENGTH = 2**24
OMITTED: Any = object()
"""Stands for a macro's argument whose default has to be computed."""


class Writer:
    """Collects the text of a template, macro or block."""

    def __init__(self) -> None:
        self._pieces: list[str] = []
        self._length = 0

    def __call__(self, piece: str) -> None:
        self._length += len(piece)
        if self._length > MAX_TEXT_LENGTH:
            raise EvaluationError(f"the text is longer than {MAX_TEXT_LENGTH} characters")
        self._pieces.append(piece)

    def text(self) -> str:
        return "".join(self._pieces)


@dataclass(frozen=True)
class Loop:
    """Jinja's `loop` variable."""

    items: Sequence[Any]
    index0: int

    @property
    def index(self) -> int:
        return self.index0 + 1

    @property
    def length(self) -> int:
        return len(self.items)

    @property
    def revindex(self) -> int:
        return self.length - self.index0

    @property
    def revindex0(self) -> int:
        return self.revindex - 1

    @property
    def first(self) -> bool:
        return self.index0 == 0

    @property
    def last(self) -> bool:
        return self.revindex == 1

    @property
    def previtem(self) -> Any:
        return UNDEFINED if self.first else self.items[self.index0 - 1]

    @property
    def nextitem(self) -> Any:
        return at(self.items, self.index)


def loop_members(loop: Loop) -> dict[str, Any]:
    """`loop` as a value that can be kept or passed on."""
    names = [name for name, member in vars(Loop).items() if isinstance(member, property)]
    return {name: getattr(loop, name) for name in ("index0", *names)}


def with_loop(items: Sequence[T]) -> Iterator[tuple[Loop, T]]:
    return ((Loop(items, index), item) for index, item in enumerate(items))


def count_up(first: float, stop: float | None = None, step: float = 1) -> tuple[int, ...]:
    """Python's `range`, as a list."""
    bounds = (first,) if stop is None else (first, stop, step)
    if any(number(bound) % 1 != 0 for bound in bounds):
        raise EvaluationError(f"range takes integers, got {bounds}")
    numbers = range(*map(int, bounds))
    if len(numbers) > MAX_LIST_LENGTH:
        raise EvaluationError(f"{numbers} is longer than {MAX_LIST_LENGTH}")
    return tuple(numbers)


def assign(namespace: object, key: str, value: object) -> None:
    """`{% set namespace.key = value %}`."""
    if not isinstance(namespace, dict):
        raise EvaluationError(f"cannot set {key} on {namespace!r}, which is not a namespace")
    namespace[key] = value


def raise_exception(message: object) -> str:
    raise EvaluationError(show(message))
