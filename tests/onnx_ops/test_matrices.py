"""Det, and GroupedMatMul."""

import numpy as np
import pytest

import wgpu_ops as ops
from onnx_ops.requests.matrices import selected_products
from reference.nodes import Node

pytestmark = pytest.mark.hard_inputs
SIDES = pytest.mark.parametrize("side", [3, 32, 41])


def det(device, x):
    return Node("ai.onnx.Det", [np.float32(x)]).run(device)[0]


@SIDES
def test_a_permutation_has_its_sign(any_device, side):
    rng = np.random.default_rng(side)
    x = np.array([rng.permutation(np.eye(side)) for _ in range(12)])
    np.testing.assert_array_equal(det(any_device, x), np.linalg.det(x))


@SIDES
def test_singular_matrices_give_zero_and_nan_stays_in_its_own(device, side):
    x = np.random.default_rng(0).standard_normal((4, side, side))
    x[0, -1], x[1, :, 0], x[2], x[3, -1, -1] = x[0, 0], 0, 0, np.nan
    np.testing.assert_array_equal(det(device, x), [0, 0, 0, np.nan])


@pytest.mark.parametrize("half", [2, 20])
def test_pivots_multiply_without_leaving_the_range(device, half):
    sizes = np.repeat([2.0**100, 2.0**-100], half)
    assert det(device, [np.diag(sizes), np.diag(sizes[::-1])]).tolist() == [1, 1]


@pytest.mark.parametrize("counts", [[33, 33, 1, 1], [0, 0, 0, 90], [513, 1, 65, 0]])
def test_groups_of_unequal_sizes(any_device, counts):
    rng = np.random.default_rng(0)
    indices = rng.permutation(np.repeat(range(4), counts))[:, None]
    rows, weights = (np.float32(rng.integers(-9, 9, s)) for s in [(len(indices), 12), (4, 12, 20)])
    (y,) = Node("ai.onnx.GroupedMatMul", [rows, weights, indices]).run(any_device)
    np.testing.assert_array_equal(y, selected_products(rows, weights, indices))


@pytest.mark.parametrize("rows", [1, 50])
@pytest.mark.parametrize("bad", [-1, 2])
def test_an_index_that_is_no_group_is_named(device, rows, bad):
    inputs = np.ones((rows, 4), "float32"), np.ones((2, 4, 4), "float32"), np.full((rows, 1), bad)
    with pytest.raises(ops.ArgumentError, match=f"group_indices holds {bad}"):
        Node("ai.onnx.GroupedMatMul", inputs).run(device)
