"""Finds an adapter, makes a `GPUDevice` on it, and describes that to planning."""

import contextlib
import dataclasses
import functools
import logging
import os
from collections.abc import Collection, Iterator, Mapping
from sys import is_finalizing
from typing import Any

from ..language.device_info import AdapterInfo, DeviceInfo, Limits, language_features
from ..language.errors import ArgumentError, DeviceError
from . import subgroups
from .webgpu import GPUAdapter, GPUDevice, device_count, wgpu

PACKAGE = __name__.partition(".")[0]
logger = logging.getLogger(PACKAGE)

_FEATURES = {
    "shader-f16": "shader-f16",
    "subgroups": "subgroup",
    "timestamp-query": "timestamp-query",
}
"""The features that are used where present: WebGPU's names, and wgpu's."""

_VENDORS = {
    0x1002: "amd",
    0x106B: "apple",
    0x10DE: "nvidia",
    0x13B5: "arm",
    0x5143: "qualcomm",
    0x8086: "intel",
}

_BACKENDS = {
    "Vulkan": "vulkan",
    "Metal": "metal",
    "D3D12": "d3d12",
    "OpenGL": "opengl",
    "OpenGLES": "opengl",
}

FORKED = (
    "wgpu cannot be used in a process that was forked after a device was made; start workers "
    'with "spawn", as in multiprocessing.get_context("spawn")'
)
_EXITING = (
    "the GPU cannot be used while the interpreter shuts down, since wgpu's thread has stopped; "
    "do this before the program ends, or in an atexit handler"
)
_NO_ADAPTER = (
    "no GPU adapter could be opened ({}). Install your GPU's Vulkan, Metal or DirectX 12 "
    "driver, or for a software adapter on Debian and Ubuntu: "
    "apt install mesa-vulkan-drivers libvulkan1"
)

_had_device = False
_forked_with_device = False


def note_device() -> None:
    """A driver's threads outlive the device that started them, and a forked child lacks them."""
    global _had_device
    _had_device = True


def _note_fork() -> None:
    global _forked_with_device
    _forked_with_device = _had_device or device_count() > 0


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)

# On import, because another library may be the one to make wgpu's default device. If that has
# happened already, the device serves with the features it has.
with contextlib.suppress(RuntimeError):
    wgpu.preconfigure_default_device(PACKAGE, preferred_features=set(_FEATURES.values()))


def check_process() -> None:
    """Comes before any lock is taken: here the thread that holds it may never run again."""
    if is_finalizing():
        raise DeviceError(_EXITING)
    if _forked_with_device:
        raise DeviceError(FORKED)


def default_gpu() -> GPUDevice:
    """wgpu's default device, which pygfx and other generated packages use too."""
    with _searching():
        gpu: GPUDevice = wgpu.get_default_device()
    _log_if_software(gpu.adapter)
    return gpu


def open_gpu(
    adapter: GPUAdapter | str | None, without: Collection[str], limits: Limits | None
) -> GPUDevice:
    if not isinstance(adapter, GPUAdapter | str | None):
        raise ArgumentError(f"adapter must be a GPUAdapter or part of its name, got {adapter!r}")
    dropped = [without] if isinstance(without, str) else without
    if not isinstance(dropped, Collection) or any(str(name) not in _FEATURES for name in dropped):
        raise ArgumentError(f"without must list some of {', '.join(_FEATURES)}, got {without!r}")
    values = _limit_values(limits)
    chosen = _find(adapter)
    wanted = {feature for name, feature in _FEATURES.items() if name not in dropped}
    features: list[Any] = sorted(wanted & chosen.features)
    try:
        return chosen.request_device_sync(required_features=features, required_limits=values)
    except RuntimeError as error:
        raise DeviceError(f"{chosen.summary} gave no device: {error}") from error


def _limit_values(limits: Any) -> dict[str, Any]:
    if limits is None:
        return {}
    # By name, so that another generated package's Limits serves too.
    if type(limits).__name__ != Limits.__name__:
        raise ArgumentError(f"limits must be a Limits, got {limits!r}")
    values = dataclasses.asdict(limits)
    for name, value in values.items():
        bits = 64 if name.endswith(("buffer_size", "binding_size")) else 32
        if not isinstance(value, int) or not 0 <= value < 2**bits:
            raise ArgumentError(f"limits.{name} must be a {bits}-bit count, got {value!r}")
    return values


def describe(gpu: GPUDevice) -> DeviceInfo:
    info = gpu.adapter.info
    features = {name for name, feature in _FEATURES.items() if {name, feature} & gpu.features}
    limits = {f.name: gpu.limits[f.name.replace("_", "-")] for f in dataclasses.fields(Limits)}
    vendor, is_software = _vendor(info), info["adapter_type"] == "CPU"
    has_subgroups = "subgroups" in features
    least, most = subgroups.size_range(gpu, vendor, is_software) if has_subgroups else (None, None)
    return DeviceInfo(
        features=features,
        wgsl_language_features=language_features(features),
        limits=Limits(**limits),
        adapter_info=AdapterInfo(
            vendor=vendor,
            architecture=info["architecture"].lower(),
            backend=_BACKENDS.get(info["backend_type"], ""),
            is_fallback_adapter=is_software,
            subgroup_min_size=least,
            subgroup_max_size=most,
        ),
    )


def _vendor(info: Mapping[str, Any]) -> str:
    """Metal gives no vendor's id, but a device's name starts with its maker's."""
    named = (name for name in _VENDORS.values() if info["device"].lower().startswith(name))
    return _VENDORS.get(info["vendor_id"]) or next(named, str(info["vendor"]).lower())


def _find(adapter: GPUAdapter | str | None) -> GPUAdapter:
    check_process()
    if isinstance(adapter, GPUAdapter):
        return adapter
    if adapter is None:
        with _searching():
            best: GPUAdapter = wgpu.gpu.request_adapter_sync(power_preference="high-performance")
        _log_if_software(best)
        return best
    adapters: list[GPUAdapter] = wgpu.gpu.enumerate_adapters_sync()
    if not adapters:
        raise DeviceError(_NO_ADAPTER.format("wgpu lists none"))
    for candidate in adapters:
        if adapter.lower() in candidate.summary.lower():
            return candidate
    known = "; ".join(candidate.summary for candidate in adapters)
    raise DeviceError(f"no adapter's name contains {adapter!r}; there are: {known}")


@contextlib.contextmanager
def _searching() -> Iterator[None]:
    check_process()
    try:
        yield
    except (RuntimeError, ValueError) as error:
        raise DeviceError(_NO_ADAPTER.format(" ".join(str(error).split()))) from error


def _log_if_software(adapter: GPUAdapter) -> None:
    if adapter.info["adapter_type"] == "CPU":
        log_once(f"Running on a software adapter, which is slow: {adapter.summary}")


@functools.cache
def log_once(message: str) -> None:
    logger.warning(message)
