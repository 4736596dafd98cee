"""What a size costs the first time that it is seen: `python -m benchmarks.new_sizes [OP ...]`."""

import statistics
import sys
from collections.abc import Callable, Sequence
from time import perf_counter

import numpy as np

import wgpu_ops as ops

Shapes = Callable[[int], Sequence[tuple[int, ...]]]

REQUESTS: dict[str, Shapes] = {
    "Softmax": lambda size: [(4, size)],
    "LayerNormalization": lambda size: [(4, size), (size,), (size,)],
    "InstanceNormalization": lambda size: [(1, 4, size), (4,), (4,)],
}
SIZES = range(1, 4097)
_HELD_SIZES = 64


def measure(name: str) -> dict[str, float]:
    """The shaders that all sizes compile, and the median seconds of a first call."""
    op, shapes = getattr(ops, name)(), REQUESTS[name]
    device = ops.Device.open()
    seconds = []
    for start in range(0, len(SIZES), _HELD_SIZES):
        calls = [
            [ops.tensor(np.ones(shape, np.float32), device=device) for shape in shapes(size)]
            for size in SIZES[start : start + _HELD_SIZES]
        ]
        device.synchronize()
        for inputs in calls:
            begun = perf_counter()
            op(*inputs)
            seconds.append(perf_counter() - begun)
    return {"shaders": ops.memory_stats(device).pipelines, "new_size": statistics.median(seconds)}


if __name__ == "__main__":
    for name in sys.argv[1:] or REQUESTS:
        figures = measure(name)
        print(f"{name}: {figures['shaders']} shaders, {figures['new_size'] * 1e6:.0f} µs a size")
