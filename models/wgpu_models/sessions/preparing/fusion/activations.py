"""Activations that exporters spell out, and the names by which fused ops know them."""

import math
from typing import Any

import onnx_ir as ir

from ...nodes import attributes, op_id
from .rules import (
    Match,
    Stage,
    either_order,
    factor,
    is_float,
    is_number,
    named,
    number,
    one_of,
    operand,
    stated,
)
from .shapes import UNARY

ACTIVATIONS = Stage()
_COEFFICIENTS: dict[str, dict[str, float]] = {
    **{f"ai.onnx.{name}": {} for name in UNARY},
    "ai.onnx.Elu": {"alpha": 1.0},
    "ai.onnx.HardSigmoid": {"alpha": 0.2, "beta": 0.5},
    "ai.onnx.LeakyRelu": {"alpha": 0.01},
    "com.microsoft.QuickGelu": {"alpha": 1.702},
}
"""By op: its float attributes in order, with their defaults."""


def as_activation(node: ir.Node) -> tuple[str, list[float]] | None:
    """The name and coefficients of a function of one tensor. None for any other node."""
    options = attributes(node)
    if op_id(node) == "ai.onnx.Clip":
        bounds = [number(operand(node.outputs[0], position)) for position in (1, 2)]
        known = [bound for bound in bounds if bound is not None]
        return ("Clip", known) if len(known) == 2 else None
    if (defaults := _COEFFICIENTS.get(op_id(node))) is None:
        return None
    name = "FastGelu" if options.get("approximate") == "tanh" else node.op_type
    return name, [float(options.get(key, default)) for key, default in defaults.items()]


def _erf_gate(op: Any, v: Any) -> Any:
    scaled = one_of(named(op.Div, "scaled", v.x, v.root), named(op.Mul, "scaled", v.x, v.root))
    return op.Add(op.Erf(scaled), v.one)


def _tanh_gate(op: Any, v: Any) -> Any:
    cube = one_of(op.Pow(v.x, v.three), either_order(op.Mul, op.Mul(v.x, v.x), v.x))
    inner = either_order(op.Add, v.x, op.Mul(cube, v.cubic))
    return op.Add(op.Tanh(op.Mul(inner, v.slope)), v.one)


def _gate(op: Any, v: Any) -> Any:
    return one_of(_erf_gate(op, v), _tanh_gate(op, v))


@ACTIVATIONS.rule("Mul", lambda op, v: [either_order(op.Mul, _gate(op, v), v.x), v.half])
@ACTIVATIONS.rule("Mul", lambda op, v: [op.Mul(v.x, v.half), _gate(op, v)])
@ACTIVATIONS.rule("Mul", lambda op, v: [op.Mul(_gate(op, v), v.half), v.x])
def gelu(m: Match) -> ir.Value | None:
    if not (is_float(m.x) and is_number(m.half, 0.5) and is_number(m.one, 1)):
        return None
    if m.scaled is not None:
        root = math.sqrt(2 if m.scaled.producer().op_type == "Div" else 0.5)
        return m.add("Gelu", m.x) if is_number(m.root, root) else None
    if not (is_number(m.cubic, 0.044715) and is_number(m.slope, math.sqrt(2 / math.pi))):
        return None
    is_cube = m.three is None or is_number(m.three, 3)
    return m.add("Gelu", m.x, approximate="tanh") if is_cube else None


@ACTIVATIONS.rule("Mul", lambda op, v: [v.x, op.Sigmoid(v.x)])
@ACTIVATIONS.rule("Mul", lambda op, v: [v.x, op.Sigmoid(named(op.Mul, "scaled", v.x))])
def swish(m: Match) -> ir.Value | None:
    alpha = 1.0 if m.scaled is None else factor(m.scaled)
    return m.add("com.microsoft.QuickGelu", m.x, alpha=alpha) if alpha and is_float(m.x) else None


@ACTIVATIONS.rule("Mul", lambda op, v: [v.x, named(op.HardSigmoid, "gate", v.x)])
def hard_swish(m: Match) -> ir.Value | None:
    alpha, beta = stated(m.gate).get("alpha", 0.2), stated(m.gate).get("beta", 0.5)
    is_usual = math.isclose(alpha, 1 / 6, rel_tol=3e-7) and beta == 0.5
    return m.add("HardSwish", m.x) if is_usual and is_float(m.x) else None
