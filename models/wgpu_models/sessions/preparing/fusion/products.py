"""Scales, biases, residuals, activations and transposes, into the products beside them."""

from typing import Any

import numpy as np
import onnx_ir as ir

from ...nodes import Array, constant
from .activations import as_activation
from .rules import Match, Stage, factor, is_float, maker, named, one_of, operand, stated
from .shapes import permutation, rank_of, same_shape, shape_of
from .simplifying import last_two_swapped

AFFINE = Stage()
EPILOGUES = Stage()
_ACTIVATIONS = "Elu Gelu HardSigmoid HardSwish LeakyRelu Relu Sigmoid Softplus Tanh"
_PRODUCTS = "MatMul Gemm com.microsoft.FusedMatMul"
_QUICK_GELU = "com.microsoft.QuickGelu"


def _convolution(op: Any, v: Any) -> Any:
    return one_of(named(op.Conv, "conv", v.x, v.w), named(op.ConvTranspose, "conv", v.x, v.w))


@AFFINE.rule("Add Sub Mul Div", lambda op, v: [_convolution(op, v), v.given])
def constant_into_a_convolution(m: Match) -> ir.Value | None:
    given, shape = constant(m.given), shape_of(m.conv)
    if given is None or not shape or given.ndim > len(shape):
        return None
    aligned = (1,) * (len(shape) - given.ndim) + given.shape
    if aligned[1] != given.size or given.size not in (1, shape[1]):
        return None
    row = given.reshape(-1).astype(np.float64)
    with np.errstate(all="ignore"):
        affine = {"Add": (None, row), "Sub": (None, -row), "Mul": (row, 0), "Div": (1 / row, 0)}
    return _affine_convolution(m, *affine[m.node.op_type])


@AFFINE.rule("BatchNormalization", lambda op, v: [_convolution(op, v)])
def batch_normalization_into_a_convolution(m: Match) -> ir.Value | None:
    options, rows = stated(m.output), [constant(value) for value in m.node.inputs[1:]]
    channels = (shape_of(m.conv) or ())[1:2]
    known = [row.astype(np.float64) for row in rows if row is not None and row.shape == channels]
    if len(known) != 4 or options.get("training_mode"):
        return None
    scale, shift, mean, variance = known
    with np.errstate(all="ignore"):
        scale = scale / np.sqrt(variance + options.get("epsilon", 1e-5))
        return _affine_convolution(m, scale, shift - mean * scale)


def _affine_convolution(m: Match, scale: Array | None, shift: Any) -> ir.Value | None:
    """The convolution times `scale` plus `shift`, by channel."""
    conv, weights, bias = maker(m.conv), constant(m.w), operand(m.conv, 2)
    channels = (shape_of(m.conv) or (None, None))[1]
    if not isinstance(channels, int) or not is_float(m.conv):
        return None
    old = np.zeros(channels) if bias is None else constant(bias)
    if old is None or old.shape != (channels,):
        return None
    new_weights = m.w
    with np.errstate(all="ignore"):
        if scale is not None:
            is_transposed = conv.op_type == "ConvTranspose"
            # Scaled float16 weights could leave its narrow range.
            if weights is None or weights.dtype != np.float32:
                return None
            if is_transposed and stated(m.conv).get("group", 1) != 1:
                return None
            by_channel = scale.reshape(-1, *[1] * (weights.ndim - 1 - is_transposed))
            new_weights, old = weights * by_channel.astype(np.float32), old * scale
            if not np.isfinite(new_weights).all():
                return None
        new_bias = (old + shift).astype(m.conv.dtype.numpy())
    if not np.isfinite(new_bias).all():
        return None
    return m.add(conv.op_type, m.x, new_weights, new_bias, **stated(m.conv))


def _product(op: Any, v: Any) -> Any:
    return one_of(named(op.MatMul, "product", v.a, v.b), named(op.Gemm, "product", v.a, v.b))


def _is_gemm(m: Match) -> bool:
    """Whether Gemm, which takes rows of any rank, can compute the product."""
    return is_float(m.product) and rank_of(m.b) == 2 and rank_of(m.a) >= 2


