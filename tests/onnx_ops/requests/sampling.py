"""Requests for Sample. tests/model/test_sample.py varies its scalar arguments."""

from reference import sampling


def sample(draw):
    logits = draw.data((*draw.shape(0, 2, most=16), draw.integer(1, 1500)), draw.dtype())
    seed = draw.maybe(draw.data((), draw.dtype(1)))
    counter = draw.maybe(draw.data(logits.shape[:-1], draw.dtype(2)))
    return draw.request(logits, seed, counter, formula=sampling.sample)


REQUESTS = {"wgpu.ops.Sample": sample}
