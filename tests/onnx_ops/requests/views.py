"""Requests for the ops that give a tensor's memory another shape."""

from onnx_ops.requests.copies import exact, int64s, some_axes


def identity(draw):
    return exact(draw, draw.data(draw.shape(), draw.dtype()))


def reshape(draw):
    shape = draw.shape()
    sizes = draw.rng.permutation([*shape, 1]).tolist()
    if 0 not in shape:
        sizes[draw.axis(len(sizes))] = -1
        sizes = [0 if shape[i : i + 1] == (size,) else size for i, size in enumerate(sizes)]
    return exact(draw, draw.data(shape, draw.dtype()), int64s(sizes), allowzero=int(0 in shape))


def flatten(draw):
    shape = draw.shape(empty=False)
    return exact(draw, draw.data(shape, draw.dtype()), axis=draw.integer(-len(shape), len(shape)))


def squeeze(draw):
    shape = draw.shape(sizes=(1, 1, 2, 3))
    axes = [axis for axis in some_axes(draw, len(shape)) if shape[axis] == 1]
    return exact(draw, draw.data(shape, draw.dtype()), int64s(axes) if axes else None)


def unsqueeze(draw):
    shape, count = draw.shape(), draw.integer(1, 3)
    axes = some_axes(draw, len(shape) + count, count)[:count]
    return exact(draw, draw.data(shape, draw.dtype()), int64s(axes))


REQUESTS = {
    "ai.onnx.Flatten": flatten,
    "ai.onnx.Identity": identity,
    "ai.onnx.Reshape": reshape,
    "ai.onnx.Squeeze": squeeze,
    "ai.onnx.Unsqueeze": unsqueeze,
}
