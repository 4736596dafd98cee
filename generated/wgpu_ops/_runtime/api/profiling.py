"""GPU time for each pass, from timestamp queries."""

from __future__ import annotations

import functools
import threading
import time
import weakref
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, NamedTuple

from ..gpu.adapters import check_process
from ..gpu.queue import encode_in_one_pass
from ..gpu.webgpu import BufferUsage, GPUBuffer, GPUCommandEncoder, GPUDevice, GPUError
from ..gpu.work import Command, Label
from ..language.errors import DeviceError

if TYPE_CHECKING:
    from ..gpu.device import Engine

_PASSES_PER_QUERY_SET = 2048


class PassTime(NamedTuple):
    op: str
    name: str
    seconds: float


class Profile:
    """What `profile` yields. It is filled when the block ends, and prints as a table."""

    def __init__(self) -> None:
        self.passes: list[PassTime] = []
        self._batches: list[_Batch] = []

    @property
    def seconds(self) -> float:
        return sum(step.seconds for step in self.passes)

    def __str__(self) -> str:
        times = defaultdict(list)
        for op, name, seconds in self.passes:
            times[f"{op}  {name}"].append(seconds)
        lines = [f"{'total µs':>12} {'mean µs':>10} {'count':>6}  pass"]
        for name, each in sorted(times.items(), key=lambda item: -sum(item[1])):
            total = sum(each) * 1e6
            lines.append(f"{total:12.1f} {total / len(each):10.1f} {len(each):6}  {name}")
        return "\n".join(lines)


class _Batch(NamedTuple):
    engine: Engine
    labels: Sequence[Label | None]
    timestamps: GPUBuffer | None
    """Two for each label. None on a device that has no timestamps."""

    def times(self) -> list[PassTime]:
        if self.timestamps is None:
            raise DeviceError("profiling needs a device with the feature timestamp-query")
        with self.engine.access():
            ticks = _read(self.engine, self.timestamps)
            if self.engine not in _tick_seconds:
                _tick_seconds[self.engine] = _measure_tick(self.engine)
        tick = _tick_seconds[self.engine]
        spans = zip(self.labels, ticks[::2], ticks[1::2], strict=True)
        return [
            PassTime(*label, max(end - start, 0) * tick) for label, start, end in spans if label
        ]


_lock = threading.RLock()
_active: set[Profile] = set()
_engines: weakref.WeakSet[Engine] = weakref.WeakSet()
_tick_seconds: weakref.WeakKeyDictionary[Engine, float] = weakref.WeakKeyDictionary()


@contextmanager
def profile() -> Iterator[Profile]:
    """Times every pass that runs inside the block, on any device and from any thread."""
    result = Profile()
    _flush_all()
    try:
        _active.add(result)
        try:
            yield result
        finally:
            working = _flush_all()
    finally:
        _active.discard(result)  # One call, which Ctrl-C cannot split.
    batches = [batch for batch in result._batches if batch.engine in working]
    result.passes = [step for batch in batches for step in batch.times()]
    result._batches.clear()


def watch(engine: Engine) -> None:
    """Makes a new device known to present and future profiles."""
    engine.queue.encode = functools.partial(_encode, engine)
    with _lock:
        _engines.add(engine)


def _flush_all() -> list[Engine]:
    """Returns the devices that work. A lost one fails in its own calls, and not in ours."""
    check_process()
    with _lock:
        engines = list(_engines)
    working = []
    for engine in engines:
        with engine.access(), suppress(GPUError):
            engine.queue.submit(engine.queue.encoder())
            working.append(engine)
    return working


def _encode(engine: Engine, encoder: GPUCommandEncoder, commands: Sequence[Command]) -> None:
    if not _active:
        encode_in_one_pass(encoder, commands)
        return
    for start in range(0, len(commands), _PASSES_PER_QUERY_SET):
        part = commands[start : start + _PASSES_PER_QUERY_SET]
        timestamps = None
        if "timestamp-query" in engine.info.features:
            timestamps = _encode_timed(engine.gpu, encoder, part)
        else:
            encode_in_one_pass(encoder, part)
        batch = _Batch(engine, [command[-1] for command in part], timestamps)
        for result in list(_active):
            result._batches.append(batch)


def _encode_timed(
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


def _read(engine: Engine, timestamps: GPUBuffer) -> Sequence[int]:
    data = memoryview(bytearray(timestamps.size))
    engine.transfers.read(timestamps, data)
    return data.cast("Q")


def _measure_tick(engine: Engine) -> float:
    """wgpu does not tell the unit of its timestamps, which is a nanosecond on some GPUs only."""

    def sample() -> tuple[float, int, float]:
        before = time.perf_counter()
        encoder = engine.queue.encoder()
        timestamps = _encode_timed(engine.gpu, encoder, [None])
        engine.queue.submit(encoder)
        return before, _read(engine, timestamps)[0], time.perf_counter()

    first_before, first, first_after = sample()
    time.sleep(0.05)
    second_before, second, second_after = sample()
    ticks = max(second - first, 1)
    least, most = (second_before - first_after) / ticks, (second_after - first_before) / ticks
    return 1e-9 if least <= 1e-9 <= most else (least + most) / 2
