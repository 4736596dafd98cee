"""Requests for the ops that move elements to or from places that indices name."""

import math

import numpy as np

from onnx_ops.requests.copies import exact

COMBINE = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}


def _indices(draw, shape, size):
    return draw.data(shape, draw.dtype(1), -size, size)


def gather(draw):
    shape = draw.shape(1, 4, most=512, empty=False)
    axis = draw.axis(len(shape))
    indices = _indices(draw, draw.shape(0, 2, most=24), shape[axis])
    return exact(draw, draw.data(shape, draw.dtype()), indices, axis=axis, formula=np.take)


def _element_indices(draw):
    shape = draw.shape(1, 4, most=1024, empty=False)
    axis = draw.axis(len(shape))
    picked = [size if draw.coin(0.7) else draw.integer(1, size) for size in shape]
    picked[axis] = draw.shape(1, 1, most=8)[0]
    return draw.data(shape, draw.dtype()), _indices(draw, picked, shape[axis]), axis


def _places(indices, axis):
    places = list(np.indices(indices.shape))
    places[axis] = indices
    return tuple(places)


def gather_elements(draw):
    data, indices, axis = _element_indices(draw)
    return exact(draw, data, indices, axis=axis, formula=lambda x, i, axis: x[_places(i, axis)])


def _tuples(draw, shape, sizes):
    tuples = draw.rng.integers(-np.array(sizes, int), np.array(sizes, int), (*shape, len(sizes)))
    return tuples.astype(draw.dtype(1))


def gather_nd(draw):
    shape = draw.shape(1, 4, most=512, empty=False)
    shared = draw.integer(0, len(shape) - 1)
    sizes = shape[shared : draw.integer(shared + 1, len(shape))]
    indices = _tuples(draw, shape[:shared] + draw.shape(0, 2, most=12), sizes)
    data = draw.data(shape, draw.dtype())
    return exact(draw, data, indices, batch_dims=shared, formula=_gathered_nd)


def _gathered_nd(data, indices, batch_dims):
    batch = np.indices(indices.shape[:-1])[:batch_dims]
    return data[(*batch, *np.moveaxis(indices, -1, 0))]


def scattered(data, targets, updates, reduction):
    """`targets` is the flat index of each update. Integers are reduced as Python's, and wrapped."""
    groups = {}
    for target, update in zip(np.ravel(targets), np.ravel(updates).tolist(), strict=True):
        groups.setdefault(target, [data.flat[target].item()]).append(update)
    result = data.copy()
    for target, group in groups.items():
        if reduction == "none":
            value = group[-1]
        elif reduction in ("max", "min"):
            value = COMBINE[reduction].reduce(np.array(group))
        else:
            value = math.prod(group) if reduction == "mul" else sum(group)
        if reduction == "mean":
            value = value / len(group) if data.dtype.kind == "f" else value // len(group)
        wide = np.array(value) if data.dtype.kind == "f" else np.uint64(int(value) % 2**64)
        result.flat[target] = wide.astype(data.dtype)
    return result


def _scatter(draw, data, indices, targets, **attributes):
    reductions = ["none", "none", *COMBINE] + ["mean"] * (data.dtype != bool)
    reduction = "none" if draw.name == "Scatter" else draw.one_of(reductions)
    updates = draw.data(targets.shape, data.dtype.name)

    def formula(data, _, updates, **__):
        return scattered(data, targets, updates, reduction)

    if reduction == "none":
        return exact(draw, data, indices, updates, formula=formula, **attributes)
    return draw.request(data, indices, updates, reduction=reduction, formula=formula, **attributes)


def _flat_indices(data):
    return np.arange(data.size).reshape(data.shape)


def scatter_elements(draw):
    data, indices, axis = _element_indices(draw)
    return _scatter(draw, data, indices, _flat_indices(data)[_places(indices, axis)], axis=axis)


def scatter_nd(draw):
    data = draw.data(draw.shape(1, 4, most=256, empty=False), draw.dtype())
    shape = draw.shape(0, 2, most=8)
    indices = _tuples(draw, shape, data.shape[: draw.integer(0, data.ndim)])
    slices = _flat_indices(data)[tuple(np.moveaxis(indices, -1, 0))]
    targets = np.broadcast_to(slices, shape + data.shape[indices.shape[-1] :])
    return _scatter(draw, data, indices, targets)


def tensor_scatter(draw):
    shape, dtype = list(draw.shape(2, 4, empty=False)), draw.dtype()
    axis, mode = draw.integer(1, len(shape) - 1), draw.one_of(["linear", "circular"])
    cache, capacity = draw.data(shape, dtype), shape[axis]
    shape[axis] = draw.integer(0, capacity)
    bounds = (0, capacity - shape[axis] + 1) if mode == "linear" else (None, None)
    starts = draw.data(shape[:1], "int64", *bounds) if draw.coin(0.8) else None
    axis -= len(shape) * draw.coin()
    update = draw.data(shape, dtype)
    return exact(draw, cache, update, starts, axis=axis, mode=mode, formula=_cache_with)


def _cache_with(cache, update, starts=None, *, axis, mode):
    result = cache.copy()
    old, new = np.moveaxis(result, axis, 1), np.moveaxis(update, axis, 1)
    for i, start in enumerate([0] * len(cache) if starts is None else starts.tolist()):
        old[i, [(start + step) % old.shape[1] for step in range(new.shape[1])]] = new[i]
    return result


def one_hot(draw):
    depth, shape = draw.one_of([1, 2, 5, 8, 32]), draw.shape(0, 3, most=200)
    indices = draw.data(shape, draw.dtype(), -depth - 2, depth + 2)
    inputs = indices, np.array(depth, draw.dtype(1)), draw.data([2], draw.dtype(2))
    return exact(draw, *inputs, axis=draw.axis(len(shape) + 1), formula=_one_hot)


def _one_hot(indices, depth, values, axis):
    whole, places = indices.astype(np.int64)[..., None], np.arange(int(depth))
    is_on = (whole == places) | (whole == places - int(depth))
    return np.moveaxis(values[is_on.astype(int)], -1, axis)


REQUESTS = {
    "ai.onnx.Gather": gather,
    "ai.onnx.GatherElements": gather_elements,
    "ai.onnx.GatherND": gather_nd,
    "ai.onnx.OneHot": one_hot,
    "ai.onnx.Scatter": scatter_elements,
    "ai.onnx.ScatterElements": scatter_elements,
    "ai.onnx.ScatterND": scatter_nd,
    "ai.onnx.TensorScatter": tensor_scatter,
}
