"""Rows on which careless kernels go wrong."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from reference.normalization import Array
from reference.problems import Problem, over_rows

WIDTH = 4096
# Small chunks give every split a merge to make, and few rows may then cooperate over a batch.
SMALL_TILES = {"CHUNK_LOADS": 2, "SPLIT_WORKGROUPS": 8, "BATCH_INVOCATIONS": 8}
_NOISE = np.random.default_rng(0).standard_normal(WIDTH)


@dataclass(frozen=True)
class HardRow:
    name: str
    values: Any
    dtype: str = "float32"
    epsilon: float | None = None

    def rows(self, width: int | None = None) -> Array:
        """The row, repeated to `width`, as the second of four. The others are ordinary."""
        row = np.resize(self.values, width or len(self.values))
        rows = np.random.default_rng(1).standard_normal((4, len(row)))
        rows[1] = row
        return rows.astype(self.dtype)

    def problem(
        self, op: str, layout: str | None = None, width: int | None = None, **settings: Any
    ) -> Problem:
        problem = over_rows(op, self.rows(width), layout, **settings)
        has_epsilon = any(each.name == "epsilon" for each in problem.definition.attributes)
        if self.epsilon is None or not has_epsilon:
            return problem
        return over_rows(op, self.rows(width), layout, attrs={"epsilon": self.epsilon}, **settings)


def _noise_with(where: Any, value: float) -> Array:
    row = _NOISE.copy()
    row[where] = value
    return row


SHORT_ROWS = (
    HardRow("float16 [300, -300]", [300, -300], "float16"),
    HardRow("float16 [65504, 60000, -65504]", [65504, 60000, -65504], "float16"),
    HardRow("[40000, 40001, 40002, 40003]", [40000, 40001, 40002, 40003]),
    HardRow("[40000.1, 40000.2, 40000.4]", [40000.1, 40000.2, 40000.4]),
    HardRow("[1e20, -1e20, 0, 0]", [1e20, -1e20, 0, 0]),
    HardRow("[1e30, -1e30]", [1e30, -1e30]),
    HardRow("[3e38, 3e38]", [3e38, 3e38]),
    HardRow("[1e38, 1e38, 1e38, 1e38]", [1e38] * 4),
    HardRow("[3e38, -3e38, 3e38]", [3e38, -3e38, 3e38]),
    HardRow("[-3.4e38, -3.4e38]", [np.finfo(np.float32).min] * 2),
    HardRow("[1e-30, -1e-30]", [1e-30, -1e-30]),
    HardRow("[1e-20, -3e-20], epsilon 0", [1e-20, -3e-20], epsilon=0.0),
    HardRow("[1e-35, 1.01e-35], epsilon 0", [1e-35, 1.01e-35], epsilon=0.0),
    HardRow("[1, 1, 1, 1]", [1, 1, 1, 1]),
    HardRow("[1, -1]", [1, -1]),
    HardRow("[0, 0]", [0, 0]),
    HardRow("[NaN]", [np.nan]),
    HardRow("float16 [NaN]", [np.nan], "float16"),
    HardRow("[1, inf]", [1, np.inf]),
    HardRow("[-inf, -inf]", [-np.inf, -np.inf]),
)
LONG_ROWS = (
    HardRow("256 x 1234", [1234.0] * 256),
    HardRow("768 x 1234.567, epsilon 1e-12", [1234.567] * 768, epsilon=1e-12),
    HardRow("first element 1e4", _noise_with(0, 1e4)),
    HardRow("last element 1e4", _noise_with(-1, 1e4)),
    HardRow("mean 1e3", _NOISE + 1e3),
    HardRow("mean 1e4", _NOISE + 1e4),
    HardRow("mean 1e37, deviation 1e33", (_NOISE + 1e4) * 1e33),
    HardRow("one element 3e38", _noise_with(700, 3e38)),
    HardRow("from 1e-37 to 1e38", np.logspace(-37, 38, WIDTH)),
    HardRow("one NaN", _noise_with(700, np.nan)),
    HardRow("-inf mask", _noise_with(slice(3000), -np.inf)),
    HardRow("float16 mean 1e3", _NOISE + 1e3, "float16"),
)
HARD_ROWS = SHORT_ROWS + LONG_ROWS


def hard_rows(device: Any) -> list[HardRow]:
    """Those whose dtype the device has."""
    has_float16 = "shader-f16" in device.info.features
    return [row for row in HARD_ROWS if has_float16 or row.dtype != "float16"]
