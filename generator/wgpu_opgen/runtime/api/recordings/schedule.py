"""Turns the calls of a trace into one routine, whose intermediates share memory."""

from collections.abc import Mapping, Sequence
from itertools import groupby

from ...gpu.device import Device, as_device
from ...gpu.forms import Form
from ...gpu.memory import Shelf
from ...gpu.routine import Routine
from ...gpu.work import Block, Work
from ...planning.layout import Demand
from ..tracing.trace import Call, Trace, Value

_BINDINGS_PER_CALL = 8


class _Sequence(Routine):
    """Routines in a row. Each takes its blocks by position, from the sequence's and its scratch."""

    def __init__(
        self,
        device: Device,
        parts: Sequence[tuple[Routine, Sequence[int]]],
        names: Sequence[str] = (),
        created: Sequence[Form] = (),
        scratch: Sequence[int] = (),
    ) -> None:
        super().__init__(device, names, created)
        self.level = 1 + max((routine.level for routine, _ in parts), default=0)
        self._parts = parts
        self._scratch = scratch

    def bind(self, blocks: Sequence[Block]) -> Work:
        row = [*blocks, *self.engine.pool.scratch(self._scratch, self.level)]
        parts = [routine.work([row[i] for i in positions]) for routine, positions in self._parts]
        return Work.join([Work((), 0, row), *parts])


def schedule(
    trace: Trace, inputs: Sequence[Value], returned: Sequence[Value], names: Sequence[str]
) -> tuple[Routine, Mapping[Value, int]]:
    """A routine that takes the inputs and constants, and the position of each value in it."""
    given = [*inputs, *trace.constants]
    tensors = list(dict.fromkeys([*given, *returned]))
    created = tensors[len(given) :]
    placed = {value: position for position, value in enumerate(tensors)}
    positions, scratch = _place_intermediates(trace.calls, placed)
    parts = _parts(trace.calls, positions, changing={*inputs, *created})
    forms = [value.form for value in created]
    routine = _Sequence(as_device(trace.device), parts, names, forms, scratch)

    demands: dict[int, Demand] = {}
    written = set()
    for call in trace.calls:
        for position, demand in call.routine.demands.items():
            if (at := positions[call.values[position]]) < len(inputs):
                demands[at] = demands.get(at, demand) & demand
        written |= {positions[call.values[position]] for position in call.routine.written}
    routine.demands = demands
    routine.written = {at for at in written if at < len(given)}

    # A replay that overflowed the cache would push out its own bind groups before their next use.
    cache = routine.engine.bound
    cache.capacity = max(cache.capacity, _BINDINGS_PER_CALL * len(trace.calls))
    return routine, placed


def _place_intermediates(
    calls: Sequence[Call], placed: dict[Value, int]
) -> tuple[dict[Value, int], list[int]]:
    """Positions for all values, and the sizes of the scratch blocks that intermediates share."""
    last_use = {value: index for index, call in enumerate(calls) for value in call.values}
    positions = dict(placed)
    sizes: list[int] = []
    free: dict[Shelf, list[int]] = {}
    for index, call in enumerate(calls):
        intermediates = [value for value in dict.fromkeys(call.values) if value not in placed]
        for value in intermediates:
            if value in positions:
                continue
            if vacant := free.get(value.form.shelf):
                positions[value] = vacant.pop()
            else:
                positions[value] = len(placed) + len(sizes)
                sizes.append(value.form.shelf.size)
        for value in intermediates:
            if last_use[value] == index:
                free.setdefault(value.form.shelf, []).append(positions[value])
    return positions, sizes


def _parts(
    recorded: Sequence[Call], positions: dict[Value, int], changing: set[Value]
) -> list[tuple[Routine, Sequence[int]]]:
    """Joins each run of calls that no replay changes, so new inputs cost it one look-up."""
    parts: list[tuple[Routine, Sequence[int]]] = []
    for steady, run in groupby(recorded, lambda call: changing.isdisjoint(call.values)):
        calls = [(call.routine, [positions[value] for value in call.values]) for call in run]
        if not steady:
            parts += calls
            continue
        used = list(dict.fromkeys(position for _, row in calls for position in row))
        local = {position: index for index, position in enumerate(used)}
        inner = [(routine, [local[position] for position in row]) for routine, row in calls]
        parts.append((_Sequence(calls[0][0].device, inner), used))
    return parts
