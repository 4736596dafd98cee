"""Reads what an object holds, without running any code of its class."""

from collections.abc import Iterator
from contextlib import suppress
from types import MemberDescriptorType
from typing import Any


def own_attributes(value: object) -> dict[str, Any]:
    try:
        attributes: dict[str, Any] = object.__getattribute__(value, "__dict__")
    except AttributeError:
        return {}
    return attributes


def filled_slots(value: object) -> Iterator[tuple[MemberDescriptorType, Any]]:
    for cls in type(value).__mro__:
        for slot in list(vars(cls).values()):
            if isinstance(slot, MemberDescriptorType):
                with suppress(AttributeError):
                    yield slot, slot.__get__(value)
