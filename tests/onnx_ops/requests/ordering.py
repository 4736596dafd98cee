"""Scans, TopK, and the ops whose output size depends on values."""

import numpy as np

from onnx_ops.requests.reductions import shape, with_ties
from wgpu_opgen.cases.case import Tolerance


def small_tiles(draw, **more):
    """Often small enough that a small tensor takes several."""
    small = {"WORKGROUP_SIZE": 32, **more}
    return small if draw.coin() else {}


SMALL_SCAN = {"SCAN_ITEMS": 4, "SCAN_MIN_CHUNKS": 2}


def cumulative(draw):
    sizes, dtype = shape(draw, 1), draw.dtype()
    is_product, is_float = draw.name == "CumProd", dtype.startswith("float")
    x = draw.data(sizes, dtype, *(0.9, 1.1) * (is_product and is_float))
    return draw.request(
        x | 1 if is_product and not is_float else x,
        np.array(draw.axis(len(sizes)), draw.dtype(1)),
        exclusive=draw.maybe(1),
        reverse=draw.maybe(1),
        tunables=small_tiles(draw, **SMALL_SCAN),
        formula=lambda *inputs, **attributes: running(is_product, *inputs, **attributes),
    )


def log_cum_sum_exp(draw):
    sizes = shape(draw, 1)
    return draw.request(
        draw.data(sizes, draw.dtype(), -200, 200),
        axis=draw.axis(len(sizes)),
        tunables=small_tiles(draw, **SMALL_SCAN),
        formula=np.logaddexp.accumulate,
    )


def running(is_product, x, axis, exclusive=0, reverse=0):
    operation, step = np.multiply if is_product else np.add, -1 if reverse else 1
    rows = np.moveaxis(x, axis, -1)[..., ::step]
    start = np.full((*rows.shape[:-1], 1), operation.identity, x.dtype)
    totals = operation.accumulate(np.concatenate([start, rows], -1), -1, x.dtype)
    return np.moveaxis((totals[..., :-1] if exclusive else totals[..., 1:])[..., ::step], -1, axis)


def first_k(x, k, axis=-1, largest=1):
    """numpy's unique puts NaN last, and its inverse ranks any dtype without overflow."""
    ranks = np.unique(x, return_inverse=True)[1].reshape(x.shape)
    order = np.argsort(-ranks if largest else ranks, axis, kind="stable").take(range(k[0]), axis)
    return np.take_along_axis(x, order, axis), order


def with_specials(draw, x):
    if x.dtype.kind == "f" and x.size and draw.coin():
        x.flat[draw.rng.integers(x.size, size=6)] = [np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0]
    return x


def top_k(draw):
    sizes = shape(draw, 1)
    axis = int(np.argmax(sizes)) if draw.coin() else draw.axis(len(sizes))
    k = min(draw.one_of((0, 1, 2, 5, 13, 40, 300, 9999)), sizes[axis])
    return draw.request(
        with_specials(draw, with_ties(draw, sizes, draw.dtype())),
        np.array([k]),
        axis=axis,
        largest=draw.maybe(0),
        outputs=2,
        tunables=small_tiles(draw, SORT_SLOTS=64, FILTER_SLOTS=64),
        formula=first_k,
        tolerance=Tolerance(),
    )


def non_zero(draw):
    x = with_specials(draw, draw.data(shape(draw), draw.dtype()))
    x[draw.rng.random(x.shape) < draw.one_of((0.1, 0.5, 1))] = 0
    return draw.request(
        x, tunables=small_tiles(draw, **SMALL_SCAN), formula=lambda x: np.argwhere(x).T
    )


def compress(draw):
    x = draw.data(shape(draw, 1), draw.dtype())
    axis = draw.maybe(draw.axis(x.ndim))
    slices = x.size if axis is None else x.shape[axis]
    condition = draw.data(slices if draw.coin() else draw.integer(0, slices), "bool")
    tunables = small_tiles(draw, **SMALL_SCAN)
    return draw.request(x, condition, axis=axis, tunables=tunables, tolerance=Tolerance())


def distinct(x, axis=None, sorted=1):
    y, indices, inverse, counts = np.unique(x, True, True, True, axis)
    order = np.arange(len(indices)) if sorted else np.argsort(indices)
    return y.take(order, axis), indices[order], np.argsort(order)[inverse.ravel()], counts[order]


def unique(draw):
    x = with_ties(draw, shape(draw), draw.dtype())
    axis = draw.maybe(draw.axis(x.ndim)) if x.ndim else None
    if axis is None:
        x = with_specials(draw, x)
    elif x.size:
        x = x.take(draw.rng.integers(x.shape[axis], size=x.shape[axis]), axis)
    return draw.request(
        x,
        axis=axis,
        sorted=draw.maybe(0),
        outputs=(True, draw.coin(0.8), draw.coin(0.8), draw.coin(0.8)),
        tunables=small_tiles(draw, SORT_SLOTS=64, **SMALL_SCAN),
        formula=distinct,
        tolerance=Tolerance(),
    )


def greedy(boxes, scores, limit=None, iou=None, least=None, center_point_box=0):
    first, second = boxes[..., :2], boxes[..., 2:]
    corners = (first - second / 2, first + second / 2) if center_point_box else (first, second)
    low, high = np.minimum(*corners), np.maximum(*corners)
    areas, selected = (high - low).prod(-1), []
    for sample, kind in np.ndindex(scores.shape[:2]):
        row, taken = scores[sample, kind], []
        for box in np.argsort(-row, kind="stable"):
            sides = np.minimum(high[sample, taken], high[sample, box])
            sides -= np.maximum(low[sample, taken], low[sample, box])
            common = sides.clip(0).prod(-1)
            union = areas[sample, taken] + areas[sample, box] - common
            overlaps = common[common > 0] / union[common > 0] > (iou or 0)
            wanted = len(taken) < (limit or 0) and row[box] > (-np.inf if least is None else least)
            taken += [box] * bool(wanted and not overlaps.any())
        selected += [(sample, kind, box) for box in taken]
    return np.array(selected, np.int64).reshape(-1, 3)


def non_max_suppression(draw):
    samples, classes = draw.shape(2, 2, most=6)
    count = draw.one_of((1, 5, 40, 300))
    # Whole coordinates make every area exact, and some overlaps equal to the threshold.
    boxes = draw.rng.integers(0, 12, (samples, count, 4)).astype(np.float32)
    return draw.request(
        boxes,
        with_ties(draw, (samples, classes, count), "float32"),
        np.array(draw.one_of((3, 50, 2**63 - 1))) if draw.coin(0.9) else None,
        np.array(draw.one_of((0.25, 0.5, 1 / 3)), np.float32) if draw.coin(0.8) else None,
        draw.maybe(np.array(-0.5, np.float32)),
        center_point_box=draw.maybe(1),
        tunables=small_tiles(draw, SORT_SLOTS=64, PASS_STEPS=300),
        formula=greedy,
        in_float64=False,
    )


REQUESTS = {
    "ai.onnx.CumSum": cumulative,
    "ai.onnx.CumProd": cumulative,
    "ai.onnx.LogCumSumExp": log_cum_sum_exp,
    "ai.onnx.TopK": top_k,
    "ai.onnx.NonZero": non_zero,
    "ai.onnx.Compress": compress,
    "ai.onnx.Unique": unique,
    "ai.onnx.NonMaxSuppression": non_max_suppression,
}
