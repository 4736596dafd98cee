"""Gathers the dispatches of many calls into one compute pass and one submit."""

from collections.abc import Callable, Sequence

from ..language.errors import DeviceError
from .encoding import encode, encode_in_one_pass
from .webgpu import GPUCommandEncoder, GPUDevice, GPUPromise, is_destroyed, wait_for
from .work import Command, Work

# An idle GPU gets a small batch, to work on while the host prepares the next. Batches then double
# until a submit's cost vanishes.
_FIRST_BATCH = 16
_FULL_BATCH = 128

# The host waits for the GPU when it is this far ahead, since wgpu frees nothing that is in flight.
_MAX_SUBMITS_IN_FLIGHT = 64
_MAX_BYTES_IN_FLIGHT = 256 * 2**20

# Beside a longer wait, waking up costs little.
_SPIN_SECONDS = 0.01


class Queue:
    """Pending work is a Python list, so a call that fails or is interrupted cannot spoil it.

    Callers hold the device's lock, and except to append to `pending` they hold Ctrl-C back.
    """

    def __init__(self, gpu: GPUDevice, is_software: bool) -> None:
        self.gpu = gpu
        # A software adapter needs the core that polling would take.
        self.spin_seconds = 0 if is_software else _SPIN_SECONDS
        self.pending: list[Command] = []
        self.weight = 0
        self.batch = _FIRST_BATCH
        """The weight at which pending work is submitted."""
        self._submits_in_flight = 0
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
            self.submit(self._encoded(work.commands[start:pause]))
            self.wait()
            start = pause
        self.submit(self._encoded(work.commands[start:]))

    def check(self, commands: Sequence[Command]) -> None:
        """Raises now what wgpu would raise only when the whole batch is finished."""
        encoder = self.gpu.create_command_encoder()
        encode_in_one_pass(encoder, [(*command[:2], 0, 0, 0, None) for command in commands])
        # Empty grids, submitted, because wgpu leaks a command buffer that is merely dropped.
        self._hand_over(encoder)

    def flush(self) -> None:
        if self.pending:
            self.submit(self.encoder())

    def encoder(self) -> GPUCommandEncoder:
        """An encoder with the pending work, which the caller adds to and passes to `submit`."""
        return self._encoded(self.pending)

    def submit(self, encoder: GPUCommandEncoder) -> None:
        self._send(encoder)
        if self._submits_in_flight >= _MAX_SUBMITS_IN_FLIGHT:
            self.wait()

    def wait(self) -> None:
        """Submits what is pending, `write_buffer` included, and blocks until it has run."""
        self._send(self.encoder())
        self.complete(self.gpu.queue.on_submitted_work_done_async)

    def complete(self, request: Callable[..., GPUPromise[None]], *arguments: object) -> None:
        """Asks wgpu for something that follows all submitted work, and blocks on it."""
        try:
            wait_for(request(*arguments), self.gpu, self.spin_seconds)
        except AttributeError as error:  # wgpu reaches for the thread that `destroy` has ended.
            if not is_destroyed(self.gpu):
                raise
            raise DeviceError("the device has been destroyed") from error
        except RuntimeError as error:
            raise DeviceError(f"the device did not finish its work: {error}") from error
        self._submits_in_flight = self._bytes_in_flight = 0
        self.batch = _FIRST_BATCH

    def release_later(self, nbytes: int) -> None:
        """Notes memory that wgpu will free only once the work queued so far has run."""
        self._bytes_in_flight += nbytes
        if self._bytes_in_flight >= _MAX_BYTES_IN_FLIGHT:
            self.wait()

    def _submit_batches(self) -> None:
        # A replay adds many dispatches at once, and an idle GPU should not wait for them all.
        while self.batch < _FULL_BATCH and len(self.pending) >= 2 * self.batch:
            self._hand_over(self._encoded(self.pending[: self.batch]))
            del self.pending[: self.batch]
            self.batch *= 2
        self.batch = min(2 * self.batch, _FULL_BATCH)
        self.flush()

    def _send(self, encoder: GPUCommandEncoder) -> None:
        self._hand_over(encoder)
        # Only now: after a failure, a read must fail too and not return what was never computed.
        self.pending, self.weight = [], 0

    def _hand_over(self, encoder: GPUCommandEncoder) -> None:
        self.gpu.queue.submit([encoder.finish()])
        self._submits_in_flight += 1

    def _encoded(self, commands: Sequence[Command]) -> GPUCommandEncoder:
        encoder = self.gpu.create_command_encoder()
        if commands:
            encode(self.gpu, encoder, commands)
        return encoder
