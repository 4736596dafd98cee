"""Queues an op, or a recording of several, on given tensors. This is the hot path."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from sys import is_finalizing
from typing import Any

from ..api.host_data.conversion import Demand
from ..api.recordings.tracing import current_trace, recorders, refuse_outside_recording
from ..api.tensor import Form, Tensor
from .device import Device
from .work import Block, Work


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


def launch(routine: Routine, tensors: list[Tensor]) -> list[Tensor]:
    """Queues the routine, and appends the tensors that it creates to `tensors`."""
    engine = routine.engine
    # The leases are held to the end, whatever another thread destroys meanwhile.
    leases: list[Any] = []
    key: list[Any] = [routine]
    for tensor in tensors:
        lease = tensor._lease or tensor._held(routine.names[len(leases)])
        leases.append(lease)
        key.append(lease.block)

    if recorders:
        refuse_outside_recording(leases)
    if engine.user or is_finalizing():
        engine.check_caller()
    with engine.lock:
        for form in routine.created:
            if (new := engine.pool.reuse(form.shelf)) is None:
                with engine.access():
                    new = engine.pool.lease(form.shelf)
            tensors.append(Tensor(form, new))
            key.append(new.block)

        work = engine.bound.get(tuple(key))
        queue = engine.queue
        if work is not None and not work.urgent and queue.weight + work.weight < queue.batch:
            queue.pending += work.commands
            queue.weight += work.weight
        else:
            with engine.access():
                blocks = key[1:]
                for name, block in zip(routine.names, blocks, strict=False):
                    if block.shared:
                        engine.check_shared(block, name)
                queue.add(work or routine.work(blocks))

    if recorders and (trace := current_trace()):
        trace.add(routine, tensors)
    return tensors
