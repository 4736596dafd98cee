"""A GPU with the queue, pool and caches that calls on it share."""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Collection
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from typing import NamedTuple, NoReturn

from ..language.device_info import DeviceInfo, Limits
from ..language.errors import ArgumentError, DeviceError
from ..language.values import is_number
from . import adapters
from .engine import Engine
from .webgpu import GPUAdapter, GPUDevice, GPUError


class Device:
    """Runs ops on a `wgpu.GPUDevice`. There is one `Device` for each, however often it is wrapped.

    Selection sees the features that the device was requested with: ask for "shader-f16",
    "subgroup" and "timestamp-query" where the adapter has them. The pool and its limit last while
    something refers to the `Device` or to one of its tensors.
    """

    _engine: Engine

    def __new__(cls, gpu_device: GPUDevice) -> Device:
        if not isinstance(gpu_device, GPUDevice):
            raise ArgumentError(f"gpu_device must be a wgpu.GPUDevice, got {gpu_device!r}")
        adapters.check_process()
        with _registry_lock:
            device = _devices.get(id(gpu_device))
            if device is None:
                device = super().__new__(cls)
                device._engine = Engine(gpu_device)
                _devices[id(gpu_device)] = device
        return device

    @classmethod
    def open(
        cls,
        adapter: GPUAdapter | str | None = None,
        *,
        without: Collection[str] = (),
        limits: Limits | None = None,
        poison: bool = False,
    ) -> Device:
        """Makes a new device.

        Args:
            adapter: An adapter or part of its name. By default the one that wgpu prefers.
            without: Features to leave out: "shader-f16", "subgroups" or "timestamp-query".
            limits: Lower limits than the adapter's.
            poison: Fill every output, scratch buffer and `@uninitialized` workgroup variable with
                NaN bits, so that tests notice a kernel that leaves something unwritten.
        """
        device = cls(adapters.open_gpu(adapter, without, limits))
        device._engine.poison = poison
        return device

    @property
    def gpu(self) -> GPUDevice:
        return self._engine.gpu

    @property
    def info(self) -> DeviceInfo:
        """The features and limits that selection sees."""
        return self._engine.info

    @property
    def name(self) -> str:
        return str(self.gpu.adapter.info["device"])

    @property
    def poison(self) -> bool:
        return self._engine.poison

    @property
    def pool_limit(self) -> int:
        """The most bytes of idle buffers that are kept for reuse."""
        return self._engine.pool.limit

    @pool_limit.setter
    def pool_limit(self, nbytes: int) -> None:
        if not isinstance(nbytes, int) or nbytes < 0:
            raise ArgumentError(f"pool_limit must be a number of bytes, got {nbytes!r}")
        with self._engine.access():
            self._engine.pool.limit = nbytes
            self._engine.pool.trim()

    @property
    def exact_after(self) -> float:
        """The bytes that calls of one request move before it gets shaders for its exact sizes.

        A call counts as at least 16 MiB. At 0 every request gets them at once, and at infinity
        none does, even in `compile` and `record`.
        """
        return self._engine.exact_after

    @exact_after.setter
    def exact_after(self, nbytes: float) -> None:
        if not (is_number(nbytes) and nbytes >= 0):
            raise ArgumentError(f"exact_after must be a number of bytes, got {nbytes!r}")
        engine = self._engine
        with engine.access():
            engine.exact_after = nbytes
            engine.info = replace(engine.info, exact_sizes=nbytes == 0)
            engine.programs.clear()

    def flush(self) -> None:
        """Starts the GPU on the calls made so far, without waiting for it."""
        with self._engine.access():
            self._engine.queue.flush()

    def synchronize(self) -> None:
        """Blocks until every call made so far has run, and raises what the GPU found in them."""
        with self._engine.access():
            self._engine.queue.wait()
            self._engine.pool.trim()
            self._engine.faults.raise_found()

    def __repr__(self) -> str:
        return f"<Device {self.gpu.adapter.summary}>"

    def __reduce__(self) -> NoReturn:
        raise ArgumentError("a Device cannot be pickled or copied; each process opens its own")


_registry_lock = threading.RLock()
_devices = weakref.WeakValueDictionary[int, Device]()
_default: Device | None = None


def default_device() -> Device:
    """The device that host data goes to. At first it is wgpu's default device."""
    global _default
    if _default is None:
        adapters.check_process()
        with _registry_lock:
            _default = _default or Device(adapters.default_gpu())
    return _default


def set_default_device(device: Device | GPUDevice | None) -> None:
    """Chooses the default device for all threads. None goes back to wgpu's."""
    global _default
    _default = None if device is None else as_device(device)


def as_device(device: object) -> Device:
    """Also takes None for the default, a `GPUDevice`, or another generated package's `Device`."""
    if device is None:
        return default_device()
    if isinstance(device, Device):
        return device
    if isinstance(device, GPUDevice):
        return Device(device)
    if not isinstance(gpu := getattr(device, "gpu", None), GPUDevice):
        raise ArgumentError(f"device must be a Device or a wgpu.GPUDevice, got {device!r}")
    ours = Device(gpu)
    ours._engine.poison |= getattr(device, "poison", False)
    return ours


def engines(device: object = None) -> list[Engine]:
    """The given device's engine, or those of all devices in use."""
    adapters.check_process()
    with _registry_lock:
        return [d._engine for d in (_devices.values() if device is None else [as_device(device)])]


class MemoryStats(NamedTuple):
    tensor_bytes: int
    """In the buffers of live tensors, apart from buffers that are shared with other code."""
    pooled_bytes: int
    """Idle and kept for reuse, scratch memory included."""
    staging_bytes: int
    """Kept for uploads and read-backs."""
    buffers: int
    """How many buffers hold the tensor and pooled bytes."""
    pipelines: int
    """How many compiled shaders are cached."""
    plans: int
    """How many plans are cached."""


def memory_stats(device: Device | GPUDevice | None = None) -> MemoryStats:
    """What this package holds on one device, or on all."""
    rows = [MemoryStats(0, 0, 0, 0, 0, 0)]
    for engine in engines(device):
        with engine.access():
            pool = engine.pool
            pool.trim()
            idle = pool.idle_bytes
            rows.append(
                MemoryStats(
                    tensor_bytes=sum(block.buffer.size for block in pool.blocks) - idle,
                    pooled_bytes=idle,
                    staging_bytes=engine.transfers.nbytes,
                    buffers=len(pool.blocks),
                    pipelines=len(engine.compiler.pipelines),
                    plans=len(engine.programs),
                )
            )
    return MemoryStats(*map(sum, zip(*rows, strict=True)))


def empty_pool(device: Device | GPUDevice | None = None) -> None:
    """Frees the idle and staging buffers of one device, or of all."""
    for engine in engines(device):
        # A lost device holds nothing, and must not keep the others from being emptied.
        with engine.access(), suppress(GPUError, DeviceError):
            engine.transfers.clear()
            engine.landing.clear()
            engine.numbers.clear()
            engine.pool.empty()


class _ForkedLock(AbstractContextManager[None]):
    """Everything that touches wgpu takes the lock first, so this check is free before a fork."""

    def __enter__(self) -> NoReturn:
        raise DeviceError(adapters.FORKED)

    def __exit__(self, *exception: object) -> None:
        return None


def _disable_after_fork() -> None:
    global _registry_lock
    _registry_lock = threading.RLock()
    for device in list(_devices.values()):
        import ctypes

        engine = device._engine
        engine.lock = _ForkedLock()
        # Never freed: releasing a device waits for threads that the child lacks.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(engine))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disable_after_fork)
