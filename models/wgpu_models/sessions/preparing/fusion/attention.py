"""Attention, in steps: its core, its scales, the splitting of its heads, and its projections."""

from typing import Any

import numpy as np
import onnx_ir as ir

from ...nodes import constant
from .rules import (
    ANY_BINDING,
    Match,
    Stage,
    either_order,
    factor,
    is_float,
    maker,
    named,
    one_of,
    operand,
    stated,
)
from .shapes import rank_of, same_shape, shape_of
from .simplifying import last_two_swapped, transpose_of_a_transpose

ATTENTION = Stage()
PROJECTIONS = Stage()
_HEADS_FIRST = [0, 2, 1, 3]

ATTENTION.rule("Transpose", lambda op, v: [named(op.Transpose, "first", v.x)], shared=True)(
    transpose_of_a_transpose
)


def _scaled(op: Any, name: str, x: Any) -> Any:
    return one_of(named(op.Mul, name, x), named(op.Div, name, x))


def _weights(op: Any, v: Any) -> Any:
    product = named(op.MatMul, "product", v.q, v.kt)
    scores = one_of(product, _scaled(op, "scaled", product))
    weights = named(op.Softmax, "weights", one_of(scores, either_order(op.Add, scores, v.mask)))
    # PyTorch gives zeros where a query sees no key.
    return one_of(weights, op.Where(op.IsNaN(weights), v.zero, v.weights))


@ATTENTION.rule("MatMul", lambda op, v: [_weights(op, v), v.v], shared=True)
def core(m: Match) -> ir.Value | None:
    """Where the weights are an output too, they are computed only if a run asks for them."""
    q, kt, v, scores = (shape_of(each) for each in (m.q, m.kt, m.v, m.product))
    if not (q and kt and v and scores and len(q) in (3, 4) and len(q) == len(kt) == len(v)):
        return None
    weights = shape_of(m.weights) or ()
    if not (q[:-2] == kt[:-2] == v[:-2] and is_float(m.q) and weights[:-1] == scores[:-1]):
        return None
    # A mask cannot stretch the keys in a run that works, if there is a value for each.
    if scores[-1] not in (weights[-1], v[-2]):
        return None
    scale = 1.0 if m.scaled is None else factor(m.scaled)
    if not scale or stated(m.weights).get("axis", -1) not in (-1, len(q) - 1):
        return None
    if m.zero is not None and not (
        np.all(constant(m.zero) == 0) and same_shape(m.node.inputs[0], m.weights)
    ):
        return None
    mask = m.mask
    if mask is not None:
        # Attention hides the keys past the end of a mask, where Add broadcasts it.
        if (shape_of(mask) or ())[-1:] != scores[-1:]:
            mask = m.add("Expand", mask, m.add("Shape", m.kt, start=-1))
        if len(q) == 3 == rank_of(mask):
            mask = m.add("Unsqueeze", mask, [1])
    k = m.kt
    if k.producer() and k.producer().op_type in ("Mul", "Div") and (own := factor(k)):
        k, scale = operand(k, 0), scale * own
    k = m.add("Transpose", k, perm=last_two_swapped(len(q)))
    heads = {"q_num_heads": 1, "kv_num_heads": 1} if len(q) == 3 else {}
    return m.add("Attention", m.q, k, m.v, mask, scale=scale, **heads)


def _is_plain(attention: ir.Value) -> bool:
    """Whether it has no cache, and no attribute that depends on the layout or the scale."""
    node = maker(attention)
    known = {"scale", "q_num_heads", "kv_num_heads", "is_causal"}
    has_more = any(node.inputs[4:]) or any(value.name for value in node.outputs[1:])
    return not has_more and all(n in known or not v for n, v in stated(attention).items())


@ATTENTION.rule("Attention", lambda op, v: [_scaled(op, "scaled", v.q), v.k, v.v], shared=True)
@ATTENTION.rule("Attention", lambda op, v: [v.q, _scaled(op, "scaled", v.k), v.v], shared=True)
def scale_of_queries_or_keys(m: Match) -> ir.Value | None:
    options, own = stated(m.output), factor(m.scaled)
    if not own or "scale" not in options or not _is_plain(m.output):
        return None
    options["scale"] *= own
    return m.add("Attention", m.q, m.k, m.v, operand(m.output, 3), **options)


def _reshaped(op: Any, v: Any, name: str) -> Any:
    return named(op.Reshape, f"reshaped_{name}", getattr(v, name))


