"""Encodes dispatches: in one compute pass, or in a timed pass each while someone profiles."""

from collections.abc import Sequence
from typing import NamedTuple

from .webgpu import BufferUsage, GPUBuffer, GPUCommandEncoder, GPUDevice
from .work import Command, Label

_PASSES_PER_QUERY_SET = 2048


class TimedBatch(NamedTuple):
    gpu: GPUDevice
    labels: Sequence[Label | None]
    timestamps: GPUBuffer | None
    """Two for each label. None on a device that has no timestamps."""


listeners: dict[object, list[TimedBatch]] = {}
"""By profile: the list that collects every device's batches."""


def encode(gpu: GPUDevice, encoder: GPUCommandEncoder, commands: Sequence[Command]) -> None:
    if not listeners:
        encode_in_one_pass(encoder, commands)
        return
    for start in range(0, len(commands), _PASSES_PER_QUERY_SET):
        part = commands[start : start + _PASSES_PER_QUERY_SET]
        timestamps = None
        if "timestamp-query" in gpu.features:
            timestamps = encode_timed(gpu, encoder, part)
        else:
            encode_in_one_pass(encoder, part)
        batch = TimedBatch(gpu, [command[-1] for command in part], timestamps)
        for batches in list(listeners.values()):
            batches.append(batch)


def encode_in_one_pass(encoder: GPUCommandEncoder, commands: Sequence[Command]) -> None:
    compute = encoder.begin_compute_pass()
    set_bind_group, dispatch = compute.set_bind_group, compute.dispatch_workgroups
    current = None
    for pipeline, bind_group, x, y, z, _ in commands:
        if pipeline is not current:
            compute.set_pipeline(current := pipeline)
        set_bind_group(0, bind_group)
        dispatch(x, y, z)
    compute.end()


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
