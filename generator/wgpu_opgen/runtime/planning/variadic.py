"""Requests and plans name each tensor of a variadic port on its own, as in `inputs[2]`."""

import itertools
from collections.abc import Container, Iterable, Mapping
from typing import Any


def item_name(port: str, index: int) -> str:
    return f"{port}[{index}]"


def port_name(name: str) -> str:
    """The port of a tensor, be that variadic or not."""
    return name.partition("[")[0]


def items_among(port: str, names: Container[str]) -> list[str]:
    """The tensors of a variadic port, in order."""
    every_item = (item_name(port, index) for index in itertools.count())
    return list(itertools.takewhile(names.__contains__, every_item))


def itemized(port: str, items: Iterable[Any]) -> dict[str, Any]:
    return {item_name(port, index): item for index, item in enumerate(items)}


def grouped(tensors: Mapping[str, Any]) -> dict[str, Any]:
    """By port, with a list for a variadic one."""
    return {
        port: tensors[port] if port in tensors else [tensors[k] for k in items_among(port, tensors)]
        for port in dict.fromkeys(map(port_name, tensors))
    }
