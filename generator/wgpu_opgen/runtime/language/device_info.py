"""What selection may know about a device. Plain data, so planning needs no GPU."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

FEATURES = [
    "shader-f16",
    "subgroups",
    "subgroup-size-control",
    "chromium-experimental-subgroup-matrix",
    "timestamp-query",
    "texture-formats-tier1",
    "texture-formats-tier2",
]

ANY_SUBGROUP_SIZE = (4, 128)
"""The least and the greatest that WebGPU allows."""


def language_features(features: Collection[str]) -> set[str]:
    """The WGSL extensions that work on a wgpu device with `features`. wgpu itself lists none."""
    return {
        "packed_4x8_integer_dot_product",
        "pointer_composite_access",
        "readonly_and_readwrite_storage_textures",
        *["subgroup_id"] * ("subgroups" in features),
    }


def camel_case(name: str) -> str:
    """The format's name for a field of `Limits` or `AdapterInfo`."""
    first, *others = name.split("_")
    return first + "".join(map(str.capitalize, others))


@dataclass(frozen=True, kw_only=True)
class Limits:
    """WebGPU's limits on buffers and compute passes, with their default values."""

    max_bind_groups: int = 4
    max_bindings_per_bind_group: int = 1000
    max_buffer_size: int = 256 * 2**20
    max_compute_invocations_per_workgroup: int = 256
    max_compute_workgroup_size_x: int = 256
    max_compute_workgroup_size_y: int = 256
    max_compute_workgroup_size_z: int = 64
    max_compute_workgroup_storage_size: int = 16384
    max_compute_workgroups_per_dimension: int = 65535
    max_storage_buffer_binding_size: int = 128 * 2**20
    max_storage_buffers_per_shader_stage: int = 8
    max_uniform_buffer_binding_size: int = 65536
    max_uniform_buffers_per_shader_stage: int = 12
    min_storage_buffer_offset_alignment: int = 256
    min_uniform_buffer_offset_alignment: int = 256

    def __post_init__(self) -> None:
        # The format folds grids at this width, whatever more a device offers.
        capped = min(self.max_compute_workgroups_per_dimension, 65535)
        object.__setattr__(self, "max_compute_workgroups_per_dimension", capped)


def binding_limit(limits: Limits) -> int:
    """The most bytes of one tensor or scratch array, which is bound in whole words."""
    return min(limits.max_storage_buffer_binding_size, limits.max_buffer_size) // 4 * 4


@dataclass(frozen=True, kw_only=True)
class AdapterInfo:
    """Who made the adapter. A subgroup size is None where the adapter does not report it."""

    vendor: str = ""
    architecture: str = ""
    backend: str = ""
    """One of "vulkan", "metal", "d3d12" and "opengl", or "" if unknown."""
    is_fallback_adapter: bool = False
    # Any, not None: guards compare these directly, and fail where they are missing.
    subgroup_min_size: int | Any = None
    subgroup_max_size: int | Any = None
    subgroup_matrix_configs: tuple[Mapping[str, str | int], ...] | None = field(
        default=None, hash=False
    )


@dataclass(frozen=True, kw_only=True)
class DeviceInfo:
    """A device as selection sees it. The default is WebGPU's default limits with no features.

    Features go by their WebGPU names, such as "shader-f16" and "subgroups".
    """

    features: Collection[str] = frozenset()
    wgsl_language_features: Collection[str] = frozenset()
    limits: Limits = Limits()
    adapter_info: AdapterInfo = AdapterInfo()
    exact_sizes: bool = False
    """Whether the request recurs, and so repays shaders that serve only its own sizes."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "features", frozenset(self.features))
        object.__setattr__(self, "wgsl_language_features", frozenset(self.wgsl_language_features))
