"""Runs code in a process of its own, since wgpu aborts on some shaders where it should raise."""

import multiprocessing
import os
import re
import signal
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

from .runtime.language.errors import Error

Server = TypeVar("Server")
Result = TypeVar("Result")
Arguments = ParamSpec("Arguments")

_PANIC = re.compile(r"panicked at \S*?((?:[\w.-]+/)?src/[\w/.]+\.rs:\d+)\S*\n(.*)")


class Aborted(Error):
    """The child has died. The next call starts another."""


class Child(Generic[Server]):
    """Keeps an object in another process, which starts at the first call."""

    def __init__(self, make: Callable[[], Server]) -> None:
        self._make = make
        self._process: multiprocessing.context.SpawnProcess | None = None

    def call(
        self,
        method: Callable[Concatenate[Server, Arguments], Result],
        *arguments: Arguments.args,
        **keywords: Arguments.kwargs,
    ) -> Result:
        """Raises what the method raises, or what making the object does."""
        process = self._process or self._start()
        try:
            self._pipe.send((method, arguments, keywords))
            error, result = self._pipe.recv()
        except (EOFError, ConnectionError):
            process.join()
            self._process = None
            raise Aborted(self._last_words(process.exitcode or 0)) from None
        if error:
            raise error
        returned: Result = result
        return returned

    def close(self) -> None:
        if self._process:
            self._process.kill()
            self._process.join()
            self._process = None

    def _start(self) -> multiprocessing.context.SpawnProcess:
        # Not fork: the caller may have a GPU device open, and with it threads.
        context = multiprocessing.get_context("spawn")
        self._pipe, other_end = context.Pipe()
        self._folder = tempfile.TemporaryDirectory()
        self._log = Path(self._folder.name, "stderr")
        self._log.touch()
        process = context.Process(
            target=_serve, args=(self._make, other_end, self._log), daemon=True
        )
        process.start()
        other_end.close()
        self._process = process
        return process

    def _last_words(self, status: int) -> str:
        log = self._log.read_text(errors="replace")
        if panic := _PANIC.search(log):
            return f"{panic[2]} (a panic at {panic[1]})"
        ending = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        return "; ".join([str(ending), *log.strip().splitlines()[-1:]])


def _serve(make: Callable[[], object], pipe: Any, log: Path) -> None:
    os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), 2)
    server = None
    while True:
        try:
            method, arguments, keywords = pipe.recv()
        except EOFError:
            return
        try:
            server = server or make()
            pipe.send((None, method(server, *arguments, **keywords)))
        except Exception as error:
            pipe.send((error, None))
