"""Gathers the dispatches of many calls into one compute pass and one submit."""

from collections.abc import Sequence
from typing import NamedTuple

from .encoding import listeners, submit_profiled
from .uniforms import Uniforms
from .uploads import Uploads
from .webgpu import Copy, Driver, GPUDevice
from .work import Command, Work

# An idle GPU gets a small batch, to work on while the host prepares the next. Batches then double
# until a submit's cost vanishes.
_FIRST_BATCH = 16
_FULL_BATCH = 128
# A program that has started a read keeps the GPU busy itself: its work goes with the next read.
_PACED_BATCH = 1024

# The host waits for the GPU when it is this far ahead, since wgpu frees nothing that is in flight.
_MAX_SUBMITS_IN_FLIGHT = 64
_MAX_BYTES_IN_FLIGHT = 256 * 2**20

# Beside a longer wait, waking up costs little.
_SPIN_SECONDS = 0.01


class Mark(NamedTuple):
    """A submit that can be waited for apart from later ones."""

    ordinal: int
    driver_index: int | None
    """A profiled submit has none."""


class Queue:
    """Pending work is a Python list, so a call that fails or is interrupted cannot spoil it.

    Callers hold the device's lock, and except to append to `pending` they hold Ctrl-C back.
    """

    def __init__(self, gpu: GPUDevice, is_software: bool) -> None:
        self.gpu = gpu
        # A software adapter needs the core that polling would take.
        self.driver = Driver(gpu, 0 if is_software else _SPIN_SECONDS)
        self.pending: list[Command] = []
        self.uploads = Uploads(gpu, self.driver)
        """They come before all pending work."""
        self.uniforms = Uniforms(gpu, self.uploads)
        self.weight = 0
        self.batch = _FIRST_BATCH
        """The weight at which pending work is submitted."""
        self._submits = self._submits_done = 0
        self._driver_index: int | None = None
        self._bytes_in_flight = 0

    def add(self, work: Work) -> None:
        if not work.urgent:
            self.pending += work.commands
            self.weight += work.weight
            if self.weight >= self.batch:
                self._submit_batches()
            return
        # On its own, so that a fault in someone else's buffer cannot cost the earlier calls.
        self.flush()
        start = 0
        for pause in work.pauses:
            self._hand_over(work.commands[start:pause])
            self.wait()
            start = pause
        self._hand_over(work.commands[start:])
        self._keep_pace()

    def takes_upload(self, nbytes: int) -> bool:
        """One would overtake pending work, which may still read its block's former content."""
        return not self.pending and nbytes <= self.uploads.room

    def check(self, commands: Sequence[Command]) -> None:
        """Raises now what wgpu would raise only when the whole batch is finished."""
        # Empty grids, submitted, because wgpu leaks a command buffer that is merely dropped.
        self.driver.submit([(*command[:2], 0, 0, 0, None) for command in commands])
        self._submits += 1

    def flush(self) -> None:
        if self.pending or self.uploads.waiting:
            self.submit()

    def submit(self, copies: Sequence[Copy] = ()) -> None:
        """Submits the pending work, and the copies after it."""
        self._send(copies)
        self._keep_pace()

    def submit_marked(self, copies: Sequence[Copy]) -> Mark:
        self.submit(copies)
        self.batch = _PACED_BATCH
        return Mark(self._submits, self._driver_index)

    def note_done(self, mark: Mark) -> None:
        self._submits_done = max(self._submits_done, mark.ordinal)
        if self._submits_done == self._submits:
            self.note_idle()

    def wait(self) -> None:
        """Submits what is pending, and blocks until it has run."""
        self._send()
        self.driver.wait()
        self.note_idle()

    def note_idle(self) -> None:
        self._submits_done, self._bytes_in_flight = self._submits, 0
        self.batch = _FIRST_BATCH

    def release_later(self, nbytes: int) -> None:
        """Notes memory that wgpu will free only once the work queued so far has run."""
        self._bytes_in_flight += nbytes
        if self._bytes_in_flight >= _MAX_BYTES_IN_FLIGHT:
            self.wait()

    def _submit_batches(self) -> None:
        # A replay adds many dispatches at once, and an idle GPU should not wait for them all.
        while self.batch < _FULL_BATCH and len(self.pending) >= 1.5 * self.batch:
            self._hand_over(self.pending[: self.batch])
            del self.pending[: self.batch]
            self.batch *= 2
        self.batch = min(2 * self.batch, _FULL_BATCH)
        self.flush()

    def _keep_pace(self) -> None:
        if self._submits - self._submits_done >= _MAX_SUBMITS_IN_FLIGHT:
            self.wait()

    def _send(self, copies: Sequence[Copy] = ()) -> None:
        self._hand_over(self.pending, copies)
        # Only now: after a failure, a read must fail too and not return what was never computed.
        self.pending, self.weight = [], 0

    def _hand_over(self, commands: Sequence[Command], copies: Sequence[Copy] = ()) -> None:
        self.uniforms.write()
        uploads = self.uploads.stage() if self.uploads.waiting else ()
        if listeners and commands:
            submit_profiled(self.gpu, self.driver, commands, copies, uploads)
            self._driver_index = None
        else:
            self._driver_index = self.driver.submit(commands, copies, uploads)
        self.uploads.note_sent()
        self._submits += 1
