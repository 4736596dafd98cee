"""What the package costs on the CPU: replay, round trips, upload, read-back and import."""

import os
import statistics
import subprocess
import sys
import time
import timeit
from collections.abc import Callable

import numpy as np

import wgpu_ops as ops
from wgpu_opgen.cases.case import Case, CaseTensor
from wgpu_opgen.cases.on_gpu import gpu_inputs
from wgpu_opgen.cases.timing import seconds_per_call

from . import new_sizes
from .job import Job

_ROW, _VECTOR = (
    CaseTensor(shape, "float32", {"kind": "normal"}) for shape in ((1, 1, 768), (768,))
)
SMALL_CALL = Job(
    "com.microsoft.SkipLayerNormalization",
    Case(
        name="one row",
        inputs={"input": _ROW, "skip": _ROW, "gamma": _VECTOR, "beta": _VECTOR},
        outputs={"output": _ROW},
    ),
)
_RECORDED_OPS = 100
_REPLAYED_DISPATCHES = 1000
_TRANSFER_BYTES = 64 * 2**20
_REPEATS = 5
_IMPORT = (
    "import time, wgpu; t = time.perf_counter(); import wgpu_ops; print(time.perf_counter() - t)"
)


def measure(budget: float) -> dict[str, float]:
    """Each cost in seconds, and the number of Softmax's shaders."""
    device = ops.default_device()
    costs = {**small_calls(device, budget), **_transfers(device), "import": _import()}
    return costs | new_sizes.measure("Softmax")


def small_calls(device: ops.Device, budget: float) -> dict[str, float]:
    op = SMALL_CALL.caller().op
    first, *others = gpu_inputs(ops, device, SMALL_CALL.case).values()
    row = np.asarray(first)

    def recorded(length: int) -> ops.Recording[ops.Tensor]:
        def chain(x: ops.Tensor) -> ops.Tensor:
            for _ in range(length):
                x = op(x, *others)
            return x

        return ops.record(chain, first)

    def submit() -> None:
        long(first)
        device.flush()

    short, long = recorded(_RECORDED_OPS), recorded(_REPLAYED_DISPATCHES)
    return {
        "replay": seconds_per_call(lambda: short(first), device.synchronize, budget)
        / _RECORDED_OPS,
        "dispatch": _median(submit, budget, device.synchronize) / long.schedule.dispatches,
        "round_trip": _median(lambda: np.asarray(op(first, *others)), budget),
        "round_trip_with_upload": _median(lambda: np.asarray(op(ops.tensor(row), *others)), budget),
    }


def _median(
    action: Callable[[], object], budget: float, between: Callable[[], object] = lambda: None
) -> float:
    """Of single runs, for about `budget` seconds. The first and `between` are not timed."""
    action()
    times: list[float] = []
    end = time.perf_counter() + budget
    while not times or time.perf_counter() < end:
        between()
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def _transfers(device: ops.Device) -> dict[str, float]:
    data = np.random.default_rng(0).random(_TRANSFER_BYTES // 4, np.float32)
    queue = device.gpu.queue
    buffer = device.gpu.create_buffer(size=data.nbytes, usage="STORAGE|COPY_SRC|COPY_DST")
    tensor = ops.tensor(data)

    def seconds(transfer: Callable[[], object]) -> float:
        def finished() -> None:
            transfer()
            device.synchronize()
            queue.read_buffer(buffer, 0, 4)

        return statistics.median(timeit.repeat(finished, number=1, repeat=_REPEATS + 1)[1:])

    return {
        "upload": seconds(lambda: ops.tensor(data)),
        "write_buffer": seconds(lambda: queue.write_buffer(buffer, 0, data)),
        "read_back": seconds(lambda: np.asarray(tensor)),
        "read_buffer": seconds(lambda: queue.read_buffer(buffer)),
    }


def _import() -> float:
    """As installed, with its bytecode cached, which the first run sees to."""
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    command = [sys.executable, "-c", _IMPORT]
    runs = [float(subprocess.check_output(command, env=environment)) for _ in range(_REPEATS + 1)]
    return statistics.median(runs[1:])
