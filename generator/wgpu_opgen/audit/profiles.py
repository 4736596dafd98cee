"""The devices that requests are tried on, the plainest first."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache

from ..runtime.language.device_info import FEATURES, AdapterInfo, DeviceInfo, Limits

_LARGE_LIMITS = Limits(
    max_buffer_size=2**32,
    max_compute_invocations_per_workgroup=1024,
    max_compute_workgroup_size_x=1024,
    max_compute_workgroup_size_y=1024,
    max_compute_workgroup_storage_size=49152,
    max_storage_buffer_binding_size=2**31 - 4,
    max_storage_buffers_per_shader_stage=32,
)
LIMIT_RANGES = {
    name: (1, default) if name.startswith("min_") else (default, 2**40)
    for name, default in vars(Limits()).items()
    if name != "max_compute_workgroups_per_dimension"  # It is capped at its default.
}
"""What a device may report. None is worse than WebGPU's default."""
_AT_MOST = {
    "max_storage_buffer_binding_size": "max_buffer_size",
    "max_uniform_buffer_binding_size": "max_buffer_size",
    **{f"max_compute_workgroup_size_{a}": "max_compute_invocations_per_workgroup" for a in "xyz"},
}
"""WebGPU promises that each of these is no more than the other."""
_VENDORS = {4: "arm", 8: "intel", 16: "intel", 32: "apple", 64: "amd", 128: "qualcomm"}


def _with_subgroups(adapter: AdapterInfo, limits: Limits, *features: str) -> DeviceInfo:
    return DeviceInfo(
        features={"subgroups", *features},
        wgsl_language_features={"subgroup_id"},
        limits=limits,
        adapter_info=adapter,
    )


def _of_width(width: int, vendor: str) -> AdapterInfo:
    return AdapterInfo(vendor=vendor, subgroup_min_size=width, subgroup_max_size=width)


PLAIN = "WebGPU's minimum with f16"
DESKTOP = "a desktop GPU under wgpu"
PROFILES = {
    PLAIN: DeviceInfo(features={"shader-f16"}),
    "WebGPU's minimum": DeviceInfo(),
    DESKTOP: _with_subgroups(AdapterInfo(vendor="nvidia"), _LARGE_LIMITS, "shader-f16"),
    **{
        f"subgroups of {width}": _with_subgroups(_of_width(width, vendor), Limits(), "shader-f16")
        for width, vendor in _VENDORS.items()
    },
    "subgroups of 32 without f16": _with_subgroups(_of_width(32, "nvidia"), _LARGE_LIMITS),
    "every feature": _with_subgroups(_of_width(32, "nvidia"), _LARGE_LIMITS, *FEATURES),
    "a software adapter": _with_subgroups(
        AdapterInfo(is_fallback_adapter=True), Limits(), "shader-f16"
    ),
}
PROFILES |= {
    f"{name}, with exact sizes": replace(PROFILES[name], exact_sizes=True)
    for name in (PLAIN, DESKTOP)
}


@lru_cache(maxsize=1024)
def device_of(profile: str, limits: tuple[tuple[str, int], ...]) -> DeviceInfo:
    device = PROFILES[profile]
    return replace(device, limits=replace(device.limits, **dict(limits)))


def moved_limits(limits: Limits, name: str, value: int) -> Mapping[str, int]:
    """The limit's new value, and those of the limits that must move with it."""
    moved = {name: value}
    for lesser, greater in _AT_MOST.items():
        if name == lesser and getattr(limits, greater) < value:
            moved[greater] = value
        elif name == greater and getattr(limits, lesser) > value:
            moved[lesser] = value
    return moved
