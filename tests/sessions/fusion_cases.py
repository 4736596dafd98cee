"""Small graphs that each rule fuses, and graphs that differ a little from them and must not."""

import math
from typing import NamedTuple

import numpy as np

from support.small_models import small_model

CONSTANTS = {
    "zero": 0.0,
    "half": 0.5,
    "one": 1.0,
    "two": 2.0,
    "three": 3.0,
    "six": 6.0,
    "eps": 1e-2,
    "root": math.sqrt(2),
    "slope": math.sqrt(2 / math.pi),
    "cubic": 0.044715,
    "last": [-1],
    "middle": [1],
    "front": [0],
    "rest": [1, 2],
    "index0": 0,
    "index1": 1,
    "heads": [2],
    "size": [4],
    "hidden": [8],
    "split": [0, 0, 2, 4],
    "joined": [0, 0, 8],
    **dict.fromkeys(("w", "wq", "wk", "wv"), (8, 8)),
    **dict.fromkeys(("b", "g", "bq", "bv"), (8,)),
    "kernel": (4, 4, 3, 3),
    "point": (4, 4, 1, 1),
    "channels": (4, 1, 1),
    "row": (4,),
    "shift": (4,),
    "mean": (4,),
    "variance": [0.5, 1.0, 2.0, 3.0],
    **{
        name: np.random.default_rng(seed).integers(0, 256, shape, np.uint8)
        for seed, (name, shape) in enumerate(
            {"codes": (8, 1, 8), "others": (8, 1, 8), "points": (8,)}.items()
        )
    },
}
TOKENS = {"x": ["n", "s", 8]}
IMAGES = {"x": ["n", 4, "h", 4]}
HEADS = {"q": ["n", 2, "s", 4], "kt": ["n", 2, 4, "t"], "v": ["n", 2, "t", 4]}


class Case(NamedTuple):
    body: str
    inputs: dict
    becomes: str
    """The op types of the fused graph. Or "no" or "some", and one that it lacks or has."""
    constants: dict = {}  # noqa: RUF012
    outputs: str = "y"
    opset: int = 20
    dtype: str = "float32"

    def model(self):
        constants = CONSTANTS | self.constants
        return small_model(self.body, self.inputs, constants, self.outputs, self.opset, self.dtype)

    def but(self, old="", new="", becomes=None, **changes):
        """By default a near miss, which must not have this case's last op."""
        assert old in self.body
        becomes = becomes or f"no {self.becomes.split()[-1]}"
        return self._replace(body=self.body.replace(old, new), becomes=becomes, **changes)


RMS = "p = Pow(c, two) m = ReduceMean(p, last) e = Add(m, eps) r = Sqrt(e) n = Div(c, r)"
SCORES = "p = MatMul(q, kt) sc = Div(p, two) ma = Add(mask, sc) a = Softmax(ma)"
SPLIT = """
    q0 = MatMul(x, wq) q1 = Add(bq, q0) k1 = MatMul(x, wk) v0 = MatMul(x, wv) v1 = Add(v0, bv)
    shape = Shape(q1) b0 = Gather(shape, index0) s0 = Gather(shape, index1)
    b1 = Unsqueeze(b0, front) s1 = Unsqueeze(s0, front) to = Concat<axis=0>(b1, s1, heads, size)
    q2 = Reshape(q1, to) k2 = Reshape(k1, to) v2 = Reshape(v1, split)
    q = Transpose<perm=[0,2,1,3]>(q2) v = Transpose<perm=[0,2,1,3]>(v2)
"""
JOIN = (
    "o2 = Transpose<perm=[0,2,1,3]>(o) back = Concat<axis=0>(b1, s1, hidden) y = Reshape(o2, back)"
)

