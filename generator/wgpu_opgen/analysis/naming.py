"""Python names and annotations. No text of a manifest becomes code except through here."""

import keyword
import re
from collections.abc import Callable, Container, Iterable
from operator import attrgetter

from ..syntax.nodes import Apply, Expr, Invoke, walk
from ..syntax.types import Kind, Record, Type

ANNOTATION_NAMES = ("bool", "dict", "float", "int", "object", "str", "tuple")
BUILTIN_NAMES = ("abs", "all", "any", "enumerate", "len", "range", "sum", "zip")
"""The functions of Python's own that expressions call."""
_LONGEST_NAME = 80


def snake_case(name: str) -> str:
    """Lower-case ASCII that starts with a letter."""
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", "_", name)
    words = re.sub(r"[^A-Za-z0-9]+", "_", words)[:_LONGEST_NAME].strip("_").lower()
    return words if words[:1].isalpha() else f"value_{words}".rstrip("_")


def citing(description: str, python_names: Container[str]) -> str:
    """The description, with each `sourceName` in it spelt as in the Python beside it."""

    def respelt(cited: re.Match[str]) -> str:
        name = snake_case(cited[1])
        return f"`{name}`" if name in python_names else cited[0]

    return re.sub(r"`([a-z]\w*)`", respelt, description)


def pascal_case(name: str) -> str:
    return "".join(word.capitalize() for word in snake_case(name).split("_"))


class Names:
    """The names of one Python scope."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = {*keyword.kwlist, *taken}

    def __contains__(self, name: str) -> bool:
        return name in self._taken

    def reserve(self, names: Iterable[str]) -> None:
        self._taken.update(names)

    def claim(self, *candidates: str) -> str:
        """The first free candidate, or else the last one with a suffix."""
        stem = candidates[-1]
        name = next((name for name in (*candidates, f"{stem}_") if name not in self), None)
        number = 2
        while name is None or name in self:
            name, number = f"{stem}_{number}", number + 1
        self._taken.add(name)
        return name


def functions_in(expressions: Iterable[Expr]) -> set[str]:
    """The functions of the runtime and of libraries that a local variable must not hide."""
    parts = [part for expression in expressions for part in walk(expression)]
    macros = {part.macro.name for part in parts if isinstance(part, Invoke) and part.macro.module}
    return macros | {part.function.__name__ for part in parts if isinstance(part, Apply)}


def annotation(value: Type, name_of: Callable[[Record], str] = attrgetter("name")) -> str:
    """Undefined and none are typed as Any, so they need no mention."""
    if value.record:
        return name_of(value.record)
    if value.kind is Kind.LIST and value.element is not None:
        return f"tuple[{annotation(value.element, name_of)}, ...]"
    if value.kind is Kind.PORT and value.element is not None:
        return f"HostPort[{annotation(value.element)}]"
    if value.kind is Kind.NUMBER:
        return "int" if value.whole else "float"
    return {
        Kind.BOOL: "bool",
        Kind.STRING: "str",
        Kind.MAP: "dict[str, Any]",
        Kind.PORT: "Port",
        Kind.PORTS: "Ports",
        Kind.SCRATCH: "Scratch",
        Kind.FEATURES: "Collection[str]",
        Kind.DEVICE: "DeviceInfo",
        Kind.LOOP: "Loop",
        Kind.MACRO: "Callable[..., str]",
    }.get(value.kind, "Any")
