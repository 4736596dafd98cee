"""Requests for the ops that quantize and dequantize."""

from dataclasses import replace

import numpy as np

from reference import oracles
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


def gather_blocks(draw):
    """ONNX Runtime takes uint8 only with the first axis gathered and the last quantized."""
    dtype, block = draw.dtype(), draw.one_of([16, 32, 128])
    shape = list(draw.shape(2, 3, empty=False))
    is_bytes = dtype == "uint8"
    bits = draw.one_of([2, 4, 8]) if is_bytes else 4
    per_element = 8 // bits if is_bytes else 1
    gathered, quantized = (0, -1) if is_bytes else (draw.axis(len(shape)), draw.axis(len(shape)))
    scales = [*shape[:-1], shape[-1] * per_element]
    scales[quantized] = -(-scales[quantized] // block)
    size = shape[gathered]
    return draw.request(
        draw.data(shape, dtype),
        draw.data(draw.shape(0, 2, most=16), draw.dtype(1), -size - 1, size + 1),
        draw.data(scales, draw.dtype(2), -2, 2),
        draw.maybe(draw.data([*scales[:-1], -(-scales[-1] // per_element)], dtype)),
        bits=bits,
        block_size=block,
        gather_axis=gathered,
        quantize_axis=quantized,
    )


def quantize_blocks(draw):
    """Weights that levels hold exactly. tests/model/test_quantized_tables.py has others."""
    bits, block = draw.one_of([4, 8]), draw.one_of([16, 32, 64])
    rows, width = *draw.shape(1, 1, most=33), draw.integer(1, 200)
    zero, blocks = 2 ** (bits - 1), -(-width // block)
    levels = draw.data((rows, blocks * block), "int32", 1 - zero, zero)
    levels[:, 1::block] = 1
    levels[:, ::block] = -zero
    width += width % block == 1  # One value alone fits any scale.
    levels[:, width:] = 0
    scales = draw.rng.choice([-2, -0.25, 0.5, 1], (rows, blocks))
    weight = (levels * scales.repeat(block, axis=1))[:, :width].astype(draw.dtype())
    stored = (levels + zero).astype(np.uint8).reshape(rows, blocks, block)
    packed = stored if bits == 8 else stored[..., ::2] | stored[..., 1::2] << 4
    return draw.request(
        weight, outputs=2, bits=bits, block_size=block, formula=lambda *_, **__: (packed, scales)
    )


def packing(draw):
    radix = draw.one_of([2, 3, 5, 6, 100, 255, 256])
    most = max(size for size in range(1, 63) if radix**size < 2**63)
    grouped = {"radix": radix, "group_size": draw.one_of([1, 5, most, draw.integer(1, most)])}
    bits, shape = draw.integer(1, 8), draw.shape(1, 3, most=1000)
    layout = ({"bits": bits} if draw.coin() else grouped) | {"axis": draw.axis(len(shape))}
    if draw.coin():  # Rows that end with a word.
        shape, layout = (*shape[:-1][:1], 32 * draw.integer(1, 5)), {"bits": bits, "axis": -1}
    codes = draw.data(shape, "uint8", 0, layout.get("radix", 2**bits))
    pack = draw.request(codes, output_type=draw.maybe(12), **layout)
    if draw.name == "Pack":
        return pack
    (words,) = oracles.by_onnx(replace(pack.node, op_id="ai.onnx.Pack"))
    count = np.array(shape[layout["axis"]])
    return draw.request(words, count, formula=lambda *_, **__: codes, **layout)


REQUESTS = {
    "ai.onnx.Pack": packing,
    "ai.onnx.Unpack": packing,
    "ai.onnx.QuantizeLinear": quantize,
    "ai.onnx.DequantizeLinear": dequantize,
    "ai.onnx.DynamicQuantizeLinear": dynamic_quantize,
    "com.microsoft.GatherBlockQuantized": gather_blocks,
    "wgpu.ops.QuantizeBlocks": quantize_blocks,
}
