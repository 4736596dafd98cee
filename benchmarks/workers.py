"""Worker processes, so that contestants compile side by side and a crash costs only one case."""

import multiprocessing
import os
import pkgutil
import signal
import time
from multiprocessing.connection import Connection
from typing import Any

_CONTEXT = multiprocessing.get_context("spawn")
_TIMEOUT_SECONDS = 120
_SECONDS_TO_STOP = 1
_CHECKS_AT_ONCE = 4

CHECK_SLOT = "the check slot"
"""As an argument, stands for a semaphore that all workers share, which cannot be sent itself."""


class WorkerError(Exception):
    """The function raised, or its process died or hung."""


def start_workers(counts: dict[str, int]) -> dict[str, list["Worker"]]:
    # Workers are the parallelism here. Pools of their own would only compete for the cores.
    os.environ |= {"OMP_NUM_THREADS": "1", "TORCHINDUCTOR_COMPILE_THREADS": "1"}
    slots = _CONTEXT.Semaphore(_CHECKS_AT_ONCE)
    return {name: [Worker(slots) for _ in range(count)] for name, count in counts.items()}


def stop_workers(workers: list["Worker"]) -> None:
    for worker in workers:
        worker.ask_to_stop()
    deadline = time.monotonic() + _SECONDS_TO_STOP
    for worker in workers:
        worker.stop(max(0, deadline - time.monotonic()))


class Worker:
    def __init__(self, slots: Any) -> None:
        self._slots = slots
        self._stopped = False
        self._start()

    def call(self, function: str, *arguments: object) -> Any:
        """Calls "module:function" in the worker, so that this process need not import it."""
        try:
            self._pipe.send((function, arguments))
            if not self._pipe.poll(_TIMEOUT_SECONDS):
                raise TimeoutError
            failure, result = self._pipe.recv()
        except (EOFError, OSError) as error:
            if self._stopped:
                raise
            self._slots.release()  # It may have held one, and one too many does no harm.
            self.restart()
            hung = isinstance(error, TimeoutError)
            raise WorkerError(f"took over {_TIMEOUT_SECONDS} s" if hung else "crashed") from None
        if failure:
            raise WorkerError(failure)
        return result

    def restart(self) -> None:
        """Frees all that the process holds."""
        self.stop()
        self._start()

    def ask_to_stop(self) -> None:
        self._stopped = True
        self._pipe.close()

    def stop(self, patience: float = 0) -> None:
        self._process.join(patience)
        self._process.kill()
        self._process.join()

    def _start(self) -> None:
        self._pipe, other_end = _CONTEXT.Pipe()
        self._process = _CONTEXT.Process(target=_serve, args=(other_end, self._slots), daemon=True)
        self._process.start()
        other_end.close()


def _serve(pipe: Connection, slots: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles Ctrl-C.
    while True:
        try:
            name, arguments = pipe.recv()
        except EOFError:
            return
        try:
            function = pkgutil.resolve_name(name)
            result = function(*(slots if a == CHECK_SLOT else a for a in arguments))
        except Exception as error:
            pipe.send((f"{type(error).__name__}: {str(error).strip()[:300]}", None))
        else:
            pipe.send((None, result))
