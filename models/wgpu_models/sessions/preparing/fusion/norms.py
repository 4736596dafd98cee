"""Norms that exporters spell out, and the residual sums before them."""

from typing import Any

import numpy as np
import onnx_ir as ir

from ...nodes import constant
from .rules import (
    Match,
    Stage,
    is_float,
    is_number,
    maker,
    named,
    number,
    one_of,
    operand,
    replace,
    stated,
    take_over,
)
from .shapes import rank_of, same_shape, shape_of

NORMS = Stage()
RESIDUAL_NORMS = Stage()
_NORMS = "LayerNormalization", "RMSNormalization"


def _root_mean_square(op: Any, v: Any, x: Any) -> Any:
    square = one_of(op.Pow(x, v.two), op.Mul(x, x))
    return op.Sqrt(op.Add(named(op.ReduceMean, "mean_square", square), v.epsilon))


def _inverse_root(op: Any, v: Any, x: Any) -> Any:
    root = _root_mean_square(op, v, x)
    return one_of(op.Reciprocal(root), op.Div(v.one, root))


def _centred(op: Any, v: Any) -> Any:
    return named(op.Sub, "centred", v.x, named(op.ReduceMean, "mean", v.x))


@NORMS.rule("Div", lambda op, v: [v.x, _root_mean_square(op, v, v.x)])
@NORMS.rule("Mul", lambda op, v: [v.x, _inverse_root(op, v, v.x)])
@NORMS.rule("Div", lambda op, v: [_centred(op, v), _root_mean_square(op, v, v.centred)])
@NORMS.rule("Mul", lambda op, v: [_centred(op, v), _inverse_root(op, v, v.centred)])
def spelt_out_norm(m: Match) -> ir.Value | None:
    """Its scale is 1, until the next rule finds another."""
    epsilon, axis = number(m.epsilon), _first_trailing_axis(m.mean_square)
    if epsilon is None or epsilon < 0 or axis is None or not is_float(m.x):
        return None
    if m.mean is not None and _first_trailing_axis(m.mean) != axis:
        return None
    if not all(v is None or is_number(v, n) for v, n in ((m.two, 2), (m.one, 1))):
        return None
    one = np.ones(1, m.x.dtype.numpy())
    return m.add(_NORMS[m.mean is None], m.x, one, axis=axis, epsilon=epsilon)


def _first_trailing_axis(mean: ir.Value) -> int | None:
    """From the end, if the mean is over all axes from that one on, and keeps them."""
    axes, rank = constant(operand(mean, 1)), rank_of(operand(mean, 0))
    if axes is None or not axes.size or not stated(mean).get("keepdims", 1):
        return None
    from_end = sorted(axis - rank if axis >= 0 else axis for axis in axes.ravel().tolist())
    return from_end[0] if from_end == list(range(-axes.size, 0)) else None


def _norm(op: Any, v: Any) -> Any:
    return one_of(*(named(getattr(op, name), "norm", v.x, v.scale) for name in _NORMS))


@NORMS.rule("Mul Add", lambda op, v: [_norm(op, v), v.given])
def scale_or_shift_of_a_norm(m: Match) -> ir.Value | None:
    op_type, given, scale = maker(m.norm).op_type, constant(m.given), constant(m.scale)
    if given is None or operand(m.norm, 2) is not None or not same_shape(m.output, m.x):
        return None
    if given.ndim > rank_of(m.x) or m.given.dtype != m.x.dtype:
        return None
    if m.node.op_type == "Mul":
        is_bare = scale is not None and (scale == 1).all()
        return m.add(op_type, m.x, m.given, **stated(m.norm)) if is_bare else None
    if op_type != "LayerNormalization":
        return None
    return m.add(op_type, m.x, m.scale, m.given, **stated(m.norm))


@RESIDUAL_NORMS.rule(
    " ".join(_NORMS), lambda op, v: [named(op.Add, "total", v.x, v.skip), v.scale], shared=True
)
def residual_into_a_norm(m: Match) -> ir.Value | None:
    """The fused node gives the sum too, so it stands where the Add did."""
    shape, options = shape_of(m.total), stated(m.output)
    if (
        shape is None
        or len(shape) not in (2, 3)
        or options.get("axis", -1) not in (-1, len(shape) - 1)
    ):
        return None
    x, skip = (m.x, m.skip) if same_shape(m.x, m.total) else (m.skip, m.x)
    if shape_of(x) != shape or shape_of(skip) not in (
        shape,
        shape[-2:],
        (1, *shape[-2:])[-len(shape) :],
    ):
        return None
    weights, epsilon = [v for v in m.node.inputs[1:] if v is not None], options.get("epsilon", 1e-5)
    if epsilon < 0 or any(
        constant(v) is None or shape_of(v) != shape[-1:] or v.dtype != x.dtype for v in weights
    ):
        return None
    kind = "Layer" if m.node.op_type == "LayerNormalization" else "SimplifiedLayer"
    result = m.add(f"com.microsoft.Skip{kind}Normalization", x, skip, *weights, epsilon=epsilon)
    fused, graph = maker(result), m.node.graph
    assert graph is not None
    graph.insert_before(maker(m.total), fused)
    fused.resize_outputs(4)
    fused.outputs[3].name = f"{result.name}#sum"
    take_over(fused.outputs[3], m.total)
    fused.meta["replaces"] = replace(m.total, fused.outputs[3])
    return result
