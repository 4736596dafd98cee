"""Everything that a plan depends on, apart from the device."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from .spec import TensorSpec


@dataclass(frozen=True)
class Settings:
    """What an op was constructed with, already checked."""

    attributes: Mapping[str, Any] = field(default_factory=dict)
    tunables: Mapping[str, Any] = field(default_factory=dict)
    """Overrides only."""
    variant: str | None = None


@dataclass(frozen=True)
class Request:
    """The arguments of one call, by their Python names."""

    inputs: Mapping[str, TensorSpec]
    outputs: Mapping[str, TensorSpec | None] = field(default_factory=dict)
    """The outputs that the caller named, each with its destination's spec if there is one."""
    args: Mapping[str, Any] = field(default_factory=dict)
    host_values: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    """The elements of each host input, in row-major order. Its spec is in `inputs`."""
    held_as: Mapping[str, str] = field(default_factory=dict)
    """The dtype of each tensor that stands for one of a wider dtype in `inputs`."""
