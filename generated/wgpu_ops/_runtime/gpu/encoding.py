"""Encodes dispatches in a timed pass each, while someone profiles."""

from collections.abc import Sequence
from typing import NamedTuple

from .webgpu import BufferUsage, Copy, Driver, GPUBuffer, GPUCommandEncoder, GPUDevice
from .work import Command, Label

_PASSES_PER_QUERY_SET = 2048


class TimedBatch(NamedTuple):
    gpu: GPUDevice
    labels: Sequence[Label | None]
    timestamps: GPUBuffer | None
    """Two for each label. None on a device that has no timestamps."""


listeners: dict[object, list[TimedBatch]] = {}
"""By profile: the list that collects every device's batches."""


def submit_profiled(
    gpu: GPUDevice,
    driver: Driver,
    commands: Sequence[Command],
    after: Sequence[Copy],
    before: Sequence[Copy],
) -> None:
    """As `driver.submit`, and tells the listeners."""
    timed = []
    if "timestamp-query" in gpu.features:
        encoder = gpu.create_command_encoder()
        for copy in before:
            encoder.copy_buffer_to_buffer(*copy)
        for start in range(0, len(commands), _PASSES_PER_QUERY_SET):
            part = commands[start : start + _PASSES_PER_QUERY_SET]
            timed.append(TimedBatch(gpu, _labels(part), encode_timed(gpu, encoder, part)))
        for copy in after:
            encoder.copy_buffer_to_buffer(*copy)
        gpu.queue.submit([encoder.finish()])
    else:
        timed.append(TimedBatch(gpu, _labels(commands), None))
        driver.submit(commands, after, before)
    for batches in list(listeners.values()):
        batches += timed


def _labels(commands: Sequence[Command]) -> list[Label | None]:
    return [command[-1] for command in commands]


def encode_timed(
    gpu: GPUDevice, encoder: GPUCommandEncoder, commands: Sequence[Command | None]
) -> GPUBuffer:
    count = 2 * len(commands)
    queries = gpu.create_query_set(type="timestamp", count=count)
    for index, command in enumerate(commands):
        compute = encoder.begin_compute_pass(
            timestamp_writes={
                "query_set": queries,
                "beginning_of_pass_write_index": 2 * index,
                "end_of_pass_write_index": 2 * index + 1,
            }
        )
        if command is not None:
            pipeline, bind_group, x, y, z, _ = command
            compute.set_pipeline(pipeline)
            compute.set_bind_group(0, bind_group)
            compute.dispatch_workgroups(x, y, z)
        compute.end()
    usage = BufferUsage.QUERY_RESOLVE | BufferUsage.COPY_SRC
    timestamps = gpu.create_buffer(size=8 * count, usage=usage)
    encoder.resolve_query_set(queries, 0, count, timestamps, 0)
    return timestamps
