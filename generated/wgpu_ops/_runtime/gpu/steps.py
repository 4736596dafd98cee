"""Compiled shaders, and dispatches of them that wait only for their buffers."""

from __future__ import annotations

import operator
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from ..language.device_info import Limits
from ..language.errors import DeviceError
from ..planning.buffers import padded
from .cache import Cache
from .memory import SMALLEST_BLOCK
from .queue import Queue
from .uniforms import UniformRange, Uniforms
from .webgpu import (
    GPUBindGroupLayout,
    GPUComputePipeline,
    GPUDevice,
    GPUError,
    ShaderStage,
    bind_group,
    compute_pipeline,
    shader_fault,
)
from .work import Block, Command, Label, Work

if TYPE_CHECKING:  # Importing a package does not load it.
    from ..planning.plan import Pass

_BYTES_PER_WEIGHT = 32 * 2**20

PipelineKey: TypeAlias = tuple[str, tuple[str, ...]]
"""The WGSL, and the type of each binding."""


class Slot(NamedTuple):
    """A storage binding: the first `nbytes` of a call's block number `position`."""

    position: int
    nbytes: int
    writable: bool = False

    @property
    def bound_bytes(self) -> int:
        """The exact size, as a block may be larger than its tensor. Size 0 would abort."""
        return padded(self.nbytes) or SMALLEST_BLOCK


Resource: TypeAlias = Slot | UniformRange


class Pipeline(NamedTuple):
    compiled: GPUComputePipeline
    layout: GPUBindGroupLayout
    accepted: dict[tuple[int, ...], list[int]]
    """By the positions of its slots: the least size of each that wgpu has accepted."""


@dataclass(slots=True, eq=False)
class Step:
    label: Label | None
    pipeline: Pipeline
    resources: Sequence[Resource]
    grid: tuple[int, int, int]
    pause_after: bool = False
    identities: Sequence[tuple[int, int]] = ()
    """Pairs of positions. If each pair is the same memory, the step has nothing to do."""
    slots: list[Slot] = field(init=False)
    weight: int = field(init=False)
    is_checked: bool = field(init=False, default=False)
    _sizes: list[int] = field(init=False)
    """What each slot binds."""

    def __post_init__(self) -> None:
        self.slots = [resource for resource in self.resources if isinstance(resource, Slot)]
        self._sizes = [slot.bound_bytes for slot in self.slots]
        self.weight = 1 + sum(self._sizes) // _BYTES_PER_WEIGHT

    def check(self, command: Command, queue: Queue) -> None:
        """Has wgpu check the command, unless it has accepted the same with no more memory."""
        positions, sizes = tuple([slot.position for slot in self.slots]), self._sizes
        least = self.pipeline.accepted.get(positions)
        if least is None or any(map(operator.lt, sizes, least)):
            queue.check([command])
            self.pipeline.accepted[positions] = list(map(min, sizes, least or sizes))
        self.is_checked = True

    def command(self, gpu: GPUDevice, blocks: Sequence[Block]) -> Command:
        sizes = iter(self._sizes)
        ranges = [
            ((block := blocks[each.position]).buffer, block.offset, next(sizes))
            if type(each) is Slot
            else each
            for each in self.resources
        ]
        group = bind_group(gpu, self.pipeline.layout, ranges)
        return self.pipeline.compiled, group, *self.grid, self.label

    def bind(self, gpu: GPUDevice, blocks: Sequence[Block]) -> Work:
        return Work([self.command(gpu, blocks)], self.weight, blocks)


class Compiler:
    """Makes uniforms, and pipelines, each once for as long as it stays in use."""

    def __init__(self, gpu: GPUDevice, limits: Limits, uniforms: Uniforms) -> None:
        self._gpu = gpu
        self.limits = limits
        self.pipelines = Cache[PipelineKey, Pipeline](512)
        self._sources = Cache[Hashable, str](512)
        self.uniform = uniforms.add

    def source(self, step: Pass, poison: bool) -> str:
        """The pass's WGSL, rendered only if no pass like it has been."""
        key = step.code_key, poison
        wgsl = self._sources.pop(key, None)
        if wgsl is None:
            from ..planning.workgroup_memory import poisoned  # Late, to keep importing quick.

            wgsl = poisoned(step.wgsl) if poison else step.wgsl
        return self._sources.add(key, wgsl)

    def pipeline(self, name: str, wgsl: str, resources: Sequence[Resource]) -> Pipeline:
        key = (wgsl, tuple(map(_binding_type, resources)))
        pipeline = self.pipelines.pop(key) if key in self.pipelines else self.compile(name, *key)
        return self.pipelines.add(key, pipeline)

    def probe(self, block: Block) -> None:
        """Binds a block and drops the result, for the sake of wgpu's checks."""
        resource = {"buffer": block.buffer, "offset": block.offset, "size": 4}
        entries: list[Any] = [{"binding": 0, "resource": resource}]
        self._gpu.create_bind_group(layout=self._probe_layout, entries=entries)

    @cached_property
    def _probe_layout(self) -> GPUBindGroupLayout:
        entry: Any = {
            "binding": 0,
            "visibility": ShaderStage.COMPUTE,
            "buffer": {"type": "storage"},
        }
        return self._gpu.create_bind_group_layout(entries=[entry])

    def compile(self, name: str, wgsl: str, binding_types: Sequence[str]) -> Pipeline:
        """Keeps nothing, and so needs no lock."""
        gpu = self._gpu
        try:
            return Pipeline(*compute_pipeline(gpu, name, wgsl, binding_types), {})
        except GPUError as error:
            if "enable f16" in wgsl and "shader-f16" not in gpu.features:
                reason = "it uses float16, and the device lacks the feature shader-f16"
                raise DeviceError(f"{name} cannot run: {reason}") from None
            message = f"the device refused the shader of {name}: {shader_fault(error)}"
            raise DeviceError(message) from None


def _binding_type(resource: Resource) -> str:
    if not isinstance(resource, Slot):
        return "uniform"
    return "storage" if resource.writable else "read-only-storage"
