"""Weights that are larger than one binding, on a device whose bindings hold 16 KB."""

import numpy as np
import pytest

import wgpu_ops as ops
from reference.onnx_graphs import model, node
from support.one_node import floats, one_node, reference_session
from wgpu_models import InferenceSession, explain
from wgpu_models.sessions.nodes import memory_of
from wgpu_models.sessions.preparing.loading import load
from wgpu_models.sessions.preparing.pipeline import prepare

LIMITS = ops.Limits(max_storage_buffer_binding_size=2**14)
TABLE = floats(601, 16)
"""Three pieces, of 201, 201 and 199 rows."""
IDS = np.array([[0, 200, 201, 401], [402, 600, -1, -601]])


@pytest.fixture(scope="module")
def small_device():
    return ops.Device.open(limits=LIMITS, poison=True)


def check(source, device, x):
    (expected,) = reference_session(source, optimized=False).run(None, {"x": x})
    for fused in (True, False):
        (actual,) = InferenceSession(source, device=device, fused=fused).run(None, {"x": x})
        np.testing.assert_allclose(actual, expected, 1e-4, 2e-5, strict=True)


def gather(table, ids, axis=0):
    only = node("ai.onnx.Gather", ["table", "x"], ["y"], axis=axis)
    return model([only], {"x": ids}, {"y": None}, {"table": table}).SerializeToString()


@pytest.mark.parametrize(
    ("table", "ids", "axis"),
    [
        (TABLE, IDS, 0),
        (TABLE, np.array(-200, np.int32), 0),
        (TABLE.T, IDS, -1),
        (floats(2, 601, 8), IDS, 1),
        ((floats(601, 63) * 30).astype(np.int8), IDS, 0),
    ],
    ids=["rows", "one row", "columns", "middle", "int8"],
)
def test_a_table(table, ids, axis, small_device):
    check(gather(table, ids, axis), small_device, ids)


@pytest.mark.parametrize("index", [601, -602, 2**32])
def test_a_bad_index_is_still_an_error(index, small_device):
    ids = np.array([3, index])
    session = InferenceSession(gather(TABLE, ids), device=small_device)
    with pytest.raises(ops.Error, match=r"indices holds .* from -601 to 600"):
        session.run(None, {"x": ids})


@pytest.mark.parametrize(
    ("x", "b"),
    [(floats(2, 2, 16), TABLE.T), (floats(16), TABLE.T), (floats(2, 8), floats(2, 8, 601))],
)
def test_matmul(x, b, small_device):
    check(one_node("MatMul", 13, x, b), small_device, x)


@pytest.mark.parametrize(
    ("transposed", "c"), [(0, []), (1, [floats(601)]), (0, [floats(3, 1)]), (1, [floats(3, 601)])]
)
def test_gemm(transposed, c, small_device):
    x, b = floats(16, 3), TABLE if transposed else TABLE.T
    source = one_node("Gemm", 13, x, b, *c, transA=1, transB=transposed, alpha=0.5, beta=2.0)
    check(source, small_device, x)


@pytest.mark.parametrize(
    ("op_type", "weight", "attributes"),
    [
        ("MatMul", "turned", {}),
        ("MatMul", "copy", {}),
        ("Gemm", "copy", {}),
        ("Gemm", "table", {"transB": 1}),
    ],
)
def test_tied_weights_are_kept_once(op_type, weight, attributes, small_device):
    nodes = [
        node("ai.onnx.Gather", ["table", "x"], ["rows"]),
        node("ai.onnx.Transpose", ["table"], ["turned"]),
        node(f"ai.onnx.{op_type}", ["rows", weight], ["y"], **attributes),
    ]
    weights = {"table": TABLE, "copy": TABLE.T}
    source = model(nodes, {"x": IDS[1]}, {"y": None}, weights).SerializeToString()
    check(source, small_device, IDS[1])
    kept = [
        value.const_value for value in prepare(load(source), limits=LIMITS).initializers.values()
    ]
    assert sum(data.size for data in kept if len(data.shape) == 2) == TABLE.size


