"""What ops, copies and recordings have in common: work that waits only for its blocks."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from .device import Device
from .forms import Form
from .work import Block, Work


class Demand(NamedTuple):
    """What an input asks of host data, beyond that it fits the dtype."""

    low: float = -math.inf
    high: float = math.inf
    """Elements lie in the half-open range."""
    exact: bool = False
    """Whether rounding to float16 is refused: this is the op's data, and not a weight."""

    def __and__(self, other: Demand) -> Demand:
        low, high = max(self.low, other.low), min(self.high, other.high)
        return Demand(low, high, self.exact or other.exact)


class Routine(ABC):
    """Something to run on a row of blocks: those of the given tensors, then those it creates."""

    def __init__(self, device: Device, names: Sequence[str], created: Sequence[Form]) -> None:
        self.device = device
        self.engine = device._engine
        self.names = names
        """What errors call each given tensor."""
        self.created = created
        self.demands: Mapping[int, Demand] = {}
        """By position: what host data must keep to."""
        self.written: Collection[int] = ()
        """The positions of the given tensors that it writes to."""
        self.level = 0
        """Above the level of any routine inside this one, so that their scratch memory differs."""

    @abstractmethod
    def bind(self, blocks: Sequence[Block]) -> Work:
        """Makes the work anew."""

    def work(self, blocks: Sequence[Block]) -> Work:
        key = (self, *blocks)
        work = self.engine.bound.get(key)
        if work is None:
            work = self.engine.bound.add(key, self.bind(blocks))
            for position in self.written:
                blocks[position].writers += 1
        return work