layer = Case(
    f"u = ReduceMean(x, last) c = Sub(x, u) {RMS} s = Mul(g, n) y = Add(s, b)",
    TOKENS,
    "LayerNormalization",
)
rms = Case(f"c = Identity(x) {RMS} y = Mul(n, g)", TOKENS, "RMSNormalization")
skip = Case(
    "t = Add(x, z) y = LayerNormalization(t, g, b)",
    {**TOKENS, "z": TOKENS["x"]},
    "SkipLayerNormalization",
)
gelu = Case(
    "d = Div(x, root) e = Erf(d) a = Add(e, one) m = Mul(x, a) y = Mul(m, half)", TOKENS, "Gelu"
)
tanh_gelu = Case(
    """c = Pow(x, three) k = Mul(cubic, c) i = Add(x, k) s = Mul(i, slope) t = Tanh(s)
    a = Add(one, t) h = Mul(half, x) y = Mul(h, a)""",
    TOKENS,
    "Gelu",
)
swish = Case("s = Sigmoid(x) y = Mul(s, x)", TOKENS, "QuickGelu")
hard_swish = Case("s = HardSigmoid<alpha=0.16666667>(x) y = Mul(x, s)", TOKENS, "HardSwish")
core = Case(
    f"{SCORES} y = MatMul(a, v)", {**HEADS, "mask": ["n", 1, 1, "t"]}, "Transpose Attention"
)
bert = Case(
    f"{SPLIT} kt = Transpose<perm=[0,2,3,1]>(k2) {SCORES} o = MatMul(a, v) {JOIN}",
    {**TOKENS, "mask": ["n", 1, 1, "s"]},
    "Attention",
)
stacked = Case(
    f"""{SPLIT} k = Transpose<perm=[0,2,1,3]>(k2) qs = Mul(q, half)
    bh = Mul(b1, heads) flat = Concat<axis=0>(bh, last, size)
    q3 = Reshape(qs, flat) k3 = Reshape(k, flat) v3 = Reshape(v, flat)
    kt = Transpose<perm=[0,2,1]>(k3) p = MatMul(q3, kt) a = Softmax(p) o3 = MatMul(a, v3)
    apart = Concat<axis=0>(b1, heads, s1, size) o = Reshape(o3, apart) {JOIN}""",
    TOKENS,
    "Attention",
)
linear = Case("p = MatMul(x, w) y = Add(b, p)", TOKENS, "Gemm")
activated = Case("p = MatMul(x, w) a = Add(p, b) y = LeakyRelu<alpha=0.3>(a)", TOKENS, "FusedGemm")
turned = Case(
    "t = Transpose<perm=[0,2,1]>(x) p = MatMul(x, t) y = Sin(p)", TOKENS, "FusedMatMul Sin"
)
CONV = "c = Conv<pads=[1,1,1,1]>(x, kernel)"
affine = Case(f"{CONV} m = Mul(c, channels) y = Sub(m, half)", IMAGES, "Conv")
batch = Case(f"{CONV} y = BatchNormalization(c, row, shift, mean, variance)", IMAGES, "Conv")
residual = Case(f"{CONV} a = Add(x, c) y = Clip(a, zero, six)", IMAGES, "FusedConv")
chain = Case("a = Mul(x, g) e = Elu(a) s = Sub(two, e) y = Div(a, s)", TOKENS, "Elementwise")
reshapes = Case("a = Reshape(x, split) y = Reshape(a, joined)", TOKENS, "")
transposes = Case(
    "a = Transpose<perm=[1,2,0]>(x) y = Transpose<perm=[0,2,1]>(a)", TOKENS, "Transpose"
)
no_mask = Case(
    "s = Shape(x) e = Expand(seen, s) m = Where(e, zero, six) y = Add(x, m)",
    TOKENS,
    "",
    {"seen": [True] * 8},
)
unsqueezes = Case(
    "a = Unsqueeze(x, rest) y = Unsqueeze(a, ends)", TOKENS, "Unsqueeze", {"ends": [-1, 2]}
)

