"""The queue, pool and caches of one device, and the lock around them."""

from __future__ import annotations

import gc
import threading
import weakref
from collections.abc import Hashable, MutableMapping
from contextlib import AbstractContextManager
from typing import Any

from ..language.errors import ArgumentError, DeviceError
from ..planning.spec import TensorSpec
from . import adapters
from .cache import Cache
from .faults import Faults
from .interrupts import Uninterrupted
from .landing import Landing
from .memory import Pool
from .queue import Queue
from .steps import Compiler
from .transfer import Transfers
from .webgpu import GPUDevice, GPUError, binding_fault
from .work import Block, WorkCache


class Engine:
    """The working parts of a `Device`."""

    def __init__(self, gpu: GPUDevice) -> None:
        adapters.note_device()
        self.gpu = gpu
        self.info = adapters.describe(gpu)
        self.poison = False
        self.exact_after: float = 2**36
        self.lock: AbstractContextManager[Any] = threading.RLock()
        self.user: threading.Thread | None = None
        """The thread that is inside `access`."""
        # Only a reference with a callback is sure to be cleared before any finalizer runs.
        self._reachable = weakref.ref(self, id)
        self.queue = Queue(gpu, self.info.adapter_info.is_fallback_adapter)
        self.compiler = Compiler(gpu, self.info.limits, self.queue.uniforms)
        # What is built on an engine is kept here, by its builder's keys and of its builder's type.
        self.forms: MutableMapping[TensorSpec, Any] = weakref.WeakValueDictionary()
        self.programs = Cache[Hashable, Any](1024)
        self.graph_calls = Cache[Hashable, Any](1024)
        self.assignments = Cache[Hashable, Any](256)
        self.numbers = Cache[Hashable, Any](64)
        self.bound = WorkCache(8192)
        self.pool = Pool(self.queue, self.bound, self.info.limits)
        self.transfers = Transfers(self.queue, self.pool)
        self.faults = Faults(self.compiler, self.pool, self.transfers)
        self.landing = Landing()

    def access(self) -> AbstractContextManager[None]:
        """Surrounds every use of wgpu: one thread at a time, uninterrupted, and only our errors."""
        return _Access(self)

    def check_caller(self) -> threading.Thread:
        """Refuses, before the lock is taken, the moments at which a finalizer cannot be served."""
        adapters.check_process()
        if self._reachable() is None:
            raise DeviceError("the device is being garbage-collected; keep a reference to it")
        thread = threading.current_thread()
        # Garbage may be collected in wgpu's own thread too, in the middle of its polling.
        if thread is self.user or isinstance(thread, self.queue.driver.thread_class):
            raise DeviceError(
                "a finalizer or signal handler cannot use a device whose work it interrupts"
            )
        return thread

    def check_shared(self, block: Block, name: str) -> None:
        """Refuses a buffer that would abort the process if it were submitted."""
        if gc.is_finalized(block.buffer):
            raise ArgumentError(f"the buffer of {name} has been garbage-collected")
        if block.buffer.map_state != "unmapped":
            raise ArgumentError(f"the buffer of {name} is mapped; unmap it first")
        try:
            self.compiler.probe(block)
        except GPUError as error:
            raise ArgumentError(f"the buffer of {name} {binding_fault(error)}") from error


class _Access(Uninterrupted):
    """Signals are held first and let go last, so that none can leave the lock taken."""

    __slots__ = ("_engine",)

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def __enter__(self) -> None:
        engine = self._engine
        thread = engine.check_caller()
        Uninterrupted.__enter__(self)
        try:
            engine.lock.__enter__()
        except BaseException:
            Uninterrupted.__exit__(self)
            raise
        engine.user = thread
        engine.pool.clock += 1

    def __exit__(self, *exception: object) -> None:
        engine, error = self._engine, exception[1]
        engine.user = None
        engine.lock.__exit__(None, None, None)
        Uninterrupted.__exit__(self)
        if isinstance(error, GPUError):
            raise DeviceError(f"the device failed: {error}") from error
