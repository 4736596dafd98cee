"""Requests for the ops that draw by probabilities."""

from reference import sampling
from wgpu_opgen.runtime.language.dtypes import DTYPES


def sample(draw):
    logits = draw.data((*draw.shape(0, 2, most=16), draw.integer(1, 1500)), draw.dtype())
    seed = draw.maybe(draw.data((), draw.dtype(1)))
    counter = draw.maybe(draw.data(logits.shape[:-1], draw.dtype(2)))
    return draw.request(logits, seed, counter, formula=sampling.sample)


def seeded(draw, data, formula, **attributes):
    which, seed = draw.maybe(draw.data((), "uint32")), draw.one_of([0.0, 1.5, 123456.0])
    return draw.request(data, which, seed=seed, formula=formula, **attributes)


def bernoulli(draw):
    dtypes = [dtype for dtype in DTYPES if not dtype.endswith("int4")]
    code = DTYPES[draw.one_of(dtypes)].onnx_code if draw.coin(0.8) else None
    return seeded(draw, draw.data(draw.shape(), draw.dtype(), 0, 1), sampling.bernoulli, dtype=code)


def multinomial(draw):
    logits = draw.data((*draw.shape(1, 1, most=8), draw.one_of([1, 5, 100, 1500])), draw.dtype())
    sample_size = draw.maybe(draw.integer(2, 20))
    return seeded(draw, logits, sampling.multinomial, sample_size=sample_size, dtype=draw.maybe(7))


REQUESTS = {
    "ai.onnx.Bernoulli": bernoulli,
    "ai.onnx.Multinomial": multinomial,
    "wgpu.ops.Sample": sample,
}
