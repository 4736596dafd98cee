import numpy as np

from support.model_checks import PRODUCT_VARIANTS

SIZES = (1, 3, 4, 8, 17, 36, 68)
ACTIVATIONS = {
    "Relu": ([], lambda x: np.maximum(x, 0)),
    "Tanh": ([], np.tanh),
    "LeakyRelu": ([0.25], lambda x: np.maximum(x, x / 4)),
    "HardSigmoid": ([0.125, 0.75], lambda x: np.clip(x / 8 + 0.75, 0, 1)),
    "Clip": ([-0.5, 1.0], lambda x: np.clip(x, -0.5, 1)),
}
"""Parameters, and the function under them."""
EQUATIONS = [
    "ij,jk",
    "bik,bjk->bij",
    "...ki,...kj->...ji",
    "aibj,jcb->cia",
    "ij,ij->ij",
    "i,j",
    "iij->j",
    "...ii->...i",
    "jI",
    "ij,jk,kl->il",
    "bi,ij,bj,b,k->kb",
    " , i -> ",
]


def sizes(draw, count):
    drawn = [draw.one_of(SIZES) for _ in range(count)]
    if draw.index % 8 == 2:
        drawn[draw.integer(0, count - 1)] = 0
    return drawn


def tunables(draw):
    return draw.one_of([{}, *PRODUCT_VARIANTS.values()])


def operand(draw, shape, dtype):
    return draw.data(shape, dtype, -1, 1) if "float" in dtype else draw.data(shape, dtype)


def matrix_shapes(draw):
    rows, depth, columns = sizes(draw, 3)
    batch = draw.shape(0, 2, most=6, empty=False)
    a, b = (*draw.broadcastable(batch), rows, depth), (*draw.broadcastable(batch), depth, columns)
    return a[-1:] if draw.coin(0.1) else a, (depth,) if draw.coin(0.1) else b


def mat_mul(draw):
    dtype = draw.dtype()
    operands = (operand(draw, shape, dtype) for shape in matrix_shapes(draw))
    return draw.request(*operands, formula=np.matmul, tunables=tunables(draw))


def scaled_sum(a, b, c=None, *, alpha=1, beta=1, transA=0, transB=0):
    def factor(value):
        return np.array(value).astype("int64" if value % 1 == 0 else a.dtype).astype(a.dtype)

    product = factor(alpha) * ((a.swapaxes(-1, -2) if transA else a) @ (b.T if transB else b))
    return product if c is None else product + factor(beta) * c


def gemm_arguments(draw):
    dtype = draw.dtype()
    rows, depth, columns = sizes(draw, 3)
    attributes = {"transA": draw.integer(0, 1), "transB": draw.integer(0, 1)}
    factors = [1.0, -2.0, 0.25 if "float" in dtype else 3.0]
    attributes |= {"alpha": draw.one_of(factors), "beta": draw.one_of([0.0, *factors])}
    batch = draw.one_of([(), (), (2,), (2, 3)])
    a = operand(draw, batch + ((depth, rows) if attributes["transA"] else (rows, depth)), dtype)
    b = operand(draw, (columns, depth) if attributes["transB"] else (depth, columns), dtype)
    c = operand(draw, draw.broadcastable((*batch, rows, columns)), dtype)
    return (a, b, c if draw.coin(0.8) else None), attributes | {"tunables": tunables(draw)}


def gemm(draw):
    inputs, attributes = gemm_arguments(draw)
    return draw.request(*inputs, formula=scaled_sum, **attributes)


def fused_gemm(draw):
    inputs, attributes = gemm_arguments(draw)
    name = draw.one_of(sorted(ACTIVATIONS.keys() - {"Clip"}))
    parameters, function = ACTIVATIONS[name]

    def formula(*inputs, activation, activation_alpha=None, activation_beta=None, **attributes):
        return function(scaled_sum(*inputs, **attributes))

    attributes |= dict(zip(["activation_alpha", "activation_beta"], parameters, strict=False))
    return draw.request(*inputs, activation=name, formula=formula, **attributes)


def fused_mat_mul(draw):
    dtype = draw.dtype()
    a, b = (operand(draw, shape, dtype) for shape in matrix_shapes(draw))
    attributes, stored = {"alpha": draw.one_of([1.0, 0.125])}, []
    for name, array in ("A", a), ("B", b):
        if draw.coin():
            attributes[f"trans{name}"] = 1
            array = array.swapaxes(-1, -2) if array.ndim > 1 else array
        if array.ndim > 2 and draw.coin():
            attributes[f"transBatch{name}"] = 1
            array = np.moveaxis(array, -2, 0)
        stored.append(array.copy())
    expected = attributes["alpha"] * (a.astype(float) @ b.astype(float))
    return draw.request(
        *stored, formula=lambda *_, **__: expected, tunables=tunables(draw), **attributes
    )


def einsum(draw):
    equation, dtype = draw.one_of(EQUATIONS), draw.dtype()
    terms = equation.replace(" ", "").replace("...", "*").partition("->")[0].split(",")
    labels = sorted(set("".join(terms)) - {"*"})
    most = 68 if len(labels) <= 3 else 17
    size_of = dict(zip(labels, np.minimum(sizes(draw, len(labels)), most), strict=True))

    def axes(mark):
        return draw.broadcastable((2, 3)) if mark == "*" else [size_of[mark]]

    shapes = [[size for mark in term for size in axes(mark)] for term in terms]
    return draw.request(
        *(operand(draw, shape, dtype) for shape in shapes),
        equation=equation,
        formula=lambda *inputs, equation: np.einsum(equation, *inputs),
        tunables=tunables(draw),
    )


REQUESTS = {
    "ai.onnx.MatMul": mat_mul,
    "ai.onnx.Gemm": gemm,
    "ai.onnx.Einsum": einsum,
    "com.microsoft.FusedGemm": fused_gemm,
    "com.microsoft.FusedMatMul": fused_mat_mul,
}
