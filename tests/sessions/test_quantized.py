"""The com.microsoft ops of ONNX Runtime's quantizer, against its CPU provider."""

import numpy as np
import pytest

from reference.onnx_graphs import model, node
from support.one_node import floats, reference_session
from wgpu_models import InferenceSession, ModelError

SCALE, OTHER_SCALE, ZERO = np.float32(0.0213), np.float32(0.0371), np.uint8(120)
RESULT = np.float32(0.0437), np.uint8(101)
PROBABILITY = np.float32(1 / 256), np.uint8(0)


def integers(*shape, dtype=np.uint8, seed=0):
    """Of 7 bits, since ONNX Runtime's sums of larger products saturate on some processors."""
    return (np.random.default_rng([seed, *shape]).integers(0, 128, shape)).astype(dtype)


def scales(*shape):
    return np.abs(floats(*shape)) / 100


def one_node(op_type, x, *constants, outputs=1, file_opset=17, **attributes):
    weights = {f"w{at}": np.asarray(c) for at, c in enumerate(constants) if c is not None}
    inputs = ["" if c is None else f"w{at}" for at, c in enumerate(constants)]
    names = [f"y{at}" for at in range(outputs)]
    only = node(f"com.microsoft.{op_type}", ["x", *inputs], names, **attributes)
    whole = model([only], {"x": x}, dict.fromkeys(names), weights, file_opset)
    return whole.SerializeToString(), x


X = integers(2, 3, 4, 4), SCALE, ZERO
ROW = integers(4), OTHER_SCALE, np.uint8(7)
SIGNED = integers(2, 4, dtype=np.int8) - 64
WEIGHT = integers(4, 6, dtype=np.int8) - 64
COLUMNS = scales(6), integers(6, dtype=np.int8) // 16
TABLES = integers(9, 4), integers(5, 4), integers(2, 4), integers(4), integers(4, seed=1)
CASES = {
    "add": one_node("QLinearAdd", *X, *ROW, *RESULT),
    "add with no zero point for its result": one_node(
        "QLinearAdd", SIGNED, SCALE, np.int8(3), SIGNED[0], OTHER_SCALE, np.int8(0), RESULT[0]
    ),
    "mul": one_node("QLinearMul", *X, *ROW, *RESULT),
    "sigmoid": one_node("QLinearSigmoid", *X, *PROBABILITY),
    "leaky relu": one_node("QLinearLeakyRelu", *X, *RESULT, alpha=0.3),
    "softmax of one axis": one_node(
        "QLinearSoftmax", *X, *PROBABILITY, axis=2, opset=13, file_opset=12
    ),
    "softmax of trailing axes": one_node("QLinearSoftmax", *X, *PROBABILITY, axis=2, opset=12),
    "pool": one_node("QLinearAveragePool", *X, *RESULT, kernel_shape=[3, 2], pads=[1, 0, 1, 0]),
    "global pool": one_node("QLinearGlobalAveragePool", *X, *RESULT, channels_last=0),
    "concat": one_node(
        "QLinearConcat", np.array(RESULT[0]), RESULT[1], *ROW, ROW[0], *X[1:], axis=0
    ),
    "where": one_node("QLinearWhere", X[0] > 60, *X, *ROW, *RESULT),
    "gemm": one_node(
        "QGemm",
        *(
            integers(3, 4),
            SCALE,
            ZERO,
            WEIGHT.T,
            *COLUMNS,
            integers(6, dtype=np.int32) * 9,
            *RESULT,
        ),
        transB=1,
    ),
    "gemm to floats": one_node(
        "QGemm", integers(4, 3), SCALE, ZERO, WEIGHT, SCALE, np.int8(0), transA=1, alpha=0.5
    ),
    "product": one_node(
        "MatMulIntegerToFloat", X[0], WEIGHT, SCALE, COLUMNS[0], ZERO, COLUMNS[1], floats(6)
    ),
    "dynamic product": one_node("DynamicQuantizeMatMul", floats(2, 3, 4), WEIGHT, *COLUMNS),
    "attention": one_node(
        "QAttention",
        *(integers(2, 3, 4), integers(4, 12), floats(12), SCALE, scales(12), np.int32([3, 2])),
        *(ZERO, integers(12)),
        num_heads=2,
    ),
    "embedding": one_node(
        "QEmbedLayerNormalization",
        *(np.int32([[8, 0, 3]]), np.int32([[0, 1, 1]]), *TABLES, np.int32([[1, 1, 0]])),
        *(*scales(5), *integers(5)),
        outputs=2,
        epsilon=1e-5,
    ),
    "quantize": one_node("QuantizeLinear", floats(2, 3), SCALE, np.int16(5)),
    "dequantize": one_node("DequantizeLinear", WEIGHT, *COLUMNS, axis=1),
}


def both(source, x, device):
    ours = InferenceSession(source, device=device).run(None, {"x": x})
    return zip(ours, reference_session(source, optimized=False).run(None, {"x": x}), strict=True)


@pytest.mark.parametrize("name", CASES)
def test_an_op_means_what_it_does_in_onnxruntime(name, device):
    for found, right in both(*CASES[name], device):
        assert len(np.unique(right)) > min(2, right.size - 1)
        np.testing.assert_allclose(found, right, 1e-5, 1e-5, strict=True)


@pytest.mark.parametrize("shape", [(2,), (2, 12)], ids=["by direction", "by column"])
def test_an_lstm_is_within_the_rounding_of_its_input_and_state(shape, device):
    zeros = np.full(shape, 64, np.uint8)
    source, x = one_node(
        "DynamicQuantizeLSTM",
        *(floats(3, 2, 4), integers(2, 4, 12), integers(2, 3, 12), floats(2, 24), *[None] * 4),
        *(scales(*shape), zeros, scales(*shape)[::-1], zeros),
        outputs=3,
        hidden_size=3,
        direction="bidirectional",
    )
    for found, right in both(source, x, device):
        np.testing.assert_allclose(found, right, atol=0.02, strict=True)


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (one_node("QLinearAdd", *X, *ROW), "lacks its input at position 6"),
        (one_node("QLinearSigmoid", *X, *X), "has 6 inputs, and takes at most 5"),
        (one_node("QLinearConcat", np.array(SCALE), ZERO, *ROW, ROW[0], axis=0), "position 6"),
        (one_node("QLinearGlobalAveragePool", *X, *RESULT, channels_last=1), "channels_last"),
    ],
)
def test_a_wrong_node_is_refused(case, message):
    with pytest.raises(ModelError, match=message):
        InferenceSession(case[0])
