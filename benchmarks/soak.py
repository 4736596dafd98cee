"""Calls ops over changing shapes from many threads, and checks results and memory.

    python -m benchmarks.soak [--calls 1000000] [--threads 8]
    python -m benchmarks.soak --lengths 5000

Each op in a chain only rescales rows that have mean zero, so the chain's result is known however
long it is, and a wrong buffer anywhere in it changes that result. Reads /proc, so needs Linux.
"""

import argparse
import gc
import math
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import wgpu

import wgpu_ops as ops

WIDTHS = (8, 33, 64, 100, 256)
MAX_ROWS = 64
CALLS_PER_CYCLE = 4
CYCLES_PER_CHAIN = 50
CALLS_PER_CHAIN = CALLS_PER_CYCLE * CYCLES_PER_CHAIN
STAGES = 10
MIB = 2**20


class Usage(NamedTuple):
    host_bytes: int
    gpu_bytes: int
    gpu_objects: int


ALLOWED_GROWTH = Usage(host_bytes=24 * MIB, gpu_bytes=4 * MIB, gpu_objects=4096)
"""Over the second half of the run, for caches that are still filling."""


def usage() -> Usage:
    ops.default_device().synchronize()
    gc.collect()
    diagnostics: Any = wgpu.diagnostics
    total = diagnostics.object_counts.get_dict()["total"]
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return Usage(pages * os.sysconf("SC_PAGE_SIZE"), total["resource_mem"], total["count"])


def chain_error(seed: int, length: int | None = None) -> float:
    """Runs one chain on a random shape, or a short one on rows of `length`. Returns its error."""
    random = np.random.default_rng(seed)
    width = length or int(random.choice(WIDTHS))
    values = random.normal(size=(2 if length else random.integers(1, MAX_ROWS + 1), width))
    ones = ops.tensor(np.ones(width))
    layer, unit = ops.LayerNormalization(), ops.LpNormalization()
    skip, standard = ops.SkipLayerNormalization(), ops.MeanVarianceNormalization(axes=[1])

    def cycle(x: ops.Tensor) -> ops.Tensor:
        y = layer(x, ones)
        return standard(skip(unit(y), y, ones))

    x = cycle(ops.tensor(values))
    step = ops.record(cycle, x) if seed % 8 == 0 and not length else cycle
    for _ in range(0 if length else CYCLES_PER_CHAIN - 1):
        x = step(x)

    expected = (values - values.mean(1, keepdims=True)) / values.std(1, keepdims=True)
    return float(np.abs(np.asarray(x) - expected).max())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--calls", type=int, default=1_000_000)
    parser.add_argument("--threads", type=int, default=8)
    parser.add_argument("--lengths", type=int, help="instead, see this many row lengths once each")
    options = parser.parse_args()
    calls_per_chain = CALLS_PER_CYCLE if options.lengths else CALLS_PER_CHAIN
    chains = math.ceil((options.lengths or options.calls / calls_per_chain) / STAGES)
    shuffled = np.random.default_rng(0).permutation(STAGES * chains) + min(WIDTHS)
    lengths = [int(length) if options.lengths else None for length in shuffled]

    print(ops.default_device())
    print(f"{'calls':>9} {'seconds':>8} {'error':>8} {'host MiB':>9} {'GPU MiB':>8} {'objects':>8}")
    errors, history = [], []
    start = time.perf_counter()
    with ThreadPoolExecutor(options.threads) as pool:
        for stage in range(STAGES):
            seeds = range(stage * chains, (stage + 1) * chains)
            errors.append(np.max(list(pool.map(chain_error, seeds, lengths[seeds.start :]))))
            history.append(now := usage())
            print(
                f"{seeds.stop * calls_per_chain:9} {time.perf_counter() - start:8.1f} "
                f"{errors[-1]:8.1e} {now.host_bytes / MIB:9.1f} {now.gpu_bytes / MIB:8.1f} "
                f"{now.gpu_objects:8}",
                flush=True,
            )

    faults = [] if np.max(errors) < 1e-4 else ["wrong results"]
    growth = zip(Usage._fields, history[STAGES // 2 - 1], history[-1], ALLOWED_GROWTH, strict=True)
    faults += [f"{name} grew" for name, middle, end, allowed in growth if end - middle > allowed]
    print("FAILED: " + ", ".join(faults) if faults else "Results are right and memory is flat.")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
