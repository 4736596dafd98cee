"""What ops, copies and recordings have in common: work that waits only for its blocks."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING

from ..planning.layout import Demand
from .device import Device
from .forms import Form
from .work import Block, Work

if TYPE_CHECKING:
    from ..planning.plan import Plan


class Routine(ABC):
    """Something to run on a row of blocks: those of the given tensors, then those it creates."""

    title: str
    """What a schedule calls it."""
    plan: Plan | None = None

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
