"""A tokenizer's int64 mask serves the model ops in every form, at no extra dispatch."""

import numpy as np
import pytest

import wgpu_ops as ops


@pytest.mark.parametrize("name", ["Attention", "MaskedMean"])
def test_an_int64_mask(device, name):
    rng = np.random.default_rng(0)
    x, weights = (ops.tensor(rng.normal(size=s), device=device) for s in ((1, 3, 4), (4, 12)))

    def call(mask):
        if name == "MaskedMean":
            return ops.MaskedMean()(x, mask)
        return ops.Attention(num_heads=1)(x, weights, None, mask)

    def run(mask):
        with ops.profile() as profile:
            result = call(mask)
        return result.tolist(), len(profile.passes)

    host = np.array([[1, 1, 0]], "int64")
    narrow, wide = (ops.tensor(host, dtype, device=device) for dtype in ("int32", "int64"))
    expected, passes = run(narrow)
    assert expected != run([[1, 1, 1]])[0]
    assert run(host) == (expected, passes)
    assert run(wide) == (expected, passes)
    assert ops.record(call, wide)(wide).tolist() == expected
    for dtype in ("bool", "int8", "uint8"):
        assert run(ops.tensor(host, dtype, device=device)) == (expected, passes)
    replay = ops.record(lambda _, mask: call(mask), x, np.ones((1, 3), bool))
    for mask in (host == 1, host, host.astype("int32")):
        assert replay(x, mask).tolist() == expected