@pytest.mark.parametrize("spelling", ["table", "turned"])
def test_tied_weights_that_fit_a_binding_are_on_the_gpu_once(spelling):
    """The file holds either form, and a Transpose gives the other."""
    other = "turned" if spelling == "table" else "table"
    nodes = [
        node("ai.onnx.Transpose", [spelling], [other]),
        node("ai.onnx.Gather", ["table", "x"], ["rows"]),
        node("ai.onnx.MatMul", ["rows", "turned"], ["y"]),
    ]
    weights = {spelling: TABLE if spelling == "table" else TABLE.T}
    source = model(nodes, {"x": IDS[1]}, {"y": None}, weights).SerializeToString()
    check(source, ops.default_device(), IDS[1])
    assert f"bytes: {TABLE.nbytes:,} weights" in str(explain(source))


def integers(*shape, dtype=np.uint8):
    return np.random.default_rng(shape).integers(0, 128, shape).astype(dtype)


@pytest.mark.parametrize(
    "zero_points", [[], [np.uint8(3), np.uint8(9)], [np.uint8(3), integers(601)]]
)
def test_matmul_integer(zero_points, small_device):
    x = integers(2, 40)
    check(one_node("MatMulInteger", 13, x, integers(40, 601), *zero_points), small_device, x)


@pytest.mark.parametrize("reader", ["Gather", "MatMul"])
@pytest.mark.parametrize(
    ("scales", "attributes"),
    [
        ((), {}),
        ((70,), {"axis": 0}),
        ((90,), {"axis": -1}),
        ((5, 90), {"axis": 0, "block_size": 16}),
        ((70, 6), {"block_size": 16}),
    ],
)
def test_a_weight_that_is_too_large_once_dequantized(reader, scales, attributes, small_device):
    x = np.array([0, 34, 35, 47, 48, -1]) if reader == "Gather" else floats(2, 70) / 100
    nodes = [
        node("ai.onnx.DequantizeLinear", ["codes", "scales", "zeros"], ["w"], **attributes),
        node(f"ai.onnx.{reader}", ["w", "x"] if reader == "Gather" else ["x", "w"], ["y"]),
    ]
    weights = {"codes": integers(70, 90), "scales": floats(*scales), "zeros": integers(*scales)}
    weights = {name: np.asarray(data) for name, data in weights.items()}
    source = model(nodes, {"x": x}, {"y": None}, weights, 21).SerializeToString()
    check(source, small_device, x)


@pytest.mark.parametrize("flat", [True, False], ids=["flat", "by row"])
def test_a_quantized_table_that_is_tied_to_its_product(flat, small_device):
    options = {"bits": 4, "block_size": 32}
    shape = (-1,) if flat else (601, -1)
    weights = {"codes": integers(601, 2, 16), "scales": floats(601, 2) / 20, "bias": floats(601)}
    weights |= {"zeros": integers(601, 1), "rows": np.array([601, 32]), "shape": np.array(shape)}
    nodes = [
        node("ai.onnx.Reshape", ["codes", "rows"], ["table"]),
        node("ai.onnx.Reshape", ["scales", "shape"], ["s"]),
        node("ai.onnx.Reshape", ["zeros", "shape"], ["z"]),
        node(
            "com.microsoft.GatherBlockQuantized",
            ["table", "x", "scales", "zeros"],
            ["e"],
            **options,
        ),
        node(
            "com.microsoft.MatMulNBits",
            ["e", "codes", "s", "z", "", "bias"],
            ["y"],
            K=64,
            N=601,
            **options,
        ),
    ]
    ids = np.array([[0, 300, 301, -1]])
    source = model(nodes, {"x": ids}, {"y": None}, weights).SerializeToString()
    check(source, small_device, ids)
    kept = (
        v.const_value.numpy() for v in prepare(load(source), limits=LIMITS).initializers.values()
    )
    pieces = {memory_of(data): data.size for data in kept if data.dtype == np.uint8}
    assert sum(pieces.values()) == weights["codes"].size + weights["zeros"].size
