import numpy as np

from onnx_ops.requests.products import ACTIVATIONS, tunables
from reference import convolutions

PAD_MODES = ["SAME_UPPER", "SAME_LOWER", "VALID"]


def layer(draw, *, pad_modes=PAD_MODES):
    """The shapes of an input and its weights, and attributes under which the kernel fits."""
    rank = draw.one_of([1, 2, 2, 3])
    group = draw.one_of([1, 1, 2, 3])
    inputs, outputs = draw.one_of([(1, 1), (1, 2), (3, 5), (4, 12), (8, 36), (5, 70), (70, 20)])
    is_pointwise = draw.coin(0.2)

    def each(values):
        return [1 if is_pointwise else draw.one_of(values) for _ in range(rank)]

    kernel = each([1, 2, 3, 3, 4, 9][: 7 - rank])
    strides, dilations = each([1, 1, 2, 3, 4]), each([1, 1, 1, 2, 3])
    spare = [0, 1, 3, 7, 19, 99][: 7 - rank]
    sizes = [(k - 1) * d + 1 + draw.one_of(spare) for k, d in zip(kernel, dilations, strict=True)]
    attributes = {"group": group, "strides": strides, "dilations": dilations}
    if pad_modes and draw.coin(0.3):
        attributes["auto_pad"] = draw.one_of(pad_modes)
    elif not is_pointwise:
        attributes["pads"] = [draw.integer(0, 2) for _ in range(2 * rank)]
    attributes["kernel_shape"] = draw.maybe(kernel)
    attributes["tunables"] = tunables(draw)
    images = 0 if draw.index % 8 == 2 else draw.integer(1, 2)
    return (images, group * inputs, *sizes), (group * outputs, inputs, *kernel), attributes


def float_inputs(draw, x_shape, w_shape, channels):
    dtype = draw.dtype()
    weights = draw.data(w_shape, "float32") / np.sqrt(np.prod(w_shape) / channels)
    return draw.data(x_shape, dtype), weights.astype(dtype), draw.maybe(draw.data(channels, dtype))


def conv(draw):
    x_shape, w_shape, attributes = layer(draw)
    inputs = float_inputs(draw, x_shape, w_shape, w_shape[0])
    return draw.request(*inputs, formula=convolutions.conv, **attributes)


def fused_conv(draw):
    x_shape, w_shape, attributes = layer(draw)
    x, w, bias = float_inputs(draw, x_shape, w_shape, w_shape[0])
    plain = {name: value for name, value in attributes.items() if name != "tunables"}
    sums = convolutions.conv(x.astype(float), w.astype(float), bias, **plain)
    residual = draw.maybe(draw.data(sums.shape, x.dtype.name))
    name = draw.one_of(sorted(ACTIVATIONS))
    parameters, function = ACTIVATIONS[name]
    attributes |= {"activation": name, "activation_params": parameters or None}
    expected = function(sums if residual is None else sums + residual)
    return draw.request(x, w, bias, residual, formula=lambda *_, **__: expected, **attributes)


def conv_transpose(draw):
    (images, channels, *sizes), (outputs, _, *kernel), attributes = layer(draw)
    strides = attributes["strides"]
    sizes = [min(size, 40 // len(sizes) ** 2) + 4 * ("pads" in attributes) for size in sizes]
    if draw.coin():
        kernel = [stride * draw.integer(1, 2) for stride in strides]
        attributes |= {"dilations": None, "kernel_shape": None}
    attributes["output_padding"] = draw.maybe([draw.integer(0, stride - 1) for stride in strides])
    if draw.coin(0.2):
        attributes["output_shape"] = [size * s for size, s in zip(sizes, strides, strict=True)]
    w_shape = (channels, outputs // attributes["group"], *kernel)
    inputs = float_inputs(draw, (images, channels, *sizes), w_shape, outputs)
    return draw.request(*inputs, formula=convolutions.conv_transpose, **attributes)


def window_counts(x_shape, kernel, attributes):
    steps = {name: attributes.get(name) for name in ("strides", "dilations", "pads")}
    return convolutions.conv(
        np.zeros((1, 1, *x_shape[2:])), np.zeros((1, 1, *kernel)), **steps
    ).shape[2:]


def deform_conv(draw):
    x_shape, w_shape, attributes = layer(draw, pad_modes=[])
    x, w, bias = float_inputs(draw, x_shape, w_shape, w_shape[0])
    groups = draw.one_of([count for count in (1, 2, 3) if x_shape[1] % count == 0])
    taps, counts = groups * np.prod(w_shape[2:]), window_counts(x_shape, w_shape[2:], attributes)
    offset = draw.data((len(x), taps * len(counts), *counts), x.dtype.name)
    mask = draw.maybe(draw.data((len(x), taps, *counts), x.dtype.name, 0, 1))
    return draw.request(
        x,
        w,
        offset,
        bias,
        mask,
        offset_group=groups,
        formula=convolutions.deform_conv,
        **attributes,
    )


def col2im(draw):
    x_shape, (_, _, *kernel), attributes = layer(draw, pad_modes=[])
    blocks = np.prod(window_counts(x_shape, kernel, attributes))
    columns = draw.data((x_shape[0], 2 * np.prod(kernel), blocks), draw.dtype())
    steps = {name: attributes.get(name) for name in ("strides", "dilations", "pads")}
    return draw.request(
        columns, np.array(x_shape[2:]), np.array(kernel), formula=convolutions.col2im, **steps
    )


REQUESTS = {
    "ai.onnx.Conv": conv,
    "ai.onnx.ConvTranspose": conv_transpose,
    "ai.onnx.DeformConv": deform_conv,
    "ai.onnx.Col2Im": col2im,
    "com.microsoft.FusedConv": fused_conv,
}
