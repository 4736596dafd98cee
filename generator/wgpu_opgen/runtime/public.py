"""The names that every generated package exports at once. `Op` loads with the first op."""

from .device_info import AdapterInfo, DeviceInfo, Limits
from .errors import ArgumentError, DeviceError, Error, NoVariantError, PlanError
from .gpu.creation import empty, tensor, wrap
from .gpu.device import (
    Device,
    MemoryStats,
    default_device,
    empty_pool,
    memory_stats,
    set_default_device,
)
from .gpu.profiling import PassTime, Profile, profile
from .gpu.recording import Recording, record
from .gpu.tensor import Tensor
from .gpu.tuning import load_tuning
from .plan import Pass, Plan
from .spec import TensorSpec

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
    "Pass",
    "PassTime",
    "Plan",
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
]
