"""What a generator of random requests draws from. See docs/testing-and-tuning.md."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import wgpu_ops as ops
from reference import oracles
from reference.nodes import Node
from wgpu_opgen.cases.case import TOLERANCES, Tolerance
from wgpu_opgen.cases.checking import mismatch
from wgpu_opgen.runtime.language.dtypes import BOUNDS

SIZES = (1, 1, 2, 2, 3, 4, 4, 5, 7, 8, 12, 16, 33, 64, 100, 257)
_LOWEST_RANK, _EMPTY = 1, 2
"""The draws whose shapes are extreme, so that the fewest draws reach them."""


@dataclass(frozen=True)
class Request:
    node: Node
    formula: Callable | None = None
    in_float64: bool = True
    tolerance: Tolerance | None = None

    def expected(self):
        """Each wanted output's values and dtype."""
        node = oracles.with_floats_as(self.node, "float64") if self.in_float64 else self.node
        if self.formula:
            arrays = oracles.by_formula(node, self.formula)
        elif node.op_id.startswith("ai.onnx."):
            arrays = oracles.by_onnx(node)
        else:
            arrays = oracles.by_onnx_runtime(node)
        return list(zip(arrays, oracles.output_dtypes(self.node, arrays), strict=True))

    def faults(self, results, expected):
        for position, (actual, (values, dtype)) in enumerate(zip(results, expected, strict=True)):
            tolerance = self.tolerance or TOLERANCES.get(dtype, Tolerance())
            if (actual.dtype.name, actual.shape) != (dtype, values.shape):
                found = f"{actual.dtype}{list(actual.shape)}"
                yield f"output {position} is {found}, not {dtype}{list(values.shape)}"
            elif fault := mismatch(actual, values, tolerance):
                yield f"output {position} {fault}"

    def check(self, device, variant=None):
        faults = list(self.faults(self.node.run(device, variant), self.expected()))
        assert not faults, f"{self.node}: {'; '.join(faults)}"


class Draw:
    """The `index`th request of an op, for a seed."""

    def __init__(self, op_id, index=0, seed=0):
        self.op_id = op_id
        self.name = op_id.rpartition(".")[2]
        self.index = index
        self.rng = np.random.default_rng([seed, index, *op_id.encode()])
        self._dtype_orders = np.random.default_rng([seed, *op_id.encode()])

    def request(
        self,
        *inputs,
        outputs=1,
        tunables=None,
        formula=None,
        in_float64=True,
        tolerance=None,
        **attributes,
    ):
        """`outputs` is a count, or a bool for each. An attribute of None is left out."""
        wanted = (True,) * outputs if isinstance(outputs, int) else tuple(map(bool, outputs))
        given = {name: value for name, value in attributes.items() if value is not None}
        node = Node(self.op_id, inputs, given, wanted, tunables or {})
        return Request(node, formula, in_float64, tolerance)

    def coin(self, chance=0.5):
        return bool(self.rng.random() < chance)

    def integer(self, low, high):
        """From `low` to `high`, both included."""
        return int(self.rng.integers(low, high, endpoint=True))

    def one_of(self, values):
        return values[self.rng.integers(len(values))]

    def maybe(self, value):
        return value if self.coin() else None

    def axis(self, rank):
        return self.integer(-rank, rank - 1)

    def dtype(self, port=0):
        """One that the input at that position allows. Successive draws take each in turn."""
        definition = ops.load(self.op_id).definition
        allowed = definition.allowed_dtypes(definition.inputs[port])
        if port and self.index >= len(allowed):
            return self.one_of(allowed)  # In step with the first port, most pairs would be missed.
        return str(self._dtype_orders.permutation(allowed)[self.index % len(allowed)])

    def shape(self, lowest_rank=0, highest_rank=5, *, most=4096, empty=True, sizes=SIZES):
        """A shape of at most `most` elements, which has a size of 0 now and then if `empty`."""
        is_empty = empty and highest_rank > 0 and self.index % 8 == _EMPTY
        rank = self.integer(max(lowest_rank, is_empty), highest_rank)
        shape = []
        for _ in range(lowest_rank if self.index == _LOWEST_RANK else rank):
            fitting = [size for size in sizes if size * math.prod(shape) <= most]
            shape.append(self.one_of(fitting or [min(sizes)]))
        if is_empty:
            shape[0] = 0
        return tuple(self.rng.permutation(shape).tolist())

    def broadcastable(self, shape):
        """A shape that broadcasts to `shape`."""
        trailing = shape[self.integer(0, len(shape)) :] if self.coin() else shape
        return tuple(size if self.coin(0.7) else 1 for size in trailing)

    def data(self, shape, dtype, low=None, high=None):
        """Uniform from `low` to below `high`. By default normal floats, and any integers."""
        if dtype in BOUNDS:
            least, end = BOUNDS[dtype]
            low, high = least if low is None else low, end if high is None else high
            values = self.rng.integers(max(low, least), min(high, end), shape)
        elif low is None:
            values = self.rng.standard_normal(shape)
        else:
            values = self.rng.uniform(low, high, shape)
        return np.asarray(values).astype(dtype)