@AFFINE.rule("Add", lambda op, v: [_product(op, v), v.addend])
def bias_into_a_product(m: Match) -> ir.Value | None:
    """A residual waits, since a norm may take it at less cost."""
    return residual_into_a_product(m) if constant(m.addend) is not None else None


@EPILOGUES.rule("Add", lambda op, v: [_product(op, v), v.addend])
def residual_into_a_product(m: Match) -> ir.Value | None:
    if not _is_gemm(m) or operand(m.product, 2) is not None:
        return None
    if not same_shape(m.output, m.product) or m.addend == m.product:
        return None
    options = {name: value for name, value in stated(m.product).items() if name != "beta"}
    return m.add("Gemm", m.a, m.b, m.addend, **options)


@AFFINE.rule("Mul Div", lambda op, v: [_product(op, v), v.given])
def scale_into_a_product(m: Match) -> ir.Value | None:
    scale, options = factor(m.output), stated(m.product)
    if not scale or m.node.inputs[0] != m.product:
        return None
    if not _is_gemm(m):
        is_matmul = maker(m.product).op_type == "MatMul"
        return m.add("com.microsoft.FusedMatMul", m.a, m.b, alpha=scale) if is_matmul else None
    options |= {name: options.get(name, 1) * scale for name in ("alpha", "beta")}
    return m.add("Gemm", m.a, m.b, operand(m.product, 2), **options)


@EPILOGUES.rule(_PRODUCTS, lambda op, v: [named(op.Transpose, "turned", v.a), v.b])
@EPILOGUES.rule(_PRODUCTS, lambda op, v: [v.a, named(op.Transpose, "turned", v.b)])
def transpose_into_a_product(m: Match) -> ir.Value | None:
    order, options = permutation(maker(m.turned)), stated(m.output)
    if len(order) < 2 or order != last_two_swapped(len(order)) or not is_float(m.output):
        return None
    if options.get("transBatchA") or options.get("transBatchB"):
        return None
    flag = "transB" if m.node.inputs[0] is m.a else "transA"
    options[flag] = int(not options.get(flag))
    op_type = "Gemm" if m.node.op_type == "Gemm" else "com.microsoft.FusedMatMul"
    return m.add(op_type, m.a, m.b, *m.node.inputs[2:], **options)


@EPILOGUES.rule(f"{_ACTIVATIONS} {_QUICK_GELU}", lambda op, v: [_product(op, v)])
def activation_into_a_product(m: Match) -> ir.Value | None:
    if not _is_gemm(m) or (activation := as_activation(m.node)) is None:
        return None
    name, coefficients = activation
    options = dict(zip(("activation_alpha", "activation_beta"), coefficients, strict=False))
    inputs = maker(m.product).inputs
    return m.add(
        "com.microsoft.FusedGemm", *inputs, activation=name, **options, **stated(m.product)
    )


@EPILOGUES.rule("Add", lambda op, v: [named(op.Conv, "conv", v.x, v.w), v.residual])
def residual_into_a_convolution(m: Match) -> ir.Value | None:
    if not (same_shape(m.conv, m.residual) and is_float(m.conv)) or m.conv is m.residual:
        return None
    bias = operand(m.conv, 2)
    return m.add("com.microsoft.FusedConv", m.x, m.w, bias, m.residual, **stated(m.conv))


def _conv_and_residual(op: Any, v: Any) -> list[Any]:
    fused = op.FusedConv(_domain="com.microsoft", _outputs=["conv"], _allow_other_inputs=True)
    return [one_of(named(op.Conv, "conv"), fused)]


@EPILOGUES.rule(f"{_ACTIVATIONS} {_QUICK_GELU} Clip", _conv_and_residual)
def activation_into_a_convolution(m: Match) -> ir.Value | None:
    activation, options = as_activation(m.node), stated(m.conv)
    if activation is None or options.get("activation") or not is_float(m.conv):
        return None
    name, coefficients = activation
    options |= {"activation": name} | ({"activation_params": coefficients} if coefficients else {})
    return m.add("com.microsoft.FusedConv", *maker(m.conv).inputs, **options)
