"""RMS norms, gates and residuals, into the projections of a decoder's layers."""

import dataclasses
from typing import Any

import onnx_ir as ir

import wgpu_ops as ops

from ...nodes import attributes, constant, op_id
from .inference import Inference
from .projection import OP_TYPES, Projection, projection_of
from .rules import Match, Stage, is_read, maker, operand, replace, stated, take_over
from .shapes import rank_of, same_shape, shape_of

DECODERS = Stage()
_RMS_NORMS = "ai.onnx.RMSNormalization", "ai.onnx.SimplifiedLayerNormalization"


def _is_private(value: ir.Value) -> bool:
    """Whether it has one reader, in its own graph, and its node gives nothing else."""
    node, uses = value.producer(), value.uses()
    if node is None or len(uses) != 1 or value.is_graph_output():
        return False
    is_alone = not any(is_read(other) for other in node.outputs if other is not value)
    return is_alone and next(iter(uses)).node.graph is node.graph


def _absorbable(value: ir.Value) -> Projection | None:
    return projection_of(value) if _is_private(value) else None


def _silu(op: Any, v: Any) -> Any:
    return op.QuickGelu(v.gate, _domain="com.microsoft", _outputs=["silu"])


@DECODERS.rule("Mul", lambda op, v: [_silu(op, v), v.up])
def gated_projections(m: Match) -> ir.Value | None:
    gate, up = _absorbable(m.gate), _absorbable(m.up)
    both = gate.gating(m, up) if gate and up and stated(m.silu).get("alpha") == 1 else None
    return both.add_to(m) if both else None


@DECODERS.rule(OP_TYPES, lambda op, v: [v.normed])
def norm_into_a_projection(m: Match) -> ir.Value | None:
    if not _is_private(m.normed) or op_id(maker(m.normed)) not in _RMS_NORMS:
        return None
    x, scale, options = operand(m.normed, 0), operand(m.normed, 1), stated(m.normed)
    shape, epsilon = shape_of(x), options.get("epsilon", 1e-5)
    if not shape or options.get("axis", -1) not in (-1, len(shape) - 1) or epsilon < 0:
        return None
    found = projection_of(m.output)
    if not found or found.norm_scale or shape_of(scale) != shape[-1:] or scale.dtype != x.dtype:
        return None
    options = found.options | {"epsilon": epsilon}
    return dataclasses.replace(found, x=x, norm_scale=scale, options=options).add_to(m)


@DECODERS.rule("Add", lambda op, v: [v.product, v.addend])
def addend_into_a_projection(m: Match) -> ir.Value | None:
    """A bare product of floats is left for Gemm."""
    found = _absorbable(m.product)
    if not found or not (found.is_quantized or maker(m.product).domain == "wgpu.ops"):
        return None
    bias = constant(m.addend)
    is_bias = bias is not None and bias.shape == found.rows["weight"].shape[:1]
    if bias is not None and is_bias and found.is_plain and "bias" not in found.rows:
        return dataclasses.replace(found, rows=found.rows | {"bias": bias}).add_to(m)
    if not _takes_residual(m.product, m.addend):
        return None
    return dataclasses.replace(found, residual=m.addend).add_to(m)


def _takes_residual(product: ir.Value, residual: ir.Value) -> bool:
    found = _absorbable(product)
    is_alike = same_shape(product, residual) and product.dtype == residual.dtype
    return found is not None and found.residual is None and is_alike


def sums_into_projections(model: ir.Model, inference: Inference) -> None:
    """Parts each fused sum and RMS norm whose sum a projection can make, freeing the norm too.

    No pattern can say this, since both of the node's outputs are replaced.
    """
    for node in list(model.graph.all_nodes()):
        if op_id(node) == "com.microsoft.SkipSimplifiedLayerNormalization" and _can_part(node):
            x, skip, scale = (operand(node.outputs[0], at) for at in range(3))
            for product, residual in ((x, skip), (skip, x)):
                if _takes_residual(product, residual):
                    _part(Match(node, inference, {}), inference, product, residual, scale)
                    break


def _can_part(node: ir.Node) -> bool:
    normed, *others = node.outputs
    if any(map(is_read, others[:2])) or any(value.is_graph_output() for value in others):
        return False
    x, skip, scale, bias = (operand(normed, at) for at in range(4))
    if x is None or skip is None or bias is not None or rank_of(x) not in (2, 3):
        return False
    return is_read(normed) and shape_of(scale) == (shape_of(x) or ())[-1:]


def _part(
    m: Match, inference: Inference, product: ir.Value, residual: ir.Value, scale: ir.Value
) -> None:
    found, name = projection_of(product), maker(product).name
    assert found is not None
    epsilon = attributes(m.node).get("epsilon", ops.SkipSimplifiedLayerNormalization().epsilon)
    total = m.add("Add", product, residual)
    for old in m.node.outputs[3:]:
        take_over(total, old)
        replace(old, total)
    m.finish(m.add("RMSNormalization", total, scale, epsilon=epsilon))
    adding = Match(maker(total), inference, {})
    adding.node.name = name
    adding.finish(dataclasses.replace(found, residual=residual).add_to(adding))
