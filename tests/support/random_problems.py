"""Valid calls of the normalization ops, drawn at random."""

import math

import numpy as np

from reference.problems import Problem

_SIZES = (1, 1, 2, 3, 4, 4, 5, 6, 8, 12, 16, 33, 64, 100, 257, 1024, 9000)
_MOST_ELEMENTS = 60_000
_TUNABLES = {
    "WORKGROUP_SIZE": (1, 8, 32, 64, 192, 256, 1024),
    "CHUNK_LOADS": (1, 2, 3),
    "SPLIT_WORKGROUPS": (1, 5, 4096),
    "MAX_LANES": (2, 64, 1000),
    "MAX_LANE_ELEMENTS": (4, 30),
    "MIN_LANE_LOADS": (1, 7),
    "PACKED_MAX_LOADS": (1, 100),
    "PACKED_LANE_LOADS": (1, 3),
    "PAIRED_MIN_WIDTH": (3, 1000),
    "STAGED_MAX_WIDTH": (0, 255),
    "STAGED_MIN_WIDTH": (3, 9),
    "VEC4_LANE_ELEMENTS": (4, 12),
    "SCALAR_LANE_ELEMENTS": (1, 7),
    "STRIDED_LANE_ELEMENTS": (1, 8),
    "STRIDED_MIN_BYTES": (4, 256),
    "STRIDED_BYTES": (4, 48, 512),
    "BATCH_INVOCATIONS": (1, 16, 64),
    "INFERENCE_LOADS": (1, 3),
    "SLIDING_MAX_WINDOW": (3, 9),
    "SLIDING_CHANNELS": (1, 3),
}


class Drawer:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)

    def problem(self, op):
        self.dtype = self.any_dtype()
        inputs, attrs = getattr(self, _FAMILIES[op])(op)
        tunables = {name: self.one_of(values) for name, values in _TUNABLES.items() if self.coin()}
        everything = Problem(op, inputs, attrs).optional_outputs
        return Problem(
            op, inputs, attrs, tuple(name for name in everything if self.coin()), tunables
        )

    def coin(self):
        return self.random.random() < 0.5

    def one_of(self, values):
        return values[self.random.integers(len(values))]

    def any_dtype(self):
        return self.one_of(("float32", "float16"))

    def shape(self, lowest_rank, highest_rank):
        rank = self.random.integers(lowest_rank, highest_rank + 1)
        sizes = []
        for _ in range(rank):
            sizes.append(self.one_of([n for n in _SIZES if n * math.prod(sizes) <= _MOST_ELEMENTS]))
        return tuple(self.random.permutation(sizes).tolist())

    def axis(self, shape):
        return int(self.random.integers(-len(shape), len(shape)))

    def data(self, shape, dtype=None):
        values = self.random.normal(self.one_of((0, 3)), self.one_of((0.5, 2)), shape)
        return np.asarray(values).astype(dtype or self.dtype)

    def ids(self, high, shape):
        return self.random.integers(0, high, shape).astype(self.one_of(("int32", "int64")))

    def some(self, **optional):
        return {name: data for name, data in optional.items() if self.coin()}

    def epsilon(self):
        return self.some(epsilon=1e-3)

    def operand(self, shape, axis, dtype=None):
        """Half the time of the normalized axes' shape, else any that broadcasts to `shape`."""
        if self.coin():
            return self.data(shape[axis:], dtype)
        trailing = shape[self.random.integers(len(shape) + 1) :]
        return self.data([size if self.coin() else 1 for size in trailing], dtype)

    def one_axis(self, op):
        shape = self.shape(1, 4)
        attrs = self.some(p=1) if op == "LpNormalization" else {}
        return {"input": self.data(shape)}, attrs | {"axis": self.axis(shape)}

    def any_axes(self, op):
        shape = self.shape(1, self.one_of((4, 8)))
        axes = [axis - len(shape) * self.coin() for axis in range(len(shape)) if self.coin()]
        return {"x": self.data(shape)}, {"axes": axes[::-1], **self.epsilon()}

    def trailing_axes(self, op):
        shape = self.shape(1, 4)
        axis = self.axis(shape)
        if op == "LayerNormalization":
            operands = {
                "scale": self.operand(shape, axis),
                **self.some(b=self.operand(shape, axis)),
            }
        else:
            operands = {"scale": self.operand(shape, axis, self.any_dtype())}
        return {"x": self.data(shape), **operands}, {"axis": axis, **self.epsilon()}

    def skip(self, op):
        shape = self.shape(2, 3)
        skip = self.one_of((shape, shape[-2:], (1,) * (len(shape) - 2) + shape[-2:]))
        gamma, beta, bias = (self.data(shape[-1:]) for _ in range(3))
        inputs = {"input": self.data(shape), "skip": self.data(skip), "gamma": gamma}
        inputs |= self.some(beta=beta) if op == "SkipLayerNormalization" else {}
        return inputs | self.some(bias=bias), self.epsilon()

    def embed(self, op):
        batch, tokens, width = self.shape(3, 3)
        inputs = {
            "input_ids": self.ids(7, (batch, tokens)),
            "word_embedding": self.data((7, width)),
            "position_embedding": self.data((tokens + 1, width)),
            "gamma": self.data(width),
            "beta": self.data(width),
        }
        inputs |= self.some(
            segment_embedding=self.data((3, width)),
            position_ids=self.ids(tokens + 1, (self.one_of((1, batch)), tokens)),
            mask=self.ids(tokens + 1, (batch, tokens)),
        )
        if "segment_embedding" in inputs:
            inputs |= self.some(segment_ids=self.ids(3, (batch, tokens)))
        return inputs, self.epsilon()

    def channel_groups(self, op):
        shape = self.shape(2, 4)
        x, scale, bias = self.data(shape), self.data(shape[1]), self.data(shape[1])
        if op == "InstanceNormalization":
            return {"input": x, "scale": scale, "b": bias}, self.epsilon()
        groups = self.one_of([n for n in range(1, shape[1] + 1) if shape[1] % n == 0])
        return {"x": x, "scale": scale, "bias": bias}, {"num_groups": groups, **self.epsilon()}

    def batch(self, op):
        shape = self.shape(1, 4)
        channels = shape[1:2] or 1
        affine, statistics = self.any_dtype(), self.any_dtype()
        inputs = {
            "x": self.data(shape),
            "scale": self.data(channels, affine),
            "b": self.data(channels, affine),
            "input_mean": self.data(channels, statistics),
            "input_var": np.abs(self.data(channels, statistics)),
        }
        training_mode = self.one_of((0, 1, 1))
        return inputs, {"training_mode": training_mode, **self.some(momentum=0.5), **self.epsilon()}

    def lrn(self, op):
        attrs = self.some(alpha=2.0, beta=self.one_of((0.5, 1.5)), bias=self.one_of((0.0, 2.0)))
        return {"x": self.data(self.shape(2, 4))}, {"size": self.one_of((1, 2, 5, 8, 50)), **attrs}


_FAMILIES = {
    "LpNormalization": "one_axis",
    "Softmax": "one_axis",
    "LogSoftmax": "one_axis",
    "MeanVarianceNormalization": "any_axes",
    "LayerNormalization": "trailing_axes",
    "RMSNormalization": "trailing_axes",
    "SimplifiedLayerNormalization": "trailing_axes",
    "SkipLayerNormalization": "skip",
    "SkipSimplifiedLayerNormalization": "skip",
    "EmbedLayerNormalization": "embed",
    "InstanceNormalization": "channel_groups",
    "GroupNormalization": "channel_groups",
    "BatchNormalization": "batch",
    "LRN": "lrn",
}
