"""Checks the results of an op that has no formula, against ONNX Runtime's CPU provider or onnx."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import onnx

from reference import elementwise, oracles, projections, quantizing, sampling
from reference.nodes import Node
from reference.onnx_graphs import NoSuchOpError
from wgpu_opgen.cases.case import TOLERANCES
from wgpu_opgen.cases.data import Array

_CHUNK = 2**18
"""Elements that are compared at a time, so that the temporaries stay in the CPU's cache."""
_OUR_FORMULAS: dict[str, Callable[..., Any]] = (
    elementwise.FORMULAS
    | projections.FORMULAS
    | {"QuantizeBlocks": quantizing.quantize_blocks, "Sample": sampling.sample}
)
_FLOAT32_DOUBT = 8
"""The tolerances by which a float32 kernel may itself be off, as Resize's positions make it."""


class NoReferenceError(Exception):
    """ONNX Runtime has no kernel for the node, or none that is accurate enough."""


def error_against_onnx_runtime(node: Node, results: Sequence[Array]) -> float:
    """float32 is quick, and float64 has the last word, as on long sums."""
    if formula := sampling.DRAWS.get(node.op_id):
        drawn = oracles.by_formula(oracles.with_floats_as(node, "float64"), formula)
        return error_over_tolerance(node, results, drawn)
    errors: list[float] = []
    is_float = all(result.dtype == np.float32 for result in results)
    for widened in _widenings(node):
        with suppress(oracles.NoKernelError, NoSuchOpError):
            errors.append(error_over_tolerance(node, results, oracles.by_onnx_runtime_as(widened)))
            if errors[-1] <= 1:
                break
    if not errors:
        raise NoReferenceError(f"ONNX Runtime cannot run {node.op_id} in these dtypes")
    if len(errors) == 1 and is_float and 1 < errors[0] <= _FLOAT32_DOUBT:
        raise NoReferenceError(f"ONNX Runtime is too coarse to judge {node.op_id}")
    return min(errors)


def _widenings(node: Node) -> Iterator[Node]:
    yield oracles.with_floats_as(node, "float32")
    if floats := {x.dtype.name for x in node.inputs if x is not None and x.dtype.kind == "f"}:
        yield oracles.with_floats_as(node, "float64")
    if "float16" in floats:
        yield node


def error_against_onnx(node: Node, results: Sequence[Array]) -> float:
    """Only for a small case: much of onnx's evaluator loops in Python."""
    domain, _, name = node.op_id.rpartition(".")
    if domain != "ai.onnx" and name in _OUR_FORMULAS:
        widened = oracles.with_floats_as(node, "float64")
        expected = oracles.by_formula(widened, _OUR_FORMULAS[name])
        return error_over_tolerance(node, results, expected)
    if (node.definition.since_version or 0) > onnx.defs.onnx_opset_version():
        raise NoReferenceError(f"onnx {onnx.__version__} is older than {node.op_id}")
    try:
        expected = oracles.by_onnx(oracles.with_floats_as(node, "float64"))
    except (TypeError, ValueError):  # The op depends on its inputs' widths.
        expected = oracles.by_onnx(node)
    return error_over_tolerance(node, results, expected)


def error_over_tolerance(node: Node, results: Sequence[Array], expected: Sequence[Array]) -> float:
    """The largest error, as a multiple of what the dtype allows; infinite for a wrong shape."""
    is_rounded = any(x is not None and x.dtype.kind == "f" for x in node.inputs)
    pairs = zip(results, expected, strict=True)
    return max(_error(actual, right, is_rounded) for actual, right in pairs)


def _error(actual: Array, expected: Array, is_rounded: bool) -> float:
    if actual.shape != expected.shape:
        return np.inf
    if actual.dtype.kind == "f":
        return _float_error(actual.ravel(), expected.ravel())
    if is_rounded and actual.dtype.kind != "b" and actual.itemsize == 1:
        # Among millions of quantized values some lie on a tie, which rounding decides either way.
        return float(np.abs(actual.astype(np.int16) - expected.astype(np.int16)).max(initial=0))
    return 0.0 if np.array_equal(actual, expected) else np.inf


def _float_error(actual: Array, expected: Array) -> float:
    """As with a formula, the absolute tolerance is scaled by the largest result: of a chunk."""
    tolerance, limits = TOLERANCES[actual.dtype.name], np.finfo(actual.dtype)
    worst = 0.0
    for start in range(0, len(actual), _CHUNK):
        ours, right = (x[start : start + _CHUNK] for x in (actual, expected))
        with np.errstate(all="ignore"):
            size = np.abs(right, dtype=np.float32)
            largest = size.max(initial=0, where=size <= limits.max)
            floor = tolerance.absolute * largest + float(limits.smallest_normal)
            error: Any = np.abs(ours - right, dtype=np.float32) / (
                size * tolerance.relative + floor
            )
            if not error.max() <= 1:
                error[(ours == right.astype(ours.dtype)) | (np.isnan(ours) & np.isnan(right))] = 0
        worst = max(worst, float(np.nan_to_num(error.max(), nan=np.inf, posinf=np.inf)))
    return worst
