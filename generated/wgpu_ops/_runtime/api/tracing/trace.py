"""The calls that a recorded function makes, and the memory that they pass between them."""

from __future__ import annotations

import dataclasses
import gc
import weakref
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ...gpu.device import Device
from ...gpu.forms import Form
from ...gpu.memory import Lease
from ...gpu.routine import Routine
from ...language.errors import ArgumentError
from ..host_data.elements import HostArray
from .captures import Captures

Guard = Callable[[], None]
"""Raises if something that a recording took as fixed has changed."""


@dataclasses.dataclass(eq=False)
class Value:
    """A piece of memory, as the recorded function saw it."""

    form: Form
    constant: Lease | None = None
    """For memory that no replay creates or is given: the lease that keeps it alive."""
    fixed: bool = False
    """Whether it follows from host data alone, and so is the same on every run."""


class Call(NamedTuple):
    routine: Routine
    values: Sequence[Value]


class Trace:
    """Collects the calls that one thread makes."""

    def __init__(self, device: Device | None, captures: Captures) -> None:
        self.device = device
        self.captures = captures
        self.calls: list[Call] = []
        self.constants: list[Value] = []
        self.guards: list[Guard] = []
        """Those of the recordings that were replayed inside this one."""
        # Weak, so that intermediates are freed as early as in a plain run.
        self._values = weakref.WeakKeyDictionary[Lease, Value]()

    def define(self, form: Form, lease: Lease) -> Value:
        value = self._values[lease] = Value(form)
        return value

    def find(self, form: Form, lease: Lease) -> Value:
        value = self._values.get(lease)
        if value is None:
            value = self._values[lease] = Value(form, constant=lease)
            self.constants.append(value)
        return value

    def computes(self, lease: Lease) -> bool:
        """Whether this is an input or a result, which a replay would give other values."""
        value = self._values.get(lease)
        return value is not None and value.constant is None

    def add(self, routine: Routine, tensors: Sequence[tuple[Form, Lease]]) -> None:
        self.device = self.device or routine.device
        if routine.device is not self.device:
            raise ArgumentError("a recording must keep to one device, that of its inputs")
        given = [self.find(*each) for each in tensors[: len(routine.names)]]
        created = [self.define(*each) for each in tensors[len(given) :]]
        for position in routine.written:
            given[position].fixed = False
        fixed = all(value.fixed for value in given)
        for value in created:
            value.fixed = fixed
        self.calls.append(Call(routine, given + created))

    def add_upload(self, form: Form, lease: Lease, array: HostArray) -> None:
        self.find(form, lease).fixed = True
        self.captures.add(array)

    def survivors(self) -> dict[Lease, Value]:
        """The inputs and results that something still holds."""
        if any(value.constant is None for value in self._values.values()):
            gc.collect()
        return {lease: value for lease, value in self._values.items() if value.constant is None}


def guard_kept(lease: Lease, value: Value) -> Guard:
    """For a tensor that the function made or was given, and kept.

    One run cannot show whether the next would use that tensor or make another. The two agree only
    for a tensor that is the same on every run, and only until something writes to it.
    """
    kept = f"the recorded function kept a {value.form.spec} tensor"
    if not value.fixed:
        raise ArgumentError(
            f"{kept}, which a replay would not update. Return it, or make it before recording "
            "and write to it with out=. For a cache, call the function once before recording"
        )
    engine, block, held = value.form.engine, lease.block, weakref.ref(lease)
    with engine.access():
        engine.bound.forget(block)  # So that the next write is counted.
        writers = block.writers

    def guard() -> None:
        if (block.writers != writers or block.shared) and held() is not None:
            raise ArgumentError(
                f"{kept}, which has since been written to or handed out; "
                "record the function again, now that the tensor exists"
            )

    return guard
