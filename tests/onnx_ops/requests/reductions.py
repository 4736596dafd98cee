"""Reductions, searches for an extreme, global pools and Hardmax."""

import math

import numpy as np

SIZES = (1, 2, 3, 4, 4, 5, 8, 12, 33, 64, 130, 1028, 2051)


def tunables(draw):
    """Often small enough that a small tensor is split."""
    return {"WORKGROUP_SIZE": 32, "LANE_BYTES": 16, "SPLIT_MIN_CHUNKS": 2} if draw.coin() else {}


def shape(draw, lowest_rank=0, empty=True):
    return draw.shape(lowest_rank, 5, most=20_000, empty=empty, sizes=SIZES)


def with_ties(draw, sizes, dtype):
    x = draw.data(sizes, dtype)
    return np.asarray(draw.rng.choice(x.ravel()[:5], sizes)) if x.size and draw.coin() else x


def exactly(reduce_row):
    """A reduction of integers in Python's own, which never overflow."""

    def formula(x, axis, keepdims):
        shape = x.sum(axis, keepdims=keepdims).shape
        count = math.prod(x.shape[a] for a in axis)
        rows = np.moveaxis(x, axis, range(-len(axis), 0)).reshape(math.prod(shape), count)
        results = [min(reduce_row(row), np.iinfo(x.dtype).max) for row in rows.tolist()]
        return np.array(results, x.dtype).reshape(shape)

    return formula


def truncated_mean(row):
    return abs(sum(row)) // max(len(row), 1) * (1 if sum(row) > 0 else -1)


def bound(x, end):
    if x.dtype.kind in "iu":
        return np.iinfo(x.dtype).max if end > 0 else np.iinfo(x.dtype).min
    return end > 0 if x.dtype == bool else end * np.inf


FORMULAS = {
    "L1": lambda x, **over: abs(x).sum(dtype=x.dtype, **over),
    "L2": lambda x, **over: np.sqrt((x * x).sum(**over)),
    "LogSum": lambda x, **over: np.log(x.sum(**over)),
    "LogSumExp": lambda x, **over: np.log(np.exp(x).sum(**over)),
    "Max": lambda x, **over: x.max(initial=bound(x, -1), **over),
    "Mean": lambda x, **over: x.sum(**over) / np.ones_like(x).sum(**over),
    "Min": lambda x, **over: x.min(initial=bound(x, 1), **over),
    "Prod": lambda x, **over: x.prod(dtype=x.dtype, **over),
    "Sum": lambda x, **over: x.sum(dtype=x.dtype, **over),
    "SumSquare": lambda x, **over: (x * x).sum(dtype=x.dtype, **over),
}
OF_INTEGERS = {
    "L2": exactly(lambda row: math.isqrt(sum(value * value for value in row))),
    "Mean": exactly(truncated_mean),
}


def reduce(draw):
    name, sizes, dtype = draw.name.removeprefix("Reduce"), shape(draw), draw.dtype()
    is_float = dtype.startswith("float")
    limits = {"LogSum": (0.1, 2), "Prod": (0.9, 1.1)}.get(name, ()) if is_float else ()
    x = draw.data(sizes, dtype, *limits)
    if not is_float and name == "Prod":
        x |= 1  # Even factors would soon wrap to 0.
    if not is_float and name == "L2":
        x >>= draw.one_of((0, 8))
    axes = [axis - len(sizes) * draw.coin() for axis in range(len(sizes)) if draw.coin()]

    def formula(x, given=None, keepdims=1, noop_with_empty_axes=0):
        axis = tuple(axes or ([] if noop_with_empty_axes else range(x.ndim)))
        formulas = FORMULAS if is_float else FORMULAS | OF_INTEGERS
        with np.errstate(all="ignore"):
            return np.asarray(formulas[name](x, axis=axis, keepdims=bool(keepdims)))

    return draw.request(
        x,
        draw.rng.permutation(np.array(axes, np.int64)) if axes or draw.coin() else None,
        keepdims=draw.maybe(0),
        noop_with_empty_axes=draw.maybe(1),
        tunables=tunables(draw),
        formula=formula,
    )


def arg_extreme(draw):
    sizes = shape(draw, 1, empty=False)
    return draw.request(
        with_ties(draw, sizes, draw.dtype()),
        axis=draw.axis(len(sizes)),
        keepdims=draw.maybe(0),
        select_last_index=draw.maybe(1),
        tunables=tunables(draw),
    )


def global_pool(draw):
    name = {"GlobalAveragePool": "Mean", "GlobalMaxPool": "Max"}.get(draw.name)

    def formula(x, p=2):
        over = {"axis": tuple(range(2, x.ndim)), "keepdims": True}
        with np.errstate(all="ignore"):
            return FORMULAS[name](x, **over) if name else (abs(x) ** p).sum(**over) ** (1 / p)

    x = draw.data(shape(draw, 2), draw.dtype())
    p = None if name else draw.one_of((None, 1, 3, 40))
    return draw.request(x, p=p, tunables=tunables(draw), formula=formula)


def hardmax(draw):
    sizes = shape(draw, 1)
    x = with_ties(draw, sizes, draw.dtype())
    return draw.request(x, axis=draw.axis(len(sizes)), tunables=tunables(draw))


REQUESTS = {
    **{f"ai.onnx.Reduce{name}": reduce for name in FORMULAS},
    **{f"ai.onnx.Arg{name}": arg_extreme for name in ("Max", "Min")},
    **{f"ai.onnx.Global{name}Pool": global_pool for name in ("Average", "Lp", "Max")},
    "ai.onnx.Hardmax": hardmax,
}
