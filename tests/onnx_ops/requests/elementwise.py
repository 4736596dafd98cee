"""Requests for the ops that apply a scalar function to broadcast inputs."""

import numpy as np

from reference import elementwise as formulas
from wgpu_opgen.runtime.language.dtypes import DTYPES

DOMAINS = {"Acos": (-1, 1), "Asin": (-1, 1), "Atanh": (-1, 1), "Acosh": (1, 9), "Log": (0, 9)}


def request(draw, *inputs, formula=None, **attributes):
    tunables = {"WORKGROUP_SIZE": draw.one_of([1, 48, 256]), "ONE_PASS_COUNT": draw.one_of([4, 99])}
    formula = formula or formulas.FORMULAS.get(draw.name)
    return draw.request(*inputs, formula=formula, tunables=tunables, **attributes)


def together(draw, dtype, count=2, **bounds):
    shape = draw.shape()
    return [draw.data(draw.broadcastable(shape), dtype, **bounds) for _ in range(count)]


def unary(**choices):
    def drawn(draw):
        x = draw.data(draw.shape(), draw.dtype(), *DOMAINS.get(draw.name, ()))
        attributes = {name: draw.maybe(draw.one_of(values)) for name, values in choices.items()}
        return request(draw, x, **attributes)

    return drawn


def binary(draw):
    return request(draw, *together(draw, draw.dtype()))


def comparison(draw):
    dtype = draw.dtype()
    a, b = together(draw, dtype)
    values = draw.data((3,), dtype)
    return request(draw, *(np.asarray(draw.rng.choice(values, x.shape)) for x in (a, b)))


def division(draw):
    a, b = together(draw, draw.dtype())
    if b.dtype.kind != "f":
        b = np.asarray(b >> draw.rng.integers(0, 8 * b.itemsize, b.shape).astype(b.dtype))
    return request(draw, a, b, fmod=draw.maybe(1) if draw.name == "Mod" else None)


def bit_shift(draw):
    dtype = draw.dtype()
    x, y = together(draw, dtype)
    counts = draw.data(y.shape, dtype, -2, 8 * x.itemsize + 2)
    return request(draw, x, counts, direction=draw.one_of(["LEFT", "RIGHT"]))


