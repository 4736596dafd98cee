"""GPU time for each pass, from timestamp queries."""

from __future__ import annotations

import time
import weakref
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from ..gpu.device import Device, engines
from ..gpu.encoding import TimedBatch, encode_timed, listeners
from ..gpu.engine import Engine
from ..gpu.webgpu import GPUBuffer, GPUDevice, GPUError
from ..language.errors import DeviceError


class PassTime(NamedTuple):
    op: str
    name: str
    seconds: float


class Profile:
    """What `profile` yields. It is filled when the block ends, and prints as a table."""

    def __init__(self) -> None:
        self.passes: list[PassTime] = []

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


_tick_seconds: weakref.WeakKeyDictionary[Engine, float] = weakref.WeakKeyDictionary()


@contextmanager
def profile() -> Iterator[Profile]:
    """Times every pass that runs inside the block, on any device and from any thread."""
    result = Profile()
    batches: list[TimedBatch] = []
    _flush(engines())
    try:
        listeners[result] = batches
        try:
            yield result
        finally:
            # By its batches too: a device that was dropped inside the block has still been timed.
            timed = [Device(gpu)._engine for gpu in {batch.gpu for batch in list(batches)}]
            working = _flush({*engines(), *timed})
    finally:
        listeners.pop(result, None)  # One call, which Ctrl-C cannot split.
    batches = [batch for batch in batches if batch.gpu in working]
    result.passes = [step for batch in batches for step in _times(working[batch.gpu], batch)]


def _flush(candidates: Iterable[Engine]) -> dict[GPUDevice, Engine]:
    """Returns those that work. A lost one fails in its own calls, and not in ours."""
    working = {}
    for engine in candidates:
        with engine.access(), suppress(GPUError, DeviceError):
            engine.queue.submit()
            working[engine.gpu] = engine
    return working


def _times(engine: Engine, batch: TimedBatch) -> list[PassTime]:
    if batch.timestamps is None:
        raise DeviceError("profiling needs a device with the feature timestamp-query")
    with engine.access():
        ticks = _read(engine, batch.timestamps)
        if engine not in _tick_seconds:
            _tick_seconds[engine] = _measure_tick(engine)
    tick = _tick_seconds[engine]
    spans = zip(batch.labels, ticks[::2], ticks[1::2], strict=True)
    return [PassTime(*label, max(end - start, 0) * tick) for label, start, end in spans if label]


def _read(engine: Engine, timestamps: GPUBuffer) -> Sequence[int]:
    data = memoryview(bytearray(timestamps.size))
    engine.transfers.read(timestamps, data)
    return data.cast("Q")


def _measure_tick(engine: Engine) -> float:
    """wgpu does not tell the unit of its timestamps, which is a nanosecond on some GPUs only."""

    def sample() -> tuple[float, int, float]:
        before = time.perf_counter()
        encoder = engine.gpu.create_command_encoder()
        timestamps = encode_timed(engine.gpu, encoder, [None])
        engine.gpu.queue.submit([encoder.finish()])
        return before, _read(engine, timestamps)[0], time.perf_counter()

    first_before, first, first_after = sample()
    time.sleep(0.05)
    second_before, second, second_after = sample()
    ticks = max(second - first, 1)
    least, most = (second_before - first_after) / ticks, (second_after - first_before) / ticks
    return 1e-9 if least <= 1e-9 <= most else (least + most) / 2
