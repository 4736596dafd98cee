"""Fusion follows shapes through the ops with which exporters make masks and part projections."""

import numpy as np
import onnx
import pytest

from support.small_models import assert_agrees, fused_nodes, random_feed, small_model
from wgpu_models import InferenceSession

INPUTS = {"x": ["n", "s", 4]}
CONSTANTS = {
    "w": (4, 4),
    "zero": 0,
    "one": 1,
    "front": [0],
    "middle": [1],
    "end": [2**63 - 1],
    "outer": [0, 2],
    "ones": [1, 1, 1],
    "wild": [-1, -1, -1],
    "wide": [1, 1, 2],
    "parts": [4, 4],
    "last": [3],
    "flat": [-1],
    "below": -1,
    "tall": [1, 2, 1],
    "thrice": [1, 3, 1],
}
SIZES = "shape = Shape(x) s = Gather(shape, one) s1 = Unsqueeze(s, front)"
COUNTED = "r = Range(zero, s, one) u = Unsqueeze(r, outer) z = Cast<to=1>(u)"
DOUBLED = "t = Tile(x, wide)"
AT = "at = ConstantOfShape<value=int64[1] {0}>(shape)"
FITS = {
    "Range": COUNTED,
    "ConstantOfShape": "z = ConstantOfShape<value=float[1] {3}>(shape)",
    "comparisons": "a = LessOrEqual(x, x) b = GreaterOrEqual(x, x) c = Xor(a, b) z = Cast<to=1>(c)",
    "equal parts": f"{DOUBLED} a, z = Split<axis=2, num_outputs=2>(t)",
    "given parts": f"{DOUBLED} a, z = Split<axis=-1>(t, parts)",
    "Slice to the size": "z = Slice(x, front, s1, middle)",
    "Slice to the end": "z = Slice(x, front, end, middle)",
    "Expand with wildcards": "e = Equal(shape, wild) t = Where(e, ones, shape) z = Expand(x, t)",
    "elements": f'{AT} g = GatherElements(x, at) z = ScatterElements<reduction="add">(x, at, g)',
    "GatherND": f"{AT} u = Unsqueeze(at, last) f = Reshape(x, flat) z = GatherND(f, u)",
}
MAY_BE_LONGER = {
    "Range from elsewhere": COUNTED.replace("(zero, s, one)", "(below, s, one)"),
    "Tile": "z = Tile(x, tall)",
    "unequal parts": "t = Tile(x, thrice) z, a = Split<axis=1, num_outputs=2>(t)",
}


def residual(body):
    return small_model(f"{SIZES} {body} p = MatMul(x, w) y = Add(p, z)", INPUTS, CONSTANTS)


@pytest.mark.parametrize("name", FITS)
def test_a_residual_that_fits_is_fused(name):
    model = residual(FITS[name])
    assert fused_nodes(model)[-1].op_type == "Gemm"
    assert_agrees(model, random_feed(INPUTS, {"n": 2, "s": 3}))


@pytest.mark.parametrize("name", MAY_BE_LONGER)
def test_a_residual_that_may_be_longer_is_not(name):
    model = residual(MAY_BE_LONGER[name])
    assert fused_nodes(model)[-1].op_type == "Add"
    assert_agrees(model, random_feed(INPUTS, {"n": 2, "s": 1}))


SQUEEZED_IF_ALONE = """
    shape = Shape(x) n = Gather(shape, zero) alone = Equal(n, one)
    z = If(alone) <then_branch = a () => (t) {t = Squeeze<axes=[0]>(x)},
                   else_branch = b () => (e) {e = Identity(x)}>
"""


@pytest.mark.parametrize("body", ["z = Squeeze(x)", SQUEEZED_IF_ALONE], ids=["Squeeze", "If"])
def test_a_rank_that_held_only_for_a_batch_of_one_is_not_believed(body, device):
    body = f"{body} r = Relu(z) y = Softmax<axis=0>(r)"
    model = onnx.load_from_string(small_model(body, {"x": ["n", 4]}, CONSTANTS, opset=11))
    del model.graph.value_info[:]
    model.graph.value_info.extend(onnx.helper.make_tensor_value_info(n, 1, [4]) for n in "zr")
    session = InferenceSession(model.SerializeToString(), device=device)
    (y,) = session.run(None, {"x": np.zeros((2, 4), np.float32)})
    assert y.tolist() == [[1 / 8] * 4] * 2


@pytest.mark.long
@pytest.mark.parametrize("dynamo", [True, False], ids=["dynamo", "torchscript"])
@pytest.mark.parametrize("family", ["bert", "gpt2", "llama"])
def test_attention_of_transformers_is_fused_under_its_mask(family, dynamo, tmp_path):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    sizes = {"hidden_size": 16, "num_attention_heads": 2, "num_hidden_layers": 1, "vocab_size": 9}
    config = transformers.AutoConfig.for_model(family, use_cache=False, **sizes)

    class Masked(torch.nn.ModuleList):
        def forward(self, ids, mask):
            return self[0](ids, attention_mask=mask)[0]

    feeds = [
        {"ids": np.int64([[1, 2, 3], [4, 5, 0]]), "mask": np.int64([[1, 1, 1], [1, 1, 0]])},
        {"ids": np.int64([[8, 7, 6, 5, 0]]), "mask": np.int64([[1, 1, 1, 1, 0]])},
    ]
    axes = {name: {0: "batch", 1: "length"} for name in feeds[0]}
    torch.onnx.export(
        Masked([transformers.AutoModel.from_config(config)]).eval(),
        tuple(map(torch.from_numpy, feeds[0].values())),
        path := tmp_path / "model.onnx",
        input_names=list(axes),
        dynamo=dynamo,
        **{"dynamic_shapes" if dynamo else "dynamic_axes": axes},
    )
    assert "Softmax" not in [node.op_type for node in fused_nodes(path)]
    assert_agrees(path, *feeds)
