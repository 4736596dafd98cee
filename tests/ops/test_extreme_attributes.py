"""Attributes at the edge of what is valid."""

import numpy as np
import pytest

from reference.hard_inputs import SMALL_TILES
from reference.problems import OP_IDS, Problem, layouts, noise, over_rows

TINY = float(np.finfo(np.float32).tiny)
WITH_EPSILON = [
    (op, layout)
    for op in OP_IDS
    for layout in layouts(op)
    if "epsilon" in {each.name for each in Problem(op, {}).definition.attributes}
]


@pytest.mark.thorough
@pytest.mark.hard_inputs
@pytest.mark.parametrize(("op", "layout"), WITH_EPSILON)
@pytest.mark.parametrize("epsilon", [0.0, TINY])
def test_an_epsilon_that_hides_nothing(op, layout, epsilon, device):
    scales = np.float32([1e-33, 1e-22, 1e-19, 1e-17, 1e-6, 1, 1e15, 1e37])[:, None]
    constants = np.float32([0, 1e-25, 2, 1234.567e6, 3e38])[:, None] if epsilon else scales[:0]
    for width in (2, 1500):
        rows = np.vstack([noise(8, width) * scales, np.tile(constants, width)])
        settings = {"attrs": {"epsilon": epsilon}, "tunables": SMALL_TILES}
        if width == 2:
            over_rows(op, rows, layout, outputs=(), **settings).check(device)
        else:
            over_rows(op, rows, layout, **settings).check_every_variant(device)


@pytest.mark.parametrize(("op", "layout"), WITH_EPSILON)
def test_constant_float16_rows_with_the_smallest_epsilon(op, layout, device):
    rows = np.float16([[0] * 3, [2] * 3, [6e-8] * 3, [1234] * 3])
    over_rows(op, rows, layout, attrs={"epsilon": TINY}).check(device)


def test_partial_moments_fit_workgroup_memory(minimal_device):
    settings = {"tunables": {"WORKGROUP_SIZE": 256}}
    problem = over_rows("MeanVarianceNormalization", noise(8, 100), "strided", **settings)
    problem.check_every_variant(minimal_device)


@pytest.mark.hard_inputs
@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("beta", [0.75, 1.0, 2.0, 0.0, -1.0])
def test_lrn_with_a_base_of_zero_or_less(dtype, beta, device):
    x = np.array([0, 0, 0, 1, 0, 0, -2, 3, 0.5, 0, 9, np.nan, 0, 0], dtype).reshape(1, -1, 1)
    for alpha, bias in [(3.0, 0.0), (3.0, -1.0), (-3.0, 4.0), (-3.0, -1.0), (0.0, 0.0)]:
        attrs = {"size": 3, "alpha": alpha, "beta": beta, "bias": bias}
        Problem("LRN", {"x": x}, attrs).check_every_variant(device)


@pytest.mark.parametrize("size", [1, 2, 7, 8, 9, 18, 31, 200])
def test_lrn_windows_of_every_size(size, device):
    x = noise(2, 43, 2)
    x[1, 20, 0], x[1, 3, 1] = np.nan, 1e25
    Problem("LRN", {"x": x}, {"size": size, "alpha": 2.0}).check_every_variant(device)
