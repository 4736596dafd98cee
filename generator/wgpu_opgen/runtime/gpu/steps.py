"""Compiled shaders, and dispatches of them that wait only for their buffers."""

import operator
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

from ..language.device_info import Limits
from ..language.errors import DeviceError
from ..planning.buffers import padded
from ..planning.plan import Pass
from ..planning.workgroup_memory import poisoned
from .cache import Cache
from .memory import SMALLEST_BLOCK
from .queue import Queue
from .uniforms import UniformRange, Uniforms
from .webgpu import (
    GPUBindGroupLayout,
    GPUBuffer,
    GPUComputePipeline,
    GPUDevice,
    GPUError,
    ShaderStage,
    bind_group,
    shader_fault,
)
from .work import Block, Label, Work

_BYTES_PER_WEIGHT = 32 * 2**20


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


@dataclass(frozen=True, slots=True, eq=False)
class Step:
    label: Label | None
    pipeline: Pipeline
    resources: Sequence[Resource]
    grid: tuple[int, int, int]
    pause_after: bool = False
    identities: Sequence[tuple[int, int]] = ()
    """Pairs of positions. If each pair is the same memory, the step has nothing to do."""

    @property
    def slots(self) -> list[Slot]:
        return [resource for resource in self.resources if isinstance(resource, Slot)]

    def check(self, work: Work, queue: Queue) -> None:
        """Has wgpu check this step's work, unless it has accepted the same with no more memory."""
        slots = self.slots
        positions, sizes = tuple([s.position for s in slots]), [s.bound_bytes for s in slots]
        least = self.pipeline.accepted.get(positions)
        if least is None or any(map(operator.lt, sizes, least)):
            queue.check(work.commands)
            self.pipeline.accepted[positions] = list(map(min, sizes, least or sizes))

    def bind(self, gpu: GPUDevice, blocks: Sequence[Block]) -> Work:
        ranges: list[tuple[GPUBuffer, int, int]] = []
        bound, nbytes = [], 0
        for resource in self.resources:
            if isinstance(resource, Slot):
                block = blocks[resource.position]
                size = resource.bound_bytes
                ranges.append((block.buffer, block.offset, size))
                bound.append(block)
                nbytes += size
            else:
                ranges.append(resource)
        group = bind_group(gpu, self.pipeline.layout, ranges)
        command = (self.pipeline.compiled, group, *self.grid, self.label)
        weight = 1 + nbytes // _BYTES_PER_WEIGHT
        return Work([command], weight, bound, [1] if self.pause_after else [])


class Compiler:
    """Makes uniforms, and pipelines, each once for as long as it stays in use."""

    def __init__(self, gpu: GPUDevice, limits: Limits, uniforms: Uniforms) -> None:
        self._gpu = gpu
        self.limits = limits
        self.pipelines = Cache[tuple[str, tuple[str, ...]], Pipeline](512)
        self._sources = Cache[Hashable, str](512)
        self.uniform = uniforms.add

    def source(self, step: Pass, poison: bool) -> str:
        """The pass's WGSL, rendered only if no pass like it has been."""
        key = step.code_key, poison
        wgsl = self._sources.pop(key, None)
        if wgsl is None:
            wgsl = poisoned(step.wgsl) if poison else step.wgsl
        return self._sources.add(key, wgsl)

    def pipeline(self, name: str, wgsl: str, resources: Sequence[Resource]) -> Pipeline:
        key = (wgsl, tuple(map(_binding_type, resources)))
        pipeline = self.pipelines.pop(key) if key in self.pipelines else self._compile(name, *key)
        return self.pipelines.add(key, pipeline)

    def probe(self, block: Block) -> None:
        """Binds a block and drops the result, for the sake of wgpu's checks."""
        resource = {"buffer": block.buffer, "offset": block.offset, "size": 4}
        entries: list[Any] = [{"binding": 0, "resource": resource}]
        self._gpu.create_bind_group(layout=self._probe_layout, entries=entries)

    @cached_property
    def _probe_layout(self) -> GPUBindGroupLayout:
        return _layout(self._gpu, ["storage"])

    def _compile(self, name: str, wgsl: str, binding_types: Sequence[str]) -> Pipeline:
        gpu = self._gpu
        try:
            return new_pipeline(gpu, name, wgsl, binding_types)
        except GPUError as error:
            if "enable f16" in wgsl and "shader-f16" not in gpu.features:
                reason = "it uses float16, and the device lacks the feature shader-f16"
                raise DeviceError(f"{name} cannot run: {reason}") from None
            message = f"the device refused the shader of {name}: {shader_fault(error)}"
            raise DeviceError(message) from None


def new_pipeline(gpu: GPUDevice, name: str, wgsl: str, binding_types: Sequence[str]) -> Pipeline:
    layout = _layout(gpu, binding_types)
    compiled = gpu.create_compute_pipeline(
        label=name,
        layout=gpu.create_pipeline_layout(bind_group_layouts=[layout]),
        compute={"module": gpu.create_shader_module(code=wgsl), "entry_point": "main"},
    )
    return Pipeline(compiled, layout, {})


def _layout(gpu: GPUDevice, binding_types: Sequence[str]) -> GPUBindGroupLayout:
    entries: list[Any] = [
        {"binding": index, "visibility": ShaderStage.COMPUTE, "buffer": {"type": kind}}
        for index, kind in enumerate(binding_types)
    ]
    return gpu.create_bind_group_layout(entries=entries)


def _binding_type(resource: Resource) -> str:
    if not isinstance(resource, Slot):
        return "uniform"
    return "storage" if resource.writable else "read-only-storage"