NBITS = "com.microsoft.MatMulNBits<K=8, N=8, bits=4, block_size=16>"
SKIP = "com.microsoft.SkipSimplifiedLayerNormalization"
normed = Case(
    "n = SimplifiedLayerNormalization<epsilon=0.1>(x, g) y = MatMul(n, w)", TOKENS, "Linear"
)
gated = Case(
    "a = MatMul(x, w) u = MatMul(x, wq) s = Sigmoid(a) m = Mul(a, s) y = Mul(m, u)",
    TOKENS,
    "Linear",
)
quantized_gate = Case(
    f"""a = {NBITS}(x, codes, g, points) u = {NBITS}(x, others, b, points)
    s = Sigmoid(a) m = Mul(a, s) y = Mul(u, m)""",
    TOKENS,
    "LinearNBits",
)
quantized_sum = Case(f"p = {NBITS}(x, codes, g) y = Add(x, p)", TOKENS, "LinearNBits")
decoder = Case(
    f'p = MatMul(x, w) n, "", "", t = {SKIP}(x, p, g) q = MatMul(n, wq) y = Sub(q, t)',
    TOKENS,
    "Linear Linear Sub",
)

FUSED = {
    "norm into a projection": normed,
    "norm into a projection in float16": normed._replace(dtype="float16"),
    "norm into a projection with a bias": normed.but(
        "y = MatMul(n, w)", "y = Gemm<transB=1>(n, w, b)", "Linear", inputs={"x": ["s", 8]}
    ),
    "norm into a quantized projection": normed.but(
        "MatMul(n, w)", f"{NBITS}(n, codes, b)", "LinearNBits"
    ),
    "gate": gated,
    "gate with biases": gated.but(
        "a = MatMul(x, w) u = MatMul(x, wq)",
        "p = MatMul(x, w) a = Add(p, b) q = MatMul(x, wq) u = Add(q, bq)",
        "Linear",
    ),
    "norm, gate and residual": gated.but(
        gated.body,
        "n = SimplifiedLayerNormalization(x, g) "
        + gated.body.replace("(x,", "(n,").replace("y =", "h =")
        + " y = Add(h, x)",
        "Linear",
    ),
    "quantized gate": quantized_gate,
    "residual into a quantized projection": quantized_sum,
    "bias into a quantized projection": quantized_sum.but("Add(x,", "Add(b,", "LinearNBits"),
    "sum and norm into two projections": decoder,
    "sum and norm into two quantized projections": decoder.but(
        "MatMul(x, w)", f"{NBITS}(x, codes, b)", "LinearNBits Linear Sub"
    ),
    "mask that hides nothing": no_mask,
    "layer norm": layer,
    "layer norm of two axes": layer.but("last", "rest", layer.becomes),
    "layer norm in float16": layer._replace(dtype="float16"),
    "RMS norm": rms,
    "RMS norm by a reciprocal": rms.but(
        "n = Div(c, r)", "i = Div(one, r) n = Mul(i, c)", rms.becomes
    ),
    "residual into a norm": skip,
    "residual that is read again": skip.but(
        "y =", "z2 = Sin(t) y =", "SkipLayerNormalization Sin", outputs="y z2 t"
    ),
    "residual into an RMS norm": skip.but(
        "LayerNormalization(t, g, b)",
        "RMSNormalization(t, g)",
        "SkipSimplifiedLayerNormalization",
        opset=23,
    ),
    "GELU": gelu,
    "GELU by tanh": tanh_gelu,
    "swish": swish,
    "swish with a slope": swish.but(
        "s = Sigmoid(x)", "k = Mul(x, three) s = Sigmoid(k)", swish.becomes
    ),
    "hard swish": hard_swish,
    "attention": core,
    "attention with one mask for all keys": core.but(
        becomes="Shape Expand Transpose Attention", inputs={**HEADS, "mask": ["s", 1]}
    ),
    "attention whose mask has a length of its own": core.but(
        becomes="Shape Expand Transpose Attention", inputs={**HEADS, "mask": ["n", 1, 1, "h"]}
    ),
    "attention that clears NaN": core.but(
        "y = MatMul(a,", "i = IsNaN(a) c = Where(i, zero, a) y = MatMul(c,", core.becomes
    ),
    "attention with one head": core._replace(
        inputs={
            "q": ["n", "s", 4],
            "kt": ["n", 4, "t"],
            "v": ["n", "t", 4],
            "mask": ["n", "s", "t"],
        },
        becomes="Unsqueeze Transpose Attention",
    ),
    "attention as BERT has it": bert,
    "attention with stacked heads": stacked,
    "bias": linear,
    "bias and scale": linear.but("y = Add(b, p)", "a = Add(p, b) y = Div(a, three)", "Gemm"),
    "residual into a product": linear.but("Add(b, p)", "Add(x, p)", "Gemm"),
    "activation into a product": activated,
    "swish into a product": activated.but(
        "y = LeakyRelu<alpha=0.3>(a)", "s = Sigmoid(a) y = Mul(a, s)", "FusedGemm"
    ),
    "transpose into a product": turned,
    "scale and transpose into a product": turned.but("Sin(p)", "Mul(p, three)", "FusedMatMul"),
    "constants into Conv": affine,
    "constants into ConvTranspose": affine.but("Conv", "ConvTranspose", "ConvTranspose"),
    "BatchNormalization into Conv": batch,
    "residual and activation into Conv": residual,
    "residual of two strided Convs": Case(
        """a = Conv<strides=[2,2]>(x, point) c = Conv<pads=[1,1,1,1], strides=[2,2]>(x, kernel)
        y = Add(c, a)""",
        IMAGES,
        "Conv FusedConv",
    ),
    "chain": chain,
    "reshapes that cancel": reshapes,
    "transposes": transposes,
    "unsqueezes": unsqueezes,
    "attention as BERT has it, with a mask of two axes": bert._replace(
        inputs={**TOKENS, "mask": [1, "s"]}, becomes="Unsqueeze Attention"
    ),
    "what does nothing": Case("a = Add(x, zero) c = Cast<to=1>(a) y = Mul(one, c)", TOKENS, ""),
    "old Softmax after a Reshape": Case(
        "s = Shape(x) r = Reshape(x, s) y = Softmax<axis=2>(r)", TOKENS, "Softmax", opset=11
    ),
}

