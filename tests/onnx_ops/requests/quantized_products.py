import numpy as np

from onnx_ops.requests.convolutions import layer
from onnx_ops.requests.products import matrix_shapes, tunables
from reference import convolutions


def less(values, zero):
    return values.astype("int64") - (0 if zero is None else zero)


def per_row(values):
    """A vector of values for rows, as a column that broadcasts against a matrix."""
    return values[:, None] if np.ndim(values) == 1 else values


def integer_product(a, b, a_zero=None, b_zero=None):
    return less(a, per_row(a_zero)) @ less(b, b_zero)


def integer_conv(x, w, x_zero=None, w_zero=None, bias=None, **attributes):
    w_zero = None if w_zero is None else w_zero.reshape(-1, *[1] * (w.ndim - 1))
    return convolutions.conv(less(x, x_zero), less(w, w_zero), bias, **attributes)


def requantized(sums, factor, zero):
    bounds = np.iinfo(zero.dtype)
    return np.clip(np.rint(np.float32(sums) * factor) + zero, bounds.min, bounds.max)


def scaled_product(a, a_scale, a_zero, b, b_scale, b_zero, y_scale, y_zero):
    factor = per_row(np.float32(a_scale)) * np.float32(b_scale) / np.float32(y_scale)
    return requantized(integer_product(a, b, a_zero, b_zero), factor, y_zero)


def scaled_conv(x, x_scale, x_zero, w, w_scale, w_zero, y_scale, y_zero, bias=None, **attributes):
    factor = (x_scale * w_scale / y_scale).reshape(-1, *[1] * (x.ndim - 2))
    return requantized(integer_conv(x, w, x_zero, w_zero, bias, **attributes), factor, y_zero)


def quantized(draw, shape, parameter_shape, scale_dtype="float32"):
    """Values, their scale and their zero point."""
    dtype = draw.one_of(["uint8", "int8"])
    scale = draw.data(parameter_shape, scale_dtype, 0.01, 0.1)
    return draw.data(shape, dtype), scale, draw.data(parameter_shape, dtype)


def matrices(draw, scale_dtype="float32"):
    a, b = matrix_shapes(draw)
    has_lines = min(len(a), len(b)) > 1
    rows = draw.one_of([(), a[-2:-1], (*a[:-1], 1)]) if has_lines else ()
    columns = draw.one_of([(), b[-1:], (*b[:-2], 1, b[-1])]) if has_lines else ()
    return quantized(draw, a, rows, scale_dtype), quantized(draw, b, columns, scale_dtype)


def image_and_weights(draw):
    x, w, attributes = layer(draw)
    return quantized(draw, x, ()), quantized(draw, w, draw.one_of([(), w[:1]])), attributes


def output_parameters(draw, scale_dtype="float32"):
    return draw.data((), scale_dtype, 1, 2), draw.data((), draw.one_of(["uint8", "int8"]))


def mat_mul_integer(draw):
    (a, _, a_zero), (b, _, b_zero) = matrices(draw)
    zeros = draw.maybe(a_zero), draw.maybe(b_zero)
    return draw.request(a, b, *zeros, formula=integer_product, tunables=tunables(draw))


def q_linear_mat_mul(draw):
    scale_dtype = draw.dtype(1)
    a, b = matrices(draw, scale_dtype)
    inputs = (*a, *b, *output_parameters(draw, scale_dtype))
    return draw.request(*inputs, formula=scaled_product, in_float64=False, tunables=tunables(draw))


def conv_integer(draw):
    (x, _, x_zero), (w, _, w_zero), attributes = image_and_weights(draw)
    zeros = draw.maybe(x_zero), draw.maybe(w_zero)
    return draw.request(x, w, *zeros, formula=integer_conv, **attributes)


def q_linear_conv(draw):
    x, w, attributes = image_and_weights(draw)
    bias = draw.maybe(draw.data(len(w[0]), "int32", -9999, 9999))
    inputs = (*x, *w, *output_parameters(draw), bias)
    return draw.request(*inputs, formula=scaled_conv, in_float64=False, **attributes)


REQUESTS = {
    "ai.onnx.MatMulInteger": mat_mul_integer,
    "ai.onnx.QLinearMatMul": q_linear_mat_mul,
    "ai.onnx.ConvInteger": conv_integer,
    "ai.onnx.QLinearConv": q_linear_conv,
}
