import numpy as np
import pytest

import wgpu_ops as ops
from support.model_checks import DTYPES, assert_close, check, normal, onnxruntime_result, shaders

BIAS_GELU = "com.microsoft.BiasGelu"


@pytest.mark.parametrize("variant", ops.BiasGelu.definition.variants)
@pytest.mark.parametrize("dtype", DTYPES)
def test_random_requests(any_device, variant, dtype):
    rng = np.random.default_rng([*f"{variant} {dtype}".encode()])
    for rank in range(1, 5):
        width = rng.integers(5, 300) * (4 if variant == "vec4" else 1)
        a = normal(rng, (*rng.integers(1, 9, rank - 1), width), dtype, 3)
        inputs = {"a": a, "b": normal(rng, width, dtype)}
        tunables = {"WORKGROUP_SIZE": int(rng.choice([64, 192, 256]))}
        check(BIAS_GELU, any_device, inputs, variant=variant, tunables=tunables)


@pytest.mark.parametrize("rows", [1, 2, 3, 4])
def test_every_length_of_a_float16_tail(device, rows):
    rng = np.random.default_rng(rows)
    check(
        BIAS_GELU, device, {"a": normal(rng, (rows, 5), "float16"), "b": normal(rng, 5, "float16")}
    )


@pytest.mark.hard_inputs
@pytest.mark.parametrize("width", [1, 4])
def test_the_whole_range(device, width):
    extremes = [1e-30, -1e-30, 1e20, -1e20, 3e38, -3e38, np.inf, -np.inf, np.nan, -np.nan, 0, -0.0]
    a = np.float32([*np.linspace(-25, 25, 100_000), *extremes]).reshape(-1, width)
    check(BIAS_GELU, device, {"a": a, "b": np.zeros(width, "float32")})


def test_a_float16_sum_past_its_range(device):
    result, _ = check(BIAS_GELU, device, {"a": np.float16([-6e4]), "b": np.float16([-6e4])})
    assert result.tolist() == [0]


@pytest.mark.hard_inputs
@pytest.mark.parametrize("variant", ops.BiasGelu.definition.variants)
def test_a_float32_sum_past_its_range(device, variant):
    width = 8 if variant == "vec4" else 7
    a = np.float32([[-3e38] * width, [3e38] * width, [-1e38] * width])
    result, _ = check(BIAS_GELU, device, {"a": a, "b": a[0]}, variant=variant)
    assert not result.any()


@pytest.mark.parametrize("shape", [(4, 0), (0, 4), (0, 5), (3,)])
def test_empty_and_tiny_float16(device, shape):
    check(BIAS_GELU, device, {"a": np.ones(shape, "float16"), "b": np.ones(shape[-1], "float16")})


def test_more_workgroups_than_one_grid_axis_holds(device):
    rng = np.random.default_rng(0)
    inputs = {"a": normal(rng, (360_000, 3)), "b": normal(rng, 3)}
    _, plan = check(BIAS_GELU, device, inputs, tunables={"WORKGROUP_SIZE": 1})
    assert plan.passes[0].dispatch == (45000, 3, 1)


@pytest.mark.parametrize("bias_shape", [(3,), (1, 4), ()])
def test_a_wrong_bias_is_refused_by_name(bias_shape):
    with pytest.raises(ops.Error, match=r"\bb\b"):
        shaders(ops.BiasGelu(), ((2, 4), "float32"), (bias_shape, "float32"))


def test_rows_are_not_shader_text():
    few, many = (shaders(ops.BiasGelu(), ((n, 8), "float32"), ((8,), "float32")) for n in (2, 9999))
    assert few == many


def test_agrees_with_onnxruntime(device):
    rng = np.random.default_rng(0)
    inputs = {"a": normal(rng, (2, 9, 64), scale=3), "b": normal(rng, 64)}
    assert_close(check(BIAS_GELU, device, inputs)[0], onnxruntime_result(BIAS_GELU, inputs))
