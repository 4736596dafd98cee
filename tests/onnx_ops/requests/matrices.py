"""Requests for determinants, and for products with the matrices that indices select."""

import numpy as np

from onnx_ops.requests.products import SIZES, tunables


def det(draw):
    """Orthogonal matrices with scaled rows, which are well conditioned."""
    side, batch = draw.one_of([0, 1, 2, 3, 4, 7, 16, 32, 33, 34, 70]), draw.shape(0, 2, most=40)
    x = np.linalg.qr(draw.data((*batch, side, side), "float32")).Q
    x *= np.exp(draw.data((*batch, side, 1), "float32", -0.3, 0.3))
    return draw.request(x.astype(draw.dtype()), formula=np.linalg.det)


def grouped_matmul(draw):
    rows = draw.one_of([1, 5, 70, 300]) * (draw.index % 8 != 2)
    depth, columns = draw.one_of([0, *SIZES, 600]), draw.one_of(SIZES)
    groups, dtype, transposes = draw.integer(1, 6), draw.dtype(), draw.coin()
    matrix = (columns, depth) if transposes else (depth, columns)
    return draw.request(
        (draw.data((rows, depth), dtype) / max(depth, 1) ** 0.5).astype(dtype),
        draw.data((groups, *matrix), dtype),
        draw.data((rows, draw.integer(1, 3)), draw.dtype(2), 0, groups),
        draw.maybe(draw.data((groups, columns), dtype)),
        transB=int(transposes),
        tunables=tunables(draw),
        formula=selected_products,
    )


def selected_products(rows, weights, indices, bias=None, transB=0):
    every = (rows @ (weights.swapaxes(1, 2) if transB else weights)).swapaxes(0, 1)
    return np.take_along_axis(every + (0 if bias is None else bias), indices[..., None], 1)


REQUESTS = {"ai.onnx.Det": det, "ai.onnx.GroupedMatMul": grouped_matmul}
