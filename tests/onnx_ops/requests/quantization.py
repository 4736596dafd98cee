"""Requests for the ops that quantize and dequantize."""

from wgpu_opgen.cases.case import Tolerance


def scale_layout(draw):
    """The shapes of a tensor and its scales, and the attributes that relate them."""
    shape = draw.shape(0, 4)
    if not shape or 0 in shape or draw.coin(0.2):
        return shape, (), {}
    axis = draw.axis(len(shape))
    if draw.coin():
        return shape, (shape[axis],), {"axis": axis}
    block = draw.one_of([1, 2, 3, 4, 8, 32])
    blocked = list(shape)
    blocked[axis] = -(-shape[axis] // block)
    return shape, tuple(blocked), {"axis": axis, "block_size": block}


def quantize(draw):
    shape, scales, attributes = scale_layout(draw)
    x = draw.data(shape, draw.dtype(), -100, 100)
    scale = draw.data(scales, draw.one_of(["float32", "float16"]), 0.1, 20)
    zero = draw.data(scales, draw.dtype(2)) if draw.coin(0.8) else None
    precision = 10 if draw.coin(0.3) else None if x.dtype == scale.dtype else 1
    return draw.request(x, scale, zero, precision=precision, in_float64=False, **attributes)


def dequantize(draw):
    shape, scales, attributes = scale_layout(draw)
    dtype = draw.dtype()
    return draw.request(
        draw.data(shape, dtype, -10000, 10000),
        draw.data(scales, draw.dtype(1), 0.01, 2),
        draw.maybe(draw.data(scales, dtype, -10000, 10000)),
        output_dtype=draw.one_of([None, 1, 10]),
        in_float64=False,
        **attributes,
    )


def dynamic_quantize(draw):
    shape = draw.shape(most=40000, empty=False)
    x = draw.data(shape, "float32", *draw.one_of([(-3, 5), (1, 2), (-9, -1)]))
    return draw.request(x, outputs=3, in_float64=False, tolerance=Tolerance())


REQUESTS = {
    "ai.onnx.QuantizeLinear": quantize,
    "ai.onnx.DequantizeLinear": dequantize,
    "ai.onnx.DynamicQuantizeLinear": dynamic_quantize,
}