@ATTENTION.rule(
    "Reshape",
    lambda op, v: [named(op.Attention, "inner", *(_reshaped(op, v, name) for name in "qkv"))],
    shared=True,
)
def heads_stacked_with_the_batch(m: Match) -> ir.Value | None:
    """[batch * heads, positions, size], around attention with one head."""
    options, result = stated(m.inner), shape_of(m.output)
    heads = options.pop("q_num_heads", None), options.pop("kv_num_heads", None)
    if heads != (1, 1) or not _is_plain(m.inner) or rank_of(operand(m.inner, 3)) > 2:
        return None
    pairs = (m.q, m.reshaped_q), (m.k, m.reshaped_k), (m.v, m.reshaped_v), (m.output, m.inner)
    for apart, stacked in ((shape_of(a), shape_of(b)) for a, b in pairs):
        if not (result and apart and len(apart) == 4 and apart[:2] == result[:2]):
            return None
        if stacked != (apart[0] * apart[1], *apart[2:]):
            return None
    return m.add("Attention", m.q, m.k, m.v, operand(m.inner, 3), **options)


def _split_heads(op: Any, v: Any) -> list[Any]:
    inputs = (op.Transpose(_reshaped(op, v, name), perm=_HEADS_FIRST) for name in "qkv")
    return [op.Transpose(named(op.Attention, "inner", *inputs), perm=_HEADS_FIRST)]


@ATTENTION.rule("Reshape", _split_heads, shared=True)
def splitting_of_heads(m: Match) -> ir.Value | None:
    """Attention reads and writes [batch, positions, heads * size] as it is."""
    splits = [shape_of(each) for each in (m.reshaped_q, m.reshaped_k, m.reshaped_v)]
    q, k, v = splits
    if not (q and k and v and len(q) == len(k) == len(v) == 4 and _is_plain(m.inner)):
        return None
    if not (isinstance(q[2], int) and isinstance(k[2], int) and k[2] == v[2]):
        return None
    for joined, split in ((m.q, q), (m.k, k), (m.v, v), (m.output, (*q[:3], v[3]))):
        if shape_of(joined) != (*split[:2], split[2] * split[3]):
            return None
    options = stated(m.inner) | {"q_num_heads": q[2], "kv_num_heads": k[2]}
    return m.add("Attention", m.q, m.k, m.v, operand(m.inner, 3), **options)


def _projections(op: Any, v: Any) -> list[Any]:
    return [one_of(named(op.Gemm, name, v.x), named(op.MatMul, name, v.x)) for name in "qkv"]


@PROJECTIONS.rule("Attention", _projections, shared=True)
def projections_of_self_attention(m: Match) -> ir.Value | None:
    """One product with the three matrices side by side, which fills a GPU better."""
    options, shape, mask = stated(m.output), shape_of(m.x), operand(m.output, 3)
    heads, linears = options.get("q_num_heads"), [_linear(each) for each in (m.q, m.k, m.v)]
    if not (shape and len(shape) == 3 and heads and heads == options.get("kv_num_heads")):
        return None
    if not all(linears) or not _is_plain(m.output):
        return None
    if options.get("is_causal") or options.get("scale") == 0:
        return None  # com.microsoft.Attention means something else by each.
    if mask is not None and (mask.dtype != m.x.dtype or (shape_of(mask) or ())[-1:] != shape[1:2]):
        return None
    matrices, biases = zip(*linears, strict=True)
    if len(set(map(len, matrices))) > 1 or sum(each.nbytes for each in matrices) > ANY_BINDING:
        return None
    return m.add(
        "com.microsoft.Attention",
        *(m.x, m.joined(matrices, 1), np.concatenate(biases), None, None),
        None if mask is None else _with_four_axes(m, mask),
        num_heads=heads,
        qkv_hidden_sizes=[len(bias) for bias in biases],
        **({"scale": options["scale"]} if "scale" in options else {}),
    )


def _linear(result: ir.Value) -> Any:
    """The constant matrix and bias of a plain product, or None."""
    matrix, bias = constant(operand(result, 1)), operand(result, 2)
    if matrix is None or matrix.ndim != 2 or not matrix.size or stated(result):
        return None
    row = np.zeros(matrix.shape[1], matrix.dtype) if bias is None else constant(bias)
    return (matrix, row) if row is not None and row.shape == matrix.shape[1:] else None


def _with_four_axes(m: Match, mask: ir.Value) -> ir.Value:
    missing = 4 - rank_of(mask)
    return m.add("Unsqueeze", mask, np.arange(missing)) if missing else mask
