from reference import projections

FLOATS = ("float32", "float16")


def sizes(draw):
    """The shape of x, and the outputs of a row."""
    rows = draw.shape(0, 2, most=70, sizes=(1, 1, 2, 3, 5, 33, 70))
    return (*rows, draw.one_of((0, 1, 17, 36, 64, 64, 200, 200, 1100))), draw.one_of(
        (1, 3, 8, 34, 70)
    )


def tunables(draw):
    """Those that let small products reach every variant."""
    choices = {
        "BUSY_WORKGROUPS": (1, 528),
        "SMALL_PRODUCT": (0, 2**25),
        "LANES": (0, 16, 64),
        "OUTPUTS": (0, 2, 4),
        "LOADS": (4, 16),
    }
    return {name: draw.one_of(values) for name, values in choices.items()}


def clear_of_ties(draw, shape):
    """Activations whose rounding to bytes is never near a tie, so float64 rounds them alike."""
    steps = draw.rng.integers(-126, 127, shape) + draw.rng.uniform(-0.3, 0.3, shape)
    steps[..., ::32] = 127
    blocks = draw.rng.uniform(0.005, 0.02, (*shape[:-1], shape[-1] // 32 + 1))
    return steps * blocks.repeat(32, -1)[..., : shape[-1]]


def quantized(draw, lines, depth, dtype, bits, block_size, zeros):
    """The weight, its scales and zero points that are "packed", "floats" or None."""
    blocks = -(-depth // block_size)
    weight = draw.data((lines, blocks, block_size * bits // 8), "uint8")
    largest = 4 / 2**bits / max(depth, 1) ** 0.5
    scales = draw.data((lines, blocks), dtype, -largest, largest)
    if zeros == "packed":
        return weight, scales, draw.data((lines, -(-blocks * bits // 8)), "uint8")
    return weight, scales, draw.data((lines, blocks), dtype, 0, 2**bits) if zeros else None


def quantization(draw):
    attributes = {"bits": draw.one_of((2, 4, 4, 8)), "block_size": draw.one_of((16, 32, 32, 128))}
    return attributes, draw.one_of((None, "packed", "floats")), draw.one_of((0, 4))


def around(draw, shape, width, gated):
    """x, and perhaps a bias, a norm's scale and a residual."""
    dtype = draw.dtype()
    norm_scale = draw.maybe(draw.data(shape[-1], dtype, 0.5, 2))
    x = clear_of_ties(draw, shape) / (1 if norm_scale is None else norm_scale)
    bias = draw.maybe(draw.data(width * (1 + gated), dtype))
    return x.astype(dtype), bias, norm_scale, draw.maybe(draw.data((*shape[:-1], width), dtype))


def linear(draw):
    (shape, width), gated = sizes(draw), int(draw.coin())
    x, *optional = around(draw, shape, width, gated)
    largest = max(shape[-1], 1) ** -0.5
    weight = draw.data((width * (1 + gated), shape[-1]), draw.one_of(FLOATS), -largest, largest)
    return draw.request(
        x,
        weight,
        *optional,
        gated=gated,
        epsilon=draw.maybe(0.25),
        tunables=tunables(draw),
        formula=projections.linear,
    )


def linear_n_bits(draw):
    (shape, width), gated = sizes(draw), int(draw.coin())
    x, *optional = around(draw, shape, width, gated)
    layout, zeros, level = quantization(draw)
    lines, dtype = width * (1 + gated), draw.one_of(FLOATS)
    weight, scales, zero_points = quantized(draw, lines, shape[-1], dtype, **layout, zeros=zeros)
    return draw.request(
        *(x, weight, scales, *optional, zero_points),
        **layout,
        accuracy_level=level,
        gated=gated,
        tunables=tunables(draw),
        formula=projections.linear_n_bits,
    )


def mat_mul_n_bits(draw):
    (shape, width), dtype = sizes(draw), draw.dtype()
    layout, zeros, level = quantization(draw)
    return draw.request(
        clear_of_ties(draw, shape).astype(dtype),
        *quantized(draw, width, shape[-1], dtype, **layout, zeros=zeros),
        *(None, draw.maybe(draw.data(width, dtype))),
        **layout,
        K=shape[-1],
        N=width,
        accuracy_level=level,
        tunables=tunables(draw),
        formula=projections.mat_mul_n_bits,
    )


REQUESTS = {
    "com.microsoft.MatMulNBits": mat_mul_n_bits,
    "wgpu.ops.Linear": linear,
    "wgpu.ops.LinearNBits": linear_n_bits,
}
