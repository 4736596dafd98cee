"""The names that every generated package exports at once. Those of ops and graphs load later."""

from ..gpu.device import (
    Device,
    MemoryStats,
    default_device,
    empty_pool,
    memory_stats,
    set_default_device,
)
from ..language.device_info import AdapterInfo, DeviceInfo, Limits
from ..language.errors import ArgumentError, DeviceError, Error, NoVariantError, PlanError
from ..planning.spec import TensorSpec
from . import former_names
from .creation import empty, tensor, wrap, zeros
from .profiling import PassTime, Profile, profile
from .reading import PendingRead
from .recordings.recording import Recording, record
from .tensor import Tensor
from .tuning import load_tuning

former_names.register()

__all__ = [
    "AdapterInfo",
    "ArgumentError",
    "Device",
    "DeviceError",
    "DeviceInfo",
    "Error",
    "Limits",
    "MemoryStats",
    "NoVariantError",
    "PassTime",
    "PendingRead",
    "PlanError",
    "Profile",
    "Recording",
    "Tensor",
    "TensorSpec",
    "default_device",
    "empty",
    "empty_pool",
    "load_tuning",
    "memory_stats",
    "profile",
    "record",
    "set_default_device",
    "tensor",
    "wrap",
    "zeros",
]
