"""Random small graphs, made of the pieces that fusion looks for and of their near misses."""

import math
from typing import NamedTuple

import numpy as np

from support.small_models import small_model

SIZES = {"n": 2, "unit": 1}
"""Of the named axes."""


class Tensor(NamedTuple):
    name: str
    shape: tuple
    """With 0 for the batch."""


class RandomGraph:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.inputs = {"x": ["n", 4, 4, 4]}
        self.constants, self.lines = {}, []
        self.tensors = [x := Tensor("x", (0, 4, 4, 4))]
        pieces = [getattr(self, name) for name in dir(self) if name.startswith("piece_")]
        for _ in range(5):
            x = self.pick(pieces)(x)
        # An inner value that is an output must survive every rule.
        extra = [self.pick(self.tensors[1:]).name for _ in range(self.pick([0, 0, 1, 2]))]
        self.outputs = list(dict.fromkeys([x.name, *extra]))
        self.body = "\n".join(self.lines)

    def model(self):
        return small_model(self.body, self.inputs, self.constants, " ".join(self.outputs))

    def pick(self, choices):
        return choices[self.random.integers(len(choices))]

    def add(self, op, *inputs, shape=None):
        """An input that is no Tensor is a constant. By default the inputs are broadcast."""
        tensors = [each for each in inputs if isinstance(each, Tensor)]
        names = [each.name if isinstance(each, Tensor) else self.constant(each) for each in inputs]
        if op in ("Add", "Mul") and self.pick([False, True]):
            names.reverse()
        result = Tensor(
            f"t{len(self.tensors)}", shape or np.broadcast_shapes(*(t.shape for t in tensors))
        )
        self.lines.append(f"{result.name} = {op}({', '.join(names)})")
        self.tensors.append(result)
        return result

    def constant(self, given):
        self.constants[name := f"c{len(self.constants)}"] = given
        return name

    def operand(self, x):
        """A constant, an earlier tensor or a new input, which broadcasts to `x`."""
        kind = self.pick(["number", "constant", "constant", "earlier", "earlier", "input"])
        if kind == "earlier":
            return self.pick([each for each in self.tensors if each.shape == x.shape])
        if kind == "input":
            name = f"x{len(self.inputs)}"
            self.inputs[name] = [self.pick([size or "n"] * 3 + ["unit"]) for size in x.shape]
            return Tensor(name, x.shape)
        if kind == "number":
            return self.pick([0.0, 1.0, 0.5, [-1.5], [[2.0]]])
        axis = self.pick(range(1, len(x.shape)))
        return (x.shape[axis], *[1] * (len(x.shape) - 1 - axis))

    def epilogue(self, x):
        for _ in range(self.pick([1, 2])):
            x = self.add(self.pick(["Add", "Add", "Add", "Mul", "Sub"]), x, self.operand(x))
        return self.pick([self.piece_activation, self.piece_norm, lambda x: x])(x)

    def piece_arithmetic(self, x):
        return self.epilogue(x)

    def piece_activation(self, x):
        kind = self.pick(["plain", "plain", "clip", "gelu", "gated"])
        if kind == "clip":
            return self.add("Clip", x, -0.5, 1.0)
        if kind == "gelu":
            erf = self.add("Erf", self.add("Div", x, self.pick([math.sqrt(2)] * 3 + [1.5])))
            factors = x, self.add("Add", erf, 1.0), 0.5
            a, b, c = (factors[at] for at in self.random.permutation(3))
            return self.add("Mul", self.add("Mul", a, b), c)
        if kind == "gated":
            gate = self.pick(["Sigmoid", "HardSigmoid", "HardSigmoid<alpha=0.16666667>"])
            return self.add("Mul", x, self.add(gate, x))
        return self.add(self.pick(["Relu", "Tanh", "Elu<alpha=0.5>", "LeakyRelu", "Softplus"]), x)

    def piece_norm(self, x):
        axes = self.pick([[-1], [-1], [len(x.shape) - 1], [1], [-2, -1]])
        reduced = np.empty(x.shape).sum(tuple(axes), keepdims=True).shape
        if self.pick([True, True, False]):
            x = self.add("Sub", x, self.add("ReduceMean", x, axes, shape=reduced))
        mean = self.add("ReduceMean", self.add("Pow", x, 2.0), axes, shape=reduced)
        x = self.add("Div", x, self.add("Sqrt", self.add("Add", mean, 0.1)))
        return self.add("Add", self.add("Mul", x, x.shape[-1:]), self.pick([x.shape[-1:], 0.5]))

    def piece_product(self, x):
        return self.epilogue(self.add("MatMul", x, (x.shape[-1], 4), shape=(*x.shape[:-1], 4)))

    def piece_convolution(self, x):
        channels, rank = x.shape[1], len(x.shape) - 2
        op, width = self.pick(["Conv", "Conv", "ConvTranspose"]), self.pick([1, 3])
        bias = self.pick([[], [(channels,)]])
        x = self.add(
            f"{op}<pads={[width // 2] * 2 * rank}>", x, (channels, channels, *[width] * rank), *bias
        )
        if self.pick([False, True]):
            x = self.add("BatchNormalization", x, *[(channels,)] * 3, [2.0] * channels)
        return self.epilogue(x)

    def piece_transpose(self, x):
        order = [0, *(1 + self.random.permutation(len(x.shape) - 1)).tolist()]
        return self.add(f"Transpose<perm={order}>", x, shape=tuple(x.shape[axis] for axis in order))

    def piece_reshape(self, x):
        shape = (0, 4, 4, 4) if len(x.shape) == 3 else (0, 4, 16)
        if math.prod(x.shape[1:]) != 64:
            return self.piece_transpose(x)
        batch = self.add("Shape<end=1>", x, shape=(1,))
        target = self.add("Concat<axis=0>", batch, list(shape[1:]), shape=(len(shape),))
        return self.add("Reshape", x, target, shape=shape)

    def piece_attention(self, x):
        keys = self.pick([each for each in self.tensors if each.shape == x.shape])
        *front, rows, columns = range(len(x.shape))
        turned = self.add(
            f"Transpose<perm={[*front, columns, rows]}>",
            keys,
            shape=(*x.shape[:-2], *x.shape[:-3:-1]),
        )
        scores = self.add("MatMul", x, turned, shape=(*x.shape[:-1], x.shape[-2]))
        scores = self.add(self.pick(["Mul", "Div"]), scores, self.pick([0.25, 3.0]))
        if self.pick([False, True]):
            scores = self.add("Add", scores, self.operand(scores))
        weights = self.add(f"Softmax<axis={self.pick([-1, -1, -1, -2])}>", scores)
        return self.add("MatMul", weights, keys, shape=x.shape)