NEAR_MISSES = {
    "unsqueeze that is read again": unsqueezes.but(becomes="Unsqueeze Unsqueeze", outputs="y a"),
    "norm that is read again": normed.but(outputs="y n"),
    "norm of two axes before a product": normed.but("epsilon=0.1", "axis=1"),
    "norm before a scaled product": normed.but(
        "MatMul(n, w)", "Gemm<alpha=2.0>(n, w)", inputs={"x": ["s", 8]}
    ),
    "norm before a product of inputs": normed.but(
        "(n, w)", "(n, z)", inputs={**TOKENS, "z": [8, 8]}
    ),
    "gate of another tensor": gated.but(
        "MatMul(x, wq)", "MatMul(z, wq)", inputs={**TOKENS, "z": TOKENS["x"]}
    ),
    "gate with a slope": gated.but("s = Sigmoid(a)", "k = Mul(a, three) s = Sigmoid(k)"),
    "gate that broadcasts": gated.but(constants={"wq": (8, 1)}),
    "gate that is read again": gated.but(outputs="y a"),
    "gate with zero points on one side": quantized_gate.but("b, points", "b"),
    "residual that a quantized projection broadcasts": quantized_sum.but(
        "Add(x,", "Add(z,", inputs={**TOKENS, "z": ["n", "unit", 8]}
    ),
    "sum with a bias before a norm": decoder.but("(x, p, g)", "(x, p, g, b)", "no Linear"),
    "product that a sum and another read": decoder.but(becomes="no Linear", outputs="y p"),
    "mask that hides something": no_mask.but(
        becomes="some Where", constants={"seen": [True, False] * 4}
    ),
    "mask that adds an axis": no_mask.but(becomes="some Where", constants={"seen": [[[[True]]]]}),
    "norm over a middle axis": layer.but("last", "middle"),
    "norm with means over different axes": layer.but("(x, last)", "(x, rest)"),
    "norm with a cube": rms.but("Pow(c, two)", "Pow(c, six)"),
    "norm whose mean drops its axis": rms.but(
        "ReduceMean", "ReduceMean<keepdims=0>", inputs={"x": [8, 8]}
    ),
    "norm whose root is an output": rms.but(outputs="y r"),
    "norm whose epsilon adds an axis": rms.but(constants={"eps": [[[[0.1]]]]}),
    "norm whose scale adds an axis": rms.but(
        becomes="RMSNormalization Mul", constants={"g": (2, 1, 1, 8)}
    ),
    "residual that may be broadcast": skip.but(inputs={**TOKENS, "z": ["n", "unit", 8]}),
    "residual before a norm of two axes": skip.but(
        "Normalization",
        "Normalization<axis=1>",
        inputs={"x": [2, 3, 8], "z": [2, 3, 8]},
        constants={"g": (3, 8), "b": (3, 8)},
    ),
    "GELU with another root": gelu.but(constants={"root": 1.414}),
    "GELU that multiplies by the root": gelu.but("Div", "Mul"),
    "GELU of two tensors": gelu.but("Mul(x, a)", "Mul(g, a)"),
    "GELU whose Erf is an output": gelu.but(outputs="y e"),
    "GELU with a square": tanh_gelu.but("three", "two"),
    "swish of two tensors": swish.but("Mul(s, x)", "Mul(s, g)"),
    "hard swish with another slope": hard_swish.but("0.16666667", "0.2"),
    "attention over queries": core.but("Softmax", "Softmax<axis=2>"),
    "attention with shared keys": core.but(inputs={**core.inputs, "kt": [1, 2, 4, "t"]}),
    "attention whose mask may add keys": core.but(
        inputs={**core.inputs, "kt": ["n", 2, 4, "unit"]}
    ),
    "attention whose mask adds a batch": core.but(
        inputs={**core.inputs, "mask": [3, 1, 1, 1, "t"]}
    ),
    "attention with a scale for each head": core.but(constants={"two": [[[2.0]], [[3.0]]]}),
    "attention with heads split otherwise": bert.but(
        "y = Reshape(o2,", "y = Reshape(o,", "some Transpose"
    ),
    "bias that adds an axis": linear.but(constants={"b": (2, 1, 1, 8)}),
    "bias after a product that is an output": linear.but(outputs="y p"),
    "bias of a batch of matrices": linear.but(constants={"w": (2, 8, 8)}),
    "bias of integers": linear.but(dtype="int32"),
    "activation after a sum that is read again": activated.but(outputs="y a"),
    "transpose of the batch": turned.but(
        "[0,2,1]", "[2,1,0]", "no FusedMatMul", inputs={"x": [4, 4, 4]}
    ),
    "constant along the width of a Conv": affine.but("channels", "row", "Conv Elementwise"),
    "scale of a Conv in float16": affine.but(becomes="Conv Elementwise", dtype="float16"),
    "scale of a grouped ConvTranspose": affine.but(
        "Conv<",
        "ConvTranspose<group=2,",
        "ConvTranspose Elementwise",
        constants={"kernel": (4, 2, 3, 3)},
    ),
    "BatchNormalization of a Conv that is an output": batch.but(
        becomes="Conv BatchNormalization", outputs="y c"
    ),
    "residual that a Conv broadcasts": residual.but(
        "Add(x, c)", "Add(z, c)", inputs={**IMAGES, "z": ["n", 4, "unit", 4]}
    ),
    "residual after the activation": residual.but(
        "a = Add(x, c) y = Clip(a, zero, six)", "a = Relu(c) y = Add(a, x)", "FusedConv Add"
    ),
    "chain through an output": chain.but(becomes="Mul Elementwise", outputs="y a"),
    "chain of integers": Case("a = Mul(x, x) y = Sub(a, x)", TOKENS, "Mul Sub", dtype="int32"),
    "chain of shape arithmetic": Case(
        "s = Shape(x) f = Cast<to=1>(s) m = Mul(f, half) y = Floor(m)", TOKENS, "no Elementwise"
    ),
    "reshapes that do not cancel": reshapes.but(
        "joined", "other", "some Reshape", constants={"other": [0, 8, -1]}
    ),
    "old Softmax over two axes": Case(
        "s = Shape(x) r = Reshape(x, s) y = Softmax<axis=1>(r)", TOKENS, "some Flatten", opset=11
    ),
}
