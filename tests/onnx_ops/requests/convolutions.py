import numpy as np

from reference import convolutions
from support.model_checks import PRODUCT_VARIANTS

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
    attributes["tunables"] = draw.one_of([{}, *PRODUCT_VARIANTS.values()])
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


REQUESTS = {"ai.onnx.Conv": conv, "ai.onnx.ConvTranspose": conv_transpose}
