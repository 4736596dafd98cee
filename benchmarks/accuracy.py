"""Prints our errors on the hard inputs beside those of ONNX Runtime's WebGPU provider.

Run it from the repository's root: python -m benchmarks.accuracy
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import onnxruntime

import wgpu_ops as ops
from reference.hard_inputs import HARD_ROWS, HardRow
from reference.normalization import Array
from reference.onnx_graphs import onnx_graph
from reference.problems import OP_IDS, Problem, errors

from . import onnx_runtime
from .publishing import table

DETAILED = ("LayerNormalization", "SkipLayerNormalization", "RMSNormalization", "LpNormalization")


@dataclass(frozen=True)
class Result:
    error: float
    """The largest absolute error, or NaN if the result has a NaN where a number is due."""
    acceptable: bool

    @classmethod
    def of(cls, actual: Array, expected: Array) -> "Result":
        relative = errors(actual, expected)
        with np.errstate(invalid="ignore"):
            absolute = np.abs(actual - expected)
        absolute = np.where((relative == 0) & ~np.isfinite(absolute), 0, absolute)
        absolute = np.where(np.isnan(expected) & (relative > 0), np.inf, absolute)
        return cls(float(absolute.max()), bool((relative <= 1).all()))

    def __str__(self) -> str:
        text = "NaN" if np.isnan(self.error) else f"{self.error:.2g}"
        return text if self.acceptable else f"**{text}**"


def measure(op: str, row: HardRow) -> tuple[Result, Result | None]:
    """Our result and ONNX Runtime's, which is None where it would not use the GPU."""
    problem = row.problem(op, outputs=())
    ((name, ours),) = problem.run(ops.default_device()).items()
    expected = problem.expected()[name]
    theirs = from_onnx_runtime(problem, name)
    return (
        Result.of(ours, expected),
        None if theirs is None else Result.of(theirs, expected),
    )


def from_onnx_runtime(problem: Problem, output: str) -> Array | None:
    # The provider has no training mode, and no kernel for the other two.
    if problem.op in ("BatchNormalization", "EmbedLayerNormalization", "MeanVarianceNormalization"):
        return None
    try:
        session = onnx_runtime.session(onnx_graph(problem, [output]))
    except onnx_runtime.CpuFallbackError:
        return None
    return np.asarray(session.run(None, problem.inputs)[0])


def summary(results: Iterable[Result | None]) -> list[str]:
    ran = [result for result in results if result is not None]
    if not ran:
        return ["not on the GPU", ""]
    largest = max(result.error for result in ran if np.isfinite(result.error))
    return [f"{sum(not result.acceptable for result in ran)} of {len(ran)}", f"{largest:.2g}"]


def print_table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(table(heading, rows), end="\n\n")


def main() -> None:
    results = {op: [measure(op, row) for row in HARD_ROWS] for op in OP_IDS}
    print(f"{ops.default_device().name}, ONNX Runtime {onnxruntime.__version__}\n")
    print_table(
        ["Op", "Ours: wrong", "largest error", "ONNX Runtime: wrong", "largest error"],
        (
            [op, *summary(ours for ours, _ in pairs), *summary(theirs for _, theirs in pairs)]
            for op, pairs in results.items()
        ),
    )
    print_table(
        ["Row", *DETAILED],
        (
            [row.name, *("{} / {}".format(*results[op][index]) for op in DETAILED)]
            for index, row in enumerate(HARD_ROWS)
        ),
    )


if __name__ == "__main__":
    main()
