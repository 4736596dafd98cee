"""The calls that a recorded function makes, and the memory that they pass between them."""

from __future__ import annotations

import gc
import weakref
from collections.abc import Callable, Sequence

from ...gpu.device import Device, as_device
from ...gpu.forms import Form
from ...gpu.memory import Lease
from ...gpu.routine import Routine
from ...gpu.scheduled import Scheduled
from ...graph.dataflow import Dataflow, Memory
from ...language.errors import ArgumentError
from ...planning.spec import TensorSpec
from ..host_data.elements import HostArray
from .captures import Captures

Guard = Callable[[], None]
"""Raises if something that a recording took as fixed has changed."""


class Trace:
    """Collects the calls that one thread makes, as a graph whose actions are routines."""

    def __init__(self, device: Device | None, captures: Captures) -> None:
        self.device = device
        self.captures = captures
        self.flow = Dataflow()
        self.fixed: set[Memory] = set()
        """What follows from host data alone, and so is the same on every run."""
        self.guards: list[Guard] = []
        """Those of the recordings that were replayed inside this one."""
        # Weak, so that intermediates are freed as early as in a plain run.
        self._memories = weakref.WeakKeyDictionary[Lease, Memory]()

    def add_input(self, form: Form, lease: Lease) -> None:
        self._memories[lease] = self.flow.add_input(form.spec)

    def find(self, form: Form, lease: Lease) -> Memory:
        """Memory that the function was not given and did not create is a constant."""
        memory = self._memories.get(lease)
        if memory is None:
            self._keep_to(form.device)
            memory = self._memories[lease] = self.flow.add_constant(form.spec, lease)
        return memory

    def computes(self, lease: Lease) -> bool:
        """Whether this is an input or a result, which a replay would give other values."""
        memory = self._memories.get(lease)
        return memory is not None and not memory.is_constant

    def add(self, routine: Routine, tensors: Sequence[tuple[Form, Lease]]) -> None:
        self._keep_to(routine.device)
        if routine.plan and not (routine.created or routine.written or routine.plan.checks):
            return  # It only makes views.
        given = [self.find(*each) for each in tensors[: len(routine.names)]]
        specs = [form.spec for form, _ in tensors[: len(given)]]
        created = self._add_nodes(routine, given, specs)
        for (_, lease), memory in zip(tensors[len(given) :], created, strict=True):
            self._memories[lease] = memory

    def add_upload(self, form: Form, lease: Lease, array: HostArray) -> None:
        self.fixed.add(self.find(form, lease))
        self.captures.add(array)

    def survivors(self) -> dict[Lease, Memory]:
        """The inputs and results that something still holds."""
        if any(not memory.is_constant for memory in self._memories.values()):
            gc.collect()
        return {lease: each for lease, each in self._memories.items() if not each.is_constant}

    def guard_kept(self, lease: Lease, memory: Memory) -> Guard:
        """For a tensor that the function made or was given, and kept.

        One run cannot show whether the next would use that tensor or make another. The two agree
        only for a tensor that is the same on every run, and only until something writes to it.
        """
        kept = f"the recorded function kept a {memory.spec} tensor"
        if memory not in self.fixed:
            raise ArgumentError(
                f"{kept}, which a replay would not update. Return it, or make it before recording "
                "and write to it with out=. For a cache, call the function once before recording"
            )
        engine, block, held = as_device(self.device)._engine, lease.block, weakref.ref(lease)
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

    def _keep_to(self, device: Device) -> None:
        self.device = self.device or device
        if device is not self.device:
            raise ArgumentError("a recording must keep to one device, that of its inputs")

    def _add_nodes(
        self, routine: Routine, given: Sequence[Memory], specs: Sequence[TensorSpec]
    ) -> Sequence[Memory]:
        """Returns what the routine creates. A replay's calls join ours, and share memory."""
        if isinstance(routine, Scheduled):
            inner = routine.schedule
            ours = dict(zip((*inner.inputs, *inner.constants), given, strict=True))
            for node, part in zip(inner.nodes, routine.routines, strict=True):
                created = self._add_nodes(part, [ours[memory] for memory in node.given], node.specs)
                ours.update(zip(node.created, created, strict=True))
            return [ours[memory] for memory in inner.results]
        new = [form.spec for form in routine.created]
        plan, written = routine.plan, routine.written
        node = self.flow.add_node(routine.title, plan, given, specs, new, written, routine)
        self.fixed.difference_update(node.written)
        if self.fixed.issuperset(given):
            self.fixed.update(node.created)
        return node.created
