"""Results that fit their dtype are right, even where a step on the way would not fit float32."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from reference.hard_inputs import SMALL_TILES
from reference.problems import OP_IDS, Problem, layouts, noise, over_rows

pytestmark = pytest.mark.hard_inputs

LARGEST = float(np.finfo(np.float32).max)


@pytest.mark.thorough
@pytest.mark.parametrize(("op", "layout"), [(op, each) for op in OP_IDS for each in layouts(op)])
def test_rows_of_every_magnitude(op, layout, device):
    magnitudes = np.float32(2.0 ** np.arange(-120, 124, 4))[:, None]
    rows = (3 + abs(noise(len(magnitudes), 600))) / 2 * magnitudes
    over_rows(op, rows, layout, tunables=SMALL_TILES).check_every_variant(device)


@pytest.mark.parametrize("layout", layouts("MeanVarianceNormalization"))
def test_parts_of_a_row_that_lie_on_both_sides_of_a_unit(layout, any_device):
    rows = np.float32(2.0 ** np.arange(-95, 127, 16))[:, None] * np.linspace(
        0.5, 2, 4096, dtype="f4"
    )
    settings = {"attrs": {"epsilon": 0.0}, "tunables": SMALL_TILES}
    problem = over_rows("MeanVarianceNormalization", rows, layout, **settings)
    problem.check_every_variant(any_device)


@pytest.mark.parametrize("op", ["LayerNormalization", "MeanVarianceNormalization"])
def test_the_largest_epsilon(op, device):
    rows = noise(3, 8) * np.float32([[1], [1e19], [1e37]])
    over_rows(op, rows, attrs={"epsilon": LARGEST}).check_every_variant(device)


@pytest.mark.parametrize(
    ("op", "scale", "shift"),
    [
        ("LayerNormalization", "scale", "b"),
        ("SkipLayerNormalization", "gamma", "beta"),
        ("EmbedLayerNormalization", "gamma", "beta"),
        ("InstanceNormalization", "scale", "b"),
        ("GroupNormalization", "scale", "bias"),
        ("BatchNormalization", "scale", "b"),
    ],
)
def test_a_bias_that_brings_a_product_back_into_range(op, scale, shift, device):
    problem = over_rows(op, np.float32([[3, 0, 0, 0]]))
    huge = np.full_like(problem.inputs[scale], 3e38)
    problem = replace(problem, inputs=problem.inputs | {scale: huge, shift: -huge})
    assert np.isfinite(next(iter(problem.run(device).values())).flat[0])
    problem.check(device)


@pytest.mark.thorough
@pytest.mark.parametrize("epsilon", [1e-30, 1e-12, 3e38])
@pytest.mark.parametrize(
    ("op", "addends"),
    [
        ("SkipLayerNormalization", ("input", "skip", "bias")),
        ("SkipSimplifiedLayerNormalization", ("input", "skip", "bias")),
        ("EmbedLayerNormalization", ("word_embedding", "position_embedding")),
    ],
)
def test_addends_whose_sum_overflows(op, addends, epsilon, device):
    rows = np.float32(LARGEST * np.cos(np.arange(600) / 3))[None]
    problem = over_rows(op, rows, attrs={"epsilon": epsilon}, tunables=SMALL_TILES)
    inputs = {name: abs(rows[0]) if name == "bias" else rows for name in addends}
    problem = replace(problem, inputs=problem.inputs | inputs)
    assert np.isfinite(problem.expected()["output"]).all()
    problem.check_every_variant(device)


@pytest.mark.parametrize("layout", ["batch", "batch and spatial"])
@pytest.mark.parametrize(("momentum", "deviation"), [(0.9, 7e19), (1.0, 3e38)])
def test_a_running_variance_whose_new_part_overflows(layout, momentum, deviation, device):
    rows = np.float32([[deviation, -deviation / 2] * 300] * 2)
    settings = {"attrs": {"momentum": momentum}, "tunables": SMALL_TILES}
    problem = over_rows("BatchNormalization", rows, layout, **settings)
    assert (problem.expected()["running_var"] < LARGEST).all()
    problem.check_every_variant(device)


@pytest.mark.parametrize("epsilon", [0.0, 1e-5, 3e38])
def test_batch_inference_with_operands_of_every_magnitude(epsilon, device):
    values = [-3e38, -1e20, 0, 1e-30, 1, 2.9e38]
    operands = product(values, values, [1e-30, 1, 3e38], [0, -1e-30, 0.7, 1e20, 2e38], [0, -3.2e38])
    x, mean, variance, scale, bias = np.float32(list(operands)).T.copy()
    inputs = {"x": x[None], "scale": scale, "b": bias, "input_mean": mean, "input_var": variance}
    Problem("BatchNormalization", inputs, {"epsilon": epsilon}).check(device)


@pytest.mark.parametrize(
    ("dtype", "values"),
    [("float32", [0, 2e-38, -1e-30, 1, -1e20, 3e38]), ("float16", [0, 1e-4, -1, 65504])],
)
@pytest.mark.parametrize("beta", [-1.0, 0.01, 0.5, 2.0])
def test_lrn_with_a_base_or_a_power_out_of_range(dtype, values, beta, device):
    x = np.array(list(product(values, repeat=2)), dtype)[..., None]
    for alpha, bias in product([1e-36, 1.0, 3e38], [0.0, 1e-30, 1.0, 3e38]):
        Problem("LRN", {"x": x}, {"size": 3, "alpha": alpha, "beta": beta, "bias": bias}).check(
            device
        )
