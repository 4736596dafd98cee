"""A schedule as one routine."""

from __future__ import annotations

import copy
from collections.abc import Collection, Mapping, Sequence
from itertools import groupby

from ..graph.schedule import Schedule
from ..planning.layout import Demand
from .device import Device
from .forms import form_of
from .routine import Routine
from .work import Block, Work

_BINDINGS_PER_CALL = 8
_INTERMEDIATES = 1
"""The pool's level for them. Each call's own scratch memory is at level 0."""

_Part = tuple[Routine, Sequence[int]]
"""A routine, and the positions of its blocks in the row of the one that contains it."""


class Scheduled(Routine):
    """It takes the schedule's inputs and then its constants, and creates its results."""

    title = "graph"

    def __init__(
        self,
        device: Device,
        schedule: Schedule,
        routines: Sequence[Routine],
        names: Sequence[str],
        varying: Collection[int] = (),
    ) -> None:
        """`routines` has one for each node. Those numbered in `varying` may be replaced."""
        super().__init__(device, names, [form_of(device, each.spec) for each in schedule.results])
        self.schedule = schedule
        self.routines = routines
        positions = schedule.positions
        self._rows = [[positions[memory] for memory in node.memories] for node in schedule.nodes]
        written = (positions[memory] for node in schedule.nodes for memory in node.written)
        self.written = {at for at in written if at < len(names)}
        self.demands = self._joint_demands()

        # A row of calls that no run changes is joined, so new inputs cost it one look-up.
        changing = {*schedule.inputs, *schedule.results}
        steady = [
            index not in varying and changing.isdisjoint(node.memories)
            for index, node in enumerate(schedule.nodes)
        ]
        self._parts: dict[int, _Part] = {}
        """By the number of the first node in each."""
        for joined, run in groupby(range(len(routines)), steady.__getitem__):
            parts = {index: (routines[index], self._rows[index]) for index in run}
            self._parts |= {min(parts): _join(list(parts.values()))} if joined else parts

        # A run that overflowed the cache would push out its own bind groups before their next use.
        cache = self.engine.bound
        cache.capacity = max(cache.capacity, _BINDINGS_PER_CALL * len(routines))

    def varied(self, replacements: Mapping[int, Routine]) -> Scheduled:
        """The same schedule with other routines for some varying nodes. The rest stay bound."""
        other = copy.copy(self)
        other.routines = [replacements.get(index, each) for index, each in enumerate(self.routines)]
        other._parts = self._parts | {i: (new, self._rows[i]) for i, new in replacements.items()}
        other.demands = other._joint_demands()
        return other

    def bind(self, blocks: Sequence[Block]) -> Work:
        row = [*blocks, *self.engine.pool.scratch(self.schedule.buffers, _INTERMEDIATES)]
        return _bind(self._parts.values(), row)

    def _joint_demands(self) -> dict[int, Demand]:
        demands: dict[int, Demand] = {}
        for routine, row in zip(self.routines, self._rows, strict=True):
            for position, demand in routine.demands.items():
                if (at := row[position]) < len(self.schedule.inputs):
                    demands[at] = demands.get(at, demand) & demand
        return demands


class _Joined(Routine):
    def __init__(self, parts: Sequence[_Part]) -> None:
        super().__init__(parts[0][0].device, (), ())
        self._parts = parts

    def bind(self, blocks: Sequence[Block]) -> Work:
        return _bind(self._parts, blocks)


def _join(parts: Sequence[_Part]) -> _Part:
    used = list(dict.fromkeys(position for _, row in parts for position in row))
    local = {position: index for index, position in enumerate(used)}
    return _Joined([(routine, [local[at] for at in row]) for routine, row in parts]), used


def _bind(parts: Collection[_Part], row: Sequence[Block]) -> Work:
    works = [routine.work([row[at] for at in positions]) for routine, positions in parts]
    # Also the blocks that no part binds, for the cache's key holds them.
    return Work.join([Work((), 0, row), *works])