def power(draw):
    x, y = together(draw, draw.dtype(), low=1, high=9)
    exponents = draw.data(y.shape, draw.dtype(1), -3, 5)
    return request(draw, x, exponents if x.dtype.kind == "f" else np.asarray(exponents // 1))


def prelu(draw):
    shape, dtype = draw.shape(), draw.dtype()
    return request(draw, draw.data(shape, dtype), draw.data(draw.broadcastable(shape), dtype))


def gated(**choices):
    def drawn(draw):
        shape, dtype = draw.shape(), draw.dtype()
        attributes = {name: draw.maybe(value) for name, value in choices.items()}
        return request(draw, draw.data(shape, dtype), draw.data(shape, dtype), **attributes)

    return drawn


def clip(draw):
    dtype = draw.dtype()
    bounds = [draw.maybe(draw.data((), dtype)) for _ in range(2)]
    return request(draw, draw.data(draw.shape(), dtype), *bounds)


def where(draw):
    condition, x, y = together(draw, draw.dtype(1), 3)
    return request(draw, draw.data(condition.shape, "bool"), x, y)


def variadic(draw):
    return request(draw, *together(draw, draw.dtype(), draw.one_of([1, 2, 3, 8, 17])))


def cast(draw):
    x, target = draw.data(draw.shape(), draw.dtype(), 0, 8), draw.one_of(list(DTYPES))
    if draw.name == "CastLike":
        return request(draw, x, draw.data((1,), target), formula=lambda x, _: x.astype(target))
    return request(draw, x, formula=lambda x, to: x.astype(target), to=DTYPES[target].onnx_code)


def bit_cast(draw):
    source = draw.dtype()
    widths = [
        ("float32", "int32", "uint32"),
        ("float16", "int16"),
        ("int8", "uint8"),
        ("int4", "uint4"),
    ]
    target = draw.one_of(next((alike for alike in widths if source in alike), [source]))
    x = draw.data(draw.shape(), source)
    return draw.request(
        x, formula=lambda x, to: x.view(target), in_float64=False, to=DTYPES[target].onnx_code
    )


def biased(draw):
    shape, dtype = draw.shape(1), draw.dtype()
    if draw.name == "BiasSplitGelu":
        shape = (*shape[:-1], 2 * shape[-1])
    x, bias, skip = (draw.data(each, dtype) for each in (shape, shape[-1:], shape))
    others = {"BiasAdd": [bias, skip], "FastGelu": [draw.maybe(bias)]}.get(draw.name, [bias])
    return request(draw, x, *others)


def chain(draw):
    """Of steps that are smooth everywhere, so that rounding errors stay small."""
    inputs = together(draw, draw.dtype(), draw.integer(1, 7), low=-1, high=1)
    arities = {"Add": 2, "Mul": 2, "Max": 2, "Tanh": 1, "Gelu": 1, "Swish": 2, "HardSigmoid": 3}
    steps = [draw.one_of(list(arities)) for _ in range(draw.integer(1, 5))]
    constants = draw.maybe([0.5, -1.25])
    given = len(inputs) + len(constants or ())
    by_step = [
        draw.rng.integers(given + i, size=arities[op]).tolist() for i, op in enumerate(steps)
    ]

    def formula(*inputs, constants=(), **_):
        functions = {"Add": np.add, "Mul": np.multiply, "Max": np.maximum, **formulas.UNARY}
        values = list(np.broadcast_arrays(*inputs, *constants))
        for op, numbers in zip(steps, by_step, strict=True):
            values.append(functions[op](*(values[number] for number in numbers)))
        return values[-1]

    arguments = [number for numbers in by_step for number in numbers]
    return request(
        draw, *inputs, formula=formula, steps=steps, arguments=arguments, constants=constants
    )


def each(names, generator, domain="ai.onnx"):
    return {f"{domain}.{name}": generator for name in names.split()}


REQUESTS = {
    **each("Abs BitwiseNot Ceil Floor Round Neg Not Reciprocal Sign Sqrt IsNaN IsInf", unary()),
    **each("Acos Acosh Asin Asinh Atan Atanh Cos Cosh Erf Exp Log Sin Sinh Tan Tanh", unary()),
    **each("Expm1 Log1p HardSwish Mish Relu Sigmoid Softplus Softsign", unary()),
    **each("Celu Elu LeakyRelu Swish ThresholdedRelu", unary(alpha=[-0.5, 0.25, 2.0])),
    **each("Gelu", unary(approximate=["tanh"])),
    **each("HardSigmoid", unary(alpha=[-0.5, 2.0], beta=[0.25])),
    **each("Selu", unary(alpha=[2.0], gamma=[3.0])),
    **each("Shrink", unary(lambd=[-1.5, 1.0, 40.5], bias=[-1.5, 0.25, 3.0])),
    **each("Add Sub Mul And Or Xor BitwiseAnd BitwiseOr BitwiseXor", binary),
    **each("Equal Greater GreaterOrEqual Less LessOrEqual", comparison),
    **each("Div Mod", division),
    **each("Max Mean Min Sum", variadic),
    **each("Cast CastLike", cast),
    "ai.onnx.BitCast": bit_cast,
    "ai.onnx.BitShift": bit_shift,
    "ai.onnx.Clip": clip,
    "ai.onnx.Pow": power,
    "ai.onnx.PRelu": prelu,
    "ai.onnx.GeGLU": gated(approximate="tanh"),
    "ai.onnx.SwiGLU": gated(alpha=0.5),
    "ai.onnx.Where": where,
    "com.microsoft.Gelu": unary(),
    "com.microsoft.QuickGelu": unary(alpha=[0.5]),
    **each("BiasAdd BiasGelu BiasSplitGelu FastGelu", biased, "com.microsoft"),
    "wgpu.ops.Elementwise": chain,
    "wgpu.ops.FloorDiv": division,
    "wgpu.ops.NotEqual": comparison,
}
