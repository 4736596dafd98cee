"""Requests for the ops that copy elements to places that their shapes decide."""

import numpy as np

from wgpu_opgen.cases.case import Tolerance


def exact(draw, *inputs, **attributes):
    return draw.request(*inputs, tolerance=Tolerance(), in_float64=False, **attributes)


def int64s(values):
    return np.array(values, np.int64)


def some_axes(draw, rank, least=0):
    """Distinct, in any order, and counted from either end."""
    axes = draw.rng.permutation(rank)[: draw.integer(least, rank)]
    return [int(axis) - rank * draw.coin() for axis in axes]


def transpose(draw):
    shape = draw.shape(0, 6, most=20000)
    perm = draw.rng.permutation(len(shape)).tolist() if shape and draw.coin(0.8) else None
    tunables = draw.maybe({"TILE_BYTES": 1024})
    return exact(draw, draw.data(shape, draw.dtype()), perm=perm, tunables=tunables)


def slice_(draw):
    shape = draw.shape(1)
    axes = some_axes(draw, len(shape), 1)
    steps = [draw.one_of([1, 1, 1, 2, 3, -1, -2]) for _ in axes]
    starts, ends = [], []
    for axis, step in zip(axes, steps, strict=True):
        size = shape[axis]
        low, high = draw.integer(0, size // 2), draw.integer(size // 2, size + 1)
        start, end = (low, high) if step > 0 else (high, low)
        starts.append(start - size if start < size and draw.coin() else start)
        ends.append(end if draw.coin(0.7) else np.sign(step) * (2**63 - 1))
    data = draw.data(shape, draw.dtype())
    return exact(draw, data, *map(int64s, (starts, ends, axes, steps)))


def expand(draw):
    shape = draw.shape()
    data = draw.data(draw.broadcastable(shape), draw.dtype())
    wanted = shape if draw.coin(0.7) else draw.broadcastable(shape)
    return exact(draw, data, int64s(wanted), formula=_expanded)


def _expanded(data, shape):
    return np.broadcast_to(data, np.broadcast_shapes(data.shape, tuple(shape)))


def tile(draw):
    shape = draw.shape(0, 4, most=200)
    repeats = [draw.one_of([1, 1, 2, 3, 4]) for _ in shape]
    return exact(draw, draw.data(shape, draw.dtype()), int64s(repeats))


def blocks(draw):
    side = draw.integer(1, 4)
    batch, channels, height, width = draw.shape(4, 4, most=1024)
    if draw.name == "DepthToSpace":
        shape = (batch, channels * side * side, height, width)
    else:
        shape = (batch, channels, height * side, width * side)
    mode = draw.one_of([None, "DCR", "CRD"])
    return exact(draw, draw.data(shape, draw.dtype()), blocksize=side, mode=mode)


def _pieces(draw):
    shape = draw.shape(1, 4, most=512)
    scale = draw.one_of([1, 1, 2, 8])
    sizes = [scale * draw.integer(0, 5) for _ in range(draw.one_of([1, 2, 3, 9]))]
    return list(shape), draw.axis(len(shape)), sizes


def concat(draw):
    shape, axis, sizes = _pieces(draw)
    dtype, inputs = draw.dtype(), []
    for shape[axis] in sizes:
        inputs.append(draw.data(shape, dtype))
    return exact(draw, *inputs, axis=axis)


def split(draw):
    shape, axis, sizes = _pieces(draw)
    count = len(sizes)
    if draw.coin(0.3):
        shape[axis] = count * draw.integer(2, 5) - draw.coin()
        data = draw.data(shape, draw.dtype())
        return exact(draw, data, axis=axis, num_outputs=count, outputs=count)
    shape[axis] = sum(sizes)
    return exact(draw, draw.data(shape, draw.dtype()), int64s(sizes), axis=axis, outputs=count)


def pad(draw):
    mode = draw.one_of(["constant", "reflect", "edge", "wrap"])
    shape, dtype = draw.shape(1, 4, most=512, empty=mode == "constant"), draw.dtype()
    axes = some_axes(draw, len(shape), 1) if draw.coin() else None
    scale = draw.one_of([1, 1, 4])
    sizes = shape if axes is None else [shape[axis] for axis in axes]
    pads = [scale * draw.integer(-(max(size - 1, 0) // 2 // scale), 2) for size in 2 * [*sizes]]
    value = draw.maybe(draw.data((), dtype))
    inputs = draw.data(shape, dtype), int64s(pads), value, axes and int64s(axes)
    return exact(draw, *inputs, mode=mode, formula=_padded)


def _padded(data, pads, value=None, axes=None, *, mode):
    """onnx's evaluator refuses a reflection that is longer than its axis."""
    widths = np.zeros((data.ndim, 2), np.int64)
    widths[slice(None) if axes is None else axes] = pads.reshape(2, -1).T
    crops = np.maximum(-widths, 0)
    kept = data[tuple(slice(a, n - b) for n, (a, b) in zip(data.shape, crops, strict=True))]
    filler = {"constant_values": 0 if value is None else value} if mode == "constant" else {}
    return np.pad(kept, np.maximum(widths, 0), mode, **filler)


def center_crop_pad(draw):
    shape = draw.shape(1, 4, most=512, empty=False)
    axes = draw.maybe(some_axes(draw, len(shape), 1))
    wanted = [draw.integer(1, 9) for _ in axes or shape]
    return exact(draw, draw.data(shape, draw.dtype()), int64s(wanted), axes=axes)


def trilu(draw):
    data = draw.data(draw.shape(2, 4), draw.dtype())
    k = draw.maybe(int64s(draw.integer(-6, 6)))
    return exact(draw, data, k, upper=draw.maybe(0))


def reverse_sequence(draw):
    shape, time = draw.shape(2, 4), draw.integer(0, 1)
    lengths = draw.data([shape[1 - time]], "int64", 0, shape[time] + 1)
    data = draw.data(shape, draw.dtype())
    return exact(draw, data, lengths, time_axis=time, batch_axis=1 - time)


REQUESTS = {
    "ai.onnx.CenterCropPad": center_crop_pad,
    "ai.onnx.Concat": concat,
    "ai.onnx.DepthToSpace": blocks,
    "ai.onnx.Expand": expand,
    "ai.onnx.Pad": pad,
    "ai.onnx.ReverseSequence": reverse_sequence,
    "ai.onnx.Slice": slice_,
    "ai.onnx.SpaceToDepth": blocks,
    "ai.onnx.Split": split,
    "ai.onnx.Tile": tile,
    "ai.onnx.Transpose": transpose,
    "ai.onnx.Trilu": trilu,
}
