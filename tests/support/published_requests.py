"""Valid requests for the published manifests, which come without cases of their own."""

import itertools

from support.agreement import Request


def _floats(**shapes):
    return {name: (shape, "float32") for name, shape in shapes.items()}


def _skip():
    options = ("betaT", "biasT", "meanT", "invStdT", "residualT")
    for chosen in itertools.product((False, True), repeat=len(options)):
        present = list(itertools.compress(options, chosen))
        for width in (1, 7, 12):
            inputs = _floats(inputT=(2, 3, width), skipT=(2, 3, width), gammaT=(width,))
            inputs |= _floats(**{name: (width,) for name in present if name in options[:2]})
            yield Request(inputs, {name: None for name in present if name in options[2:]})
    yield Request(_floats(inputT=(2, 3, 8), skipT=(3, 8), gammaT=(8,), betaT=(8,)))


def _reductions(port, attribute, choices):
    for shape in ((0, 3, 4), (2, 3, 8), (600, 5, 7), (2, 3, 160, 120), (2, 900, 3, 40, 2)):
        for choice in choices:
            yield Request(_floats(**{port: shape}), attrs={attribute: choice})


def _scatter(**more):
    return Request(_floats(past=(2, 6, 4), update=(2, 3, 4)) | more)


def _rotary(head):
    inputs = _floats(x=(2, 5, 7, head), cos=(9, head // 2), sin=(9, head // 2))
    inputs["positionIds"] = ((3, 2, 7), "int64")
    return Request(inputs, attrs={"mrope_section": [1, 1, head // 2 - 2]})


def _unpool(batch):
    inputs = _floats(x=(batch, 2, 3)) | {"indices": ((batch, 2, 3), "int64")}
    return Request(inputs, _floats(output=(2, 2, 6)), {"kernel_shape": [2]})


_GEMMA = dict.fromkeys(("qT", "qRotT", "kT", "kRotT"), ((2, 3, 5, 4), "float16"))
REQUESTS = {
    "SkipLayerNormalization": list(_skip()),
    "LpNormalization": list(_reductions("input", "axis", (-1, 0, 1, 7))),
    "MeanVarianceNormalization": list(
        _reductions("x", "axes", ([0, 2, 3], [-1], [1], [0, 1, 2, 3], []))
    ),
    "BitShift": [
        Request({"x": ((2, 4), "uint8"), "y": (shape, "uint8")}, attrs={"direction": "LEFT"})
        for shape in ((2, 4), (4,), ())
    ],
    "Cast": [
        Request(_floats(x=(size,)), attrs={"to": code})
        for size in (3, 8, 5001)
        for code in (1, 3, 7, 9, 10)
    ],
    "CumProd": [
        Request(_floats(x=shape), attrs={"reverse": reverse}, args={"axis": axis})
        for shape in ((5000, 6), (3, 64))
        for axis, reverse in ((0, 0), (-1, 0), (1, 1))
    ],
    "DepthToSpace": [
        Request(_floats(input=(3, 8, 70, width)), attrs={"blocksize": 2}) for width in (1, 2, 5)
    ],
    "SpaceToDepth": [
        Request(_floats(input=(3, 5, *image)), attrs={"blocksize": 2})
        for image in ((2, 2), (70, 2), (70, 8), (70, 10))
    ],
    "Flatten": [Request(_floats(input=(2, 3, 4)), attrs={"axis": axis}) for axis in (-4, -1, 0, 3)],
    "If": [
        Request({"cond": ((), "bool")} | _floats(then_value=(5,), else_value=(5,)), _floats(y=(5,)))
    ],
    "MaxUnpool": [_unpool(0), _unpool(2)],
    "Pow": [
        Request(_floats(x=(3, width), y=shape), args=args)
        for width in (4, 5)
        for shape, args in (
            ((3, 4), {}),
            ((), {}),
            ((), {"constantY": -3}),
            ((1,), {"constantY": 0.5}),
        )
    ],
    "Shape": [
        Request(_floats(data=(2, 3, 4)), attrs=attrs) for attrs in ({}, {"end": -1}, {"start": 5})
    ],
    "TensorScatter": [_scatter(), _scatter(writeIndices=((2,), "int64"))],
    "Tile": [
        Request(_floats(input=(2, 4)) | {"repeats": ((2,), "int64")}, _floats(output=shape))
        for shape in ((6, 4), (2, 12))
    ],
    "GemmaRotaryEmbedding": [Request(_floats(embT=(2, 5, 4)) | _GEMMA)],
    "MRotaryEmbedding": [_rotary(6), _rotary(16)],
}
