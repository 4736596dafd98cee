"""What the package costs on the CPU: replay, upload, read-back and import."""

import os
import statistics
import subprocess
import sys
import timeit
from collections.abc import Callable

import numpy as np

import wgpu_ops as ops
from wgpu_opgen.cases.case import Case, CaseTensor
from wgpu_opgen.cases.on_gpu import gpu_inputs
from wgpu_opgen.cases.timing import seconds_per_call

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
_TRANSFER_BYTES = 64 * 2**20
_REPEATS = 5
_IMPORT = (
    "import time, wgpu; t = time.perf_counter(); import wgpu_ops; print(time.perf_counter() - t)"
)


def measure(budget: float) -> dict[str, float]:
    """Each cost in seconds."""
    device = ops.default_device()
    return {"replay": _replay(device, budget), **_transfers(device), "import": _import()}


def _replay(device: ops.Device, budget: float) -> float:
    op = SMALL_CALL.caller().op
    first, *others = gpu_inputs(ops, device, SMALL_CALL.case).values()

    def chain(x: ops.Tensor) -> ops.Tensor:
        for _ in range(_RECORDED_OPS):
            x = op(x, *others)
        return x

    recording = ops.record(chain, first)
    return seconds_per_call(lambda: recording(first), device.synchronize, budget) / _RECORDED_OPS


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
