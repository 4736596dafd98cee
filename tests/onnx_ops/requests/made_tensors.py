"""Requests for the ops that make a tensor from shapes and numbers, and for Dropout."""

import numpy as np

from onnx_ops.requests.copies import exact, int64s
from reference.sampling import DRAWS, threefry
from wgpu_opgen.runtime.language.dtypes import DTYPES


def _any_dtype(draw):
    return list(DTYPES)[draw.index % len(DTYPES)]


def shape(draw):
    data = draw.data(draw.shape(), draw.dtype())
    start, end = (draw.maybe(draw.integer(-7, 7)) for _ in range(2))
    sizes = int64s(data.shape[start:end])
    return exact(draw, data, start=start, end=end, formula=lambda *_, **__: sizes)


def size(draw):
    return exact(draw, draw.data(draw.shape(), draw.dtype()))


def constant(draw):
    if draw.coin(0.7):
        return exact(draw, value=draw.data(draw.shape(most=600), _any_dtype(draw)))
    kind, dtype = draw.one_of([("float", "float32"), ("int", "int64")])
    name, sizes = draw.one_of([(f"value_{kind}", ()), (f"value_{kind}s", (3,))])
    return exact(draw, **{name: draw.data(sizes, dtype).tolist()})


def constant_of_shape(draw):
    value = draw.data([1], _any_dtype(draw)) if draw.coin(0.9) else None
    return exact(draw, int64s(draw.shape()), value=value)


def range_(draw):
    dtype = draw.dtype()
    start = draw.data((), dtype, -(2**62 if dtype == "int64" else 100), 100).item()
    delta = draw.one_of([1, 3, -2] if dtype.startswith("int") else [1, 0.25, -1.5])
    limit = start + delta * draw.integer(-2, 300)
    inputs = [np.array(value, dtype) for value in (start, limit, delta)]
    return draw.request(*inputs, formula=_range)


def _range(start, limit, delta):
    count = -((start.item() - limit.item()) // delta.item())
    return start + np.arange(max(int(count), 0)) * delta


def eye_like(draw):
    data, k = draw.data(draw.shape(2, 2), draw.dtype()), draw.integer(-5, 5)
    dtype = draw.one_of([dtype for dtype in DTYPES if not dtype.endswith("int4")])
    code = DTYPES[dtype].onnx_code if draw.coin() else None
    eye = np.eye(*data.shape, k).astype(dtype if code else data.dtype)
    return exact(draw, data, k=k, dtype=code, formula=lambda *_, **__: eye)


def dropout(draw):
    data = draw.data(draw.shape(), draw.dtype())
    ratio = draw.maybe(np.array(draw.one_of([0, 0.25, 0.875]), draw.dtype(1)))
    training = np.array(draw.coin(0.7)) if draw.coin(0.8) else None
    seed = draw.integer(0, 2**40)
    inputs = data, ratio, training, draw.maybe(draw.data((), "uint32"))
    return draw.request(*inputs, seed=seed, outputs=draw.integer(1, 2), formula=_drop)


def _drop(data, ratio=None, training=None, which=None, *, seed):
    chance = (0.5 if ratio is None else float(ratio)) if training else 0
    random = threefry(np.arange(data.size), (seed % 2**32, seed >> 32), which or 0)
    mask = random.ravel()[: data.size].reshape(data.shape) >= chance * 2**32
    return data * mask / (1 - chance), mask


def random(draw):
    sizes, dtype = draw.shape(), ("float32", "float16")[draw.index % 2]
    which, seed = draw.maybe(draw.data((), "uint32")), draw.one_of([0.0, 1.5, 123456.0])
    is_normal = "Normal" in draw.name
    stated = {"mean": -1.0, "scale": 2.5} if is_normal else {"low": -1.0, "high": 1.5}
    stated |= {"seed": seed, "dtype": DTYPES[dtype].onnx_code}
    if not draw.name.endswith("Like"):
        return draw.request(which, shape=list(sizes), formula=DRAWS[draw.op_id], **stated)
    if draw.coin():
        stated["dtype"] = None
    like = draw.data(sizes, draw.dtype() if stated["dtype"] else dtype)
    return draw.request(like, which, formula=DRAWS[draw.op_id], **stated)


REQUESTS = {
    "ai.onnx.Constant": constant,
    "ai.onnx.ConstantOfShape": constant_of_shape,
    "ai.onnx.Dropout": dropout,
    "ai.onnx.EyeLike": eye_like,
    "ai.onnx.RandomNormal": random,
    "ai.onnx.RandomNormalLike": random,
    "ai.onnx.RandomUniform": random,
    "ai.onnx.RandomUniformLike": random,
    "ai.onnx.Range": range_,
    "ai.onnx.Shape": shape,
    "ai.onnx.Size": size,
}
