"""A bounded cache whose hits cost no more than a dictionary's."""

from collections import OrderedDict
from typing import TypeVar

K = TypeVar("K")
V = TypeVar("V")


class Cache(OrderedDict[K, V]):
    """Drops its oldest entry when full. Callers hold the device's lock to add one."""

    def __init__(self, capacity: int) -> None:
        super().__init__()
        self.capacity = capacity

    def add(self, key: K, value: V) -> V:
        while len(self) >= self.capacity:
            self.discard(next(iter(self)))
        self[key] = value
        return value

    def discard(self, key: K) -> None:
        self.pop(key, None)
