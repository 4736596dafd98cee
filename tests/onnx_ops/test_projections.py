"""MatMulNBits, Linear and LinearNBits against ONNX Runtime, and on hard and wrong inputs."""

import dataclasses

import numpy as np
import pytest

import wgpu_ops as ops
from onnx_ops.requests.projections import clear_of_ties, quantized
from reference import oracles, projections
from reference.nodes import Node
from support.drawing import Draw

pytestmark = pytest.mark.hard_inputs

MAT_MUL, LINEAR = "com.microsoft.MatMulNBits", "wgpu.ops.LinearNBits"
PASSES = {"one_pass": {}, "tiles": {"FEW_ROWS": 0}}
in_either_way = pytest.mark.parametrize("tunables", PASSES.values(), ids=PASSES)


@pytest.mark.parametrize(
    ("bits", "block_size", "zeros", "level"),
    [
        (4, 32, None, 0),
        (4, 16, "floats", 0),
        (8, 64, "packed", 0),
        (2, 32, "packed", 0),
        (4, 32, "packed", 4),
    ],
)
def test_results_are_those_of_onnx_runtime(device, bits, block_size, zeros, level):
    draw, depth = Draw(MAT_MUL), 150
    layout = {"bits": bits, "block_size": block_size}
    weights = quantized(draw, 5, depth, "float32", **layout, zeros=zeros)
    a, bias = np.float32(clear_of_ties(draw, (2, 1, depth))), draw.data(5, "float32")
    attributes = layout | {"K": depth, "N": 5, "accuracy_level": level}
    node = Node(MAT_MUL, (a, *weights, None, bias), attributes)
    # Level 4 allows it to round activations, and does not make it.
    tolerance = 0.02 if level else 2e-5
    np.testing.assert_allclose(
        node.run(device)[0], oracles.by_onnx_runtime(node)[0], atol=tolerance
    )


@in_either_way
@pytest.mark.parametrize("level", [0, 4])
def test_each_row_is_normalized_whatever_its_size(device, tunables, level):
    draw = Draw(LINEAR)
    x = np.float32(clear_of_ties(draw, (3, 64)) * [[1e25], [1], [1e-25]])
    weight, scales, _ = quantized(draw, 4, 64, "float32", 4, 32, None)
    inputs = x, weight, scales, None, np.ones(64, "float32")
    attributes = {"epsilon": 0.0, "accuracy_level": level}
    draw.request(*inputs, **attributes, tunables=tunables, formula=projections.linear_n_bits).check(
        device
    )


@in_either_way
def test_rounding_keeps_zeros_and_passes_on_what_is_not_finite(device, tunables):
    x = np.zeros((3, 64), "float32")
    x[1:, 40] = np.nan, np.inf
    weights = quantized(Draw(LINEAR), 4, 64, "float32", 4, 32, None)[:2]
    inputs = x, *weights, None, np.ones(64, "float32")
    (y,) = Node(LINEAR, inputs, {"accuracy_level": 4}, tunables=tunables).run(device)
    assert y[0].tolist() == [0] * 4
    assert np.isnan(y[1:]).all()


def test_an_infinite_weight_reaches_only_its_own_output(device):
    weight = np.ones((3, 8), "float32")
    weight[1, 7] = np.inf
    (y,) = Node("wgpu.ops.Linear", (np.ones(8, "float32"), weight)).run(device)
    assert y.tolist() == [8, np.inf, 8]


@pytest.mark.parametrize(
    ("rows", "depth", "lines", "variant", "tunables"),
    [
        pytest.param(1, 2500, 2054, "one_pass", {"BUSY_WORKGROUPS": 80}, id="rounds"),
        pytest.param(3, 2500, 70, "one_pass", {"LOADS": 4}, id="spans"),
        pytest.param(3, 2500, 70, "byte_tiles", {}, id="small tiles"),
        pytest.param(70, 2500, 70, "byte_tiles", {}, id="tall tiles"),
        pytest.param(70, 200, 134, "byte_tiles", {"BUSY_WORKGROUPS": 1}, id="wide tiles"),
    ],
)
def test_rounds_of_lines_and_parts_of_the_depth_add_up(
    device, rows, depth, lines, variant, tunables, monkeypatch
):
    monkeypatch.setattr(device, "exact_after", 0)
    draw = Draw(LINEAR)
    weight, scales, _ = quantized(draw, lines, depth, "float32", 4, 32, None)
    x, norm_scale = np.float32(clear_of_ties(draw, (rows, depth))), np.full(depth, 2, "float32")
    bias, residual = draw.data(lines, "float32"), draw.data((rows, lines // 2), "float32")
    inputs = x, weight, scales, bias, norm_scale, residual
    request = draw.request(
        *inputs,
        gated=1,
        accuracy_level=4,
        tunables=tunables,
        formula=projections.linear_n_bits,
    )
    request.check(device, variant)


@pytest.mark.parametrize("level", [0, 4])
def test_a_token_takes_one_dispatch_at_default_limits(level):
    shapes = {"x": (1, 4096), "norm_scale": (4096,), "residual": (1, 14336), "scales": (28672, 128)}
    specs = {name: ops.TensorSpec(shape, "float32") for name, shape in shapes.items()}
    weight = ops.TensorSpec((28672, 128, 16), "uint8")
    info = dataclasses.replace(ops.DeviceInfo(), exact_sizes=True)
    plan = ops.LinearNBits(gated=1, accuracy_level=level).plan(weight=weight, **specs, device=info)
    assert len(plan.passes) == 1


@pytest.mark.parametrize(
    ("wrong", "named"),
    [
        ({"a": ((1, 65), "float32")}, "a's last axis has 65"),
        ({"b": ((3, 2, 8), "uint8")}, "b has shape [3, 2, 8]"),
        ({"b": ((0, 5, 16), "uint8")}, "b has shape [0, 5, 16]"),
        ({"scales": ((2, 3), "float32")}, "scales has shape [2, 3]"),
        ({"zero_points": ((3, 2), "uint8")}, "zero_points has shape [3, 2]"),
        ({"g_idx": ((64,), "int32")}, "expected no g_idx"),
        ({"bias": ((1,), "float32")}, "bias has shape [1]"),
    ],
)
def test_a_wrong_input_is_named(wrong, named):
    right = {"a": ((1, 64), "float32"), "b": ((3, 2, 16), "uint8"), "scales": ((3, 2), "float32")}
    specs = {name: ops.TensorSpec(*spec) for name, spec in (right | wrong).items()}
    with pytest.raises(ops.ArgumentError) as error:
        ops.MatMulNBits(k=64, n=3).plan(**specs, device=ops.DeviceInfo())
    assert named in str(error.value)
