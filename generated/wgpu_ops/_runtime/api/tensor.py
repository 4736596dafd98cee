"""Arrays that live on the GPU, and the launch of a routine on them."""

from __future__ import annotations

import math
from collections.abc import Iterable
from sys import is_finalizing
from typing import Any, SupportsIndex

from ..gpu import kernels
from ..gpu.assignment import Assignment
from ..gpu.device import Device
from ..gpu.forms import Form, form_of
from ..gpu.memory import Lease
from ..gpu.routine import Routine
from ..gpu.steps import Slot
from ..gpu.webgpu import BufferBinding, GPUBuffer
from ..language.errors import ArgumentError
from ..planning.buffers import padded
from ..planning.spec import Shape, TensorSpec, reshaped
from .array_methods import ArrayMethods
from .host_data import elements
from .reading import PendingRead, Readable
from .tracing.active import (
    current_trace,
    recorder_is_foreign,
    recorders,
    refuse_outside_recording,
    refuse_while_recording,
)


class Tensor(ArrayMethods, Readable):
    """A row-major array on a GPU. `tensor`, `empty`, `wrap` and ops make them."""

    __slots__ = ("__weakref__", "_form", "_lease")

    def __init__(self, form: Form, lease: Lease) -> None:
        self._form = form
        self._lease: Lease | None = lease

    @property
    def spec(self) -> TensorSpec:
        return self._form.spec

    @property
    def shape(self) -> Shape:
        return self._form.spec.shape

    @property
    def dtype(self) -> str:
        return self._form.spec.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        """The size on the GPU, where int16 takes four bytes an element."""
        return self._form.nbytes

    @property
    def device(self) -> Device:
        return self._form.device

    @property
    def memory(self) -> object:
        """The same object for a tensor and its reshapes, and no other. It holds their memory."""
        return self._held()

    def reshape(self, shape: Iterable[SupportsIndex] | int, *more: int) -> Tensor:
        """The same memory with another shape, in which one size may be -1."""
        spec = TensorSpec(reshaped(self.shape, (shape, *more) if more else shape), self.dtype)
        return Tensor(form_of(self.device, spec), self._held())

    def destroy(self) -> None:
        """Gives up the memory, which is free once the tensor's reshapes have done so too.

        Calls already made still get their results. Dropping the last reference does the same.
        """
        self._lease = None

    def start_read(self) -> PendingRead:
        """Starts reading what the tensor holds after the calls so far, and does not wait."""
        lease = self._held_to("read a tensor")
        with self._form.engine.access():
            return PendingRead(self._form, self._buffer_to_read(lease))

    def gpu_buffer(self) -> BufferBinding:
        """The tensor's `buffer`, `offset` and `size`, with all work on it submitted.

        The buffer is never reused for another tensor, and may be larger than `size`. From now on
        calls that use the tensor are submitted at once, so they stay in order with your own work.
        """
        # This is also how another package's recording takes the tensor, by reference.
        lease = self._held() if recorder_is_foreign() else self._held_to("share a tensor's buffer")
        engine = self._form.engine
        with engine.access():
            engine.queue.flush()
            engine.pool.give_away(lease.block)
        size = max(4, padded(self.nbytes))
        return BufferBinding(buffer=lease.block.buffer, offset=lease.block.offset, size=size)

    def __bool__(self) -> bool:
        """Reads the tensor's one element."""
        if self.size != 1:
            raise ArgumentError(
                f"only a tensor of one element is true or false, and this one is {self.spec}; "
                'to test whether there is a tensor, use "is not None"'
            )
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __dlpack__(self, **options: Any) -> Any:
        """A copy on the CPU, as for `torch.from_dlpack`."""
        return self.__array__(copy=options.pop("copy", None)).__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return elements.DLPACK_CPU, 0

    def __copy__(self) -> Tensor:
        return duplicate(self)

    def __deepcopy__(self, memo: object) -> Tensor:
        return self.__copy__()

    def __repr__(self) -> str:
        # No values: a debugger or a log line must not wait for the GPU.
        state = "destroyed" if self._lease is None else f"on {self.device.name}"
        return f"<Tensor {self.spec} {state}>"

    def _held(self, name: str = "the tensor") -> Lease:
        lease = self._lease
        if lease is None:
            raise ArgumentError(f"{name} has been destroyed")
        return lease

    def _held_to(self, action: str) -> Lease:
        """For an action that no recording could repeat."""
        if recorders:
            refuse_while_recording(action)
            refuse_outside_recording([self._held()])
        return self._held()

    def _read_into(self, data: memoryview) -> None:
        lease, engine = self._held_to("read a tensor"), self._form.engine
        if not data and not engine.faults.armed:
            return
        with engine.access():
            buffer = self._buffer_to_read(lease)
            (engine.faults if engine.faults.armed else engine.transfers).read(buffer, data)
            engine.pool.trim()

    def _buffer_to_read(self, lease: Lease) -> GPUBuffer:
        engine, block = self._form.engine, lease.block
        if not (block.shared and self.nbytes):
            return block.buffer
        # Its holder may have destroyed it, which aborts a copy but only fails a binding.
        engine.check_shared(block, "the tensor")
        blocks = [*engine.pool.scratch([self.nbytes]), block]
        target, source = Slot(0, self.nbytes), Slot(1, self.nbytes)
        for step in kernels.assign(engine.compiler, None, target, kernels.COPY, source):
            engine.queue.add(step.bind(engine.gpu, blocks))
        return blocks[0].buffer


def launch(routine: Routine, tensors: list[Tensor]) -> list[Tensor]:
    """Queues the routine, and appends the tensors that it creates. This is the hot path."""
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
            if work.checks:
                engine.faults.arm()
            queue.pending += work.commands
            queue.weight += work.weight
        else:
            with engine.access():
                blocks = key[1:]
                for name, block in zip(routine.names, blocks, strict=False):
                    if block.shared:
                        engine.check_shared(block, name)
                work = work or routine.work(blocks)
                if work.checks:
                    engine.faults.arm()
                queue.add(work)

    if recorders and (trace := current_trace()):
        trace.add(routine, [(tensor._form, tensor._held()) for tensor in tensors])
    return tensors


def duplicate(source: Tensor) -> Tensor:
    return launch(Assignment.of(source._form, kernels.COPY), [source])[-1]
