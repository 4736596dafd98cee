"""To the search, a variadic input is a row of ports, all but the first of them optional."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import TypeVar

from ..runtime.planning.definition import Input, Output
from ..runtime.planning.variadic import item_name, port_name

T = TypeVar("T")

ITEMS = 12
"""More than the eight storage buffers that WebGPU promises a pass."""


def as_ports(port: Input) -> Iterator[Input]:
    if not port.variadic:
        yield port
        return
    for index in range(ITEMS):
        yield replace(port, name=item_name(port.name, index), optional=port.optional or index > 0)


def counts(names: Iterable[str]) -> Counter[str]:
    """How many tensors each variadic port has."""
    return Counter(port_name(name) for name in names if name != port_name(name))


def without_gaps(tensors: Mapping[str, T]) -> dict[str, T]:
    """Numbers each variadic port's tensors anew, in their order."""
    taken, renamed = Counter[str](), {}
    for name, tensor in tensors.items():
        port = port_name(name)
        renamed[name if name == port else item_name(port, taken[port])] = tensor
        taken[port] += 1
    return renamed


def omissions(ports: Iterable[Input | Output]) -> list[list[list[str]]]:
    """For each declared port that has a choice: the names that a request may leave out."""
    optional: dict[str, list[str]] = {}
    for port in ports:
        if port.optional:
            optional.setdefault(port_name(port.name), []).append(port.name)
    return [[names[kept:] for kept in range(len(names) + 1)] for names in optional.values()]
