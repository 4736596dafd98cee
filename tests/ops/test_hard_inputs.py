"""Every kind of hard input, on every op, in every layout and variant."""

import numpy as np
import pytest

from reference.hard_inputs import HARD_ROWS, SMALL_TILES, WIDTH, hard_rows
from reference.problems import OP_IDS, Problem, layouts, noise, over_rows

every_layout = pytest.mark.parametrize(
    ("op", "layout"), [(op, layout) for op in OP_IDS for layout in layouts(op)]
)


@pytest.mark.hard_inputs
@every_layout
def test_hard_rows_as_they_are(op, layout, device):
    for row in hard_rows(device):
        row.problem(op, layout).check(device)


@pytest.mark.thorough
@pytest.mark.hard_inputs
@every_layout
def test_hard_rows_in_every_variant(op, layout, any_device):
    for row in hard_rows(any_device):
        problem = row.problem(op, layout, WIDTH, tunables=SMALL_TILES)
        problem.check_every_variant(any_device)


@pytest.mark.hard_inputs
@every_layout
def test_hard_rows_of_odd_width(op, layout, minimal_device):
    for row in HARD_ROWS:
        if row.dtype == "float32":
            row.problem(op, layout, 1021).check(minimal_device)


@pytest.mark.thorough
@pytest.mark.hard_inputs
def test_hard_rows_in_the_l1_norm(any_device):
    for layout in layouts("LpNormalization"):
        for row in hard_rows(any_device):
            settings = {"attrs": {"p": 1}, "tunables": SMALL_TILES}
            over_rows("LpNormalization", row.rows(), layout, **settings).check(any_device)
            wide = over_rows("LpNormalization", row.rows(WIDTH), layout, **settings)
            wide.check_every_variant(any_device)


@pytest.mark.hard_inputs
@every_layout
@pytest.mark.parametrize("shape", [(4, 0), (0, 4)])
def test_empty_tensors(op, layout, shape, device):
    over_rows(op, noise(*shape), layout).check_every_variant(device)


@every_layout
def test_three_float16_values(op, layout, device):
    over_rows(op, noise(1, 3, dtype="float16"), layout).check(device)


@every_layout
def test_more_workgroups_than_one_dimension_holds(op, layout, device):
    tunables = {"WORKGROUP_SIZE": 1, "MIN_LANE_LOADS": 1, "INFERENCE_LOADS": 1, "STRIDED_BYTES": 4}
    problem = over_rows(op, noise(65537, 3), layout, tunables=tunables | {"MAX_LANES": 1})
    assert max(step.dispatch[1] for step in problem.plan(device).passes) > 1
    problem.check(device)


@pytest.mark.thorough
@every_layout
def test_a_workgroup_size_that_is_no_power_of_two(op, layout, device):
    tunables = SMALL_TILES | {"WORKGROUP_SIZE": 192, "MAX_LANES": 192}
    over_rows(op, noise(4, WIDTH), layout, tunables=tunables).check_every_variant(device)


@pytest.mark.thorough
@pytest.mark.parametrize("op", sorted(OP_IDS.keys() - {"LRN"}))
def test_a_row_of_16_million_elements(op, minimal_device):
    over_rows(op, noise(1, 2**24) + 1000, outputs=()).check(minimal_device)


def test_16_million_channels_of_lrn(minimal_device):
    problem = over_rows("LRN", noise(1, 2**24) * 100)
    problem.check(minimal_device)


def test_a_constant_row_too_long_to_count_in_float32(device):
    rows = np.full((1, 2**24 + 3), 1234.567, np.float32)
    assert not over_rows("MeanVarianceNormalization", rows).run(device)["y"].any()


@pytest.mark.hard_inputs
@pytest.mark.parametrize("layout", layouts("LogSoftmax"))
def test_log_softmax_keeps_the_smallest_log_probabilities(layout, any_device):
    rows = np.full((4, WIDTH), -30, np.float32)
    rows[range(4), [0, 700, 2000, 4095]] = 0
    problem = over_rows("LogSoftmax", rows, layout, tunables=SMALL_TILES)
    for variant in problem.eligible(any_device):
        largest = problem.run(any_device, variant)["output"].max()
        assert largest == pytest.approx(-(WIDTH - 1) * np.exp(-30), rel=1e-4, abs=0)


@pytest.mark.parametrize(
    ("shape", "axes"),
    [
        ((2, 8200, 3), [1]),
        ((3, 5, 8, 3), [0, 1, 2]),
        ((2, 70, 5, 2), [1, 3]),
        ((9, 4, 7, 7), [0, 2, 3]),
    ],
)
def test_rows_that_are_walked_as_siblings(shape, axes, any_device):
    problem = Problem("MeanVarianceNormalization", {"x": noise(*shape) + 1e4}, {"axes": axes})
    assert problem.check_every_variant(any_device) in (["strided_split"], ["batch_split"])


@pytest.mark.parametrize("training_mode", [0, 1])
@pytest.mark.parametrize("shape", [(129, 2, 3), (5, 8, 7, 7)])
def test_batch_normalization_of_small_images(shape, training_mode, device):
    operands = dict.fromkeys(("scale", "b", "input_mean", "input_var"), abs(noise(shape[1])))
    inputs = {"x": noise(*shape), **operands}
    Problem("BatchNormalization", inputs, {"training_mode": training_mode}).check(device)


@pytest.mark.parametrize(
    ("shape", "scale", "bias"),
    [
        ((2, 3, 5, 8), (2, 1, 5, 8), (3, 1, 1)),
        (
            (2, 3, 1, 2, 1, 1, 2, 1, 3, 4),
            (2, 1, 1, 2, 1, 1, 1, 1, 3, 1),
            (3, 1, 1, 1, 1, 2, 1, 1, 4),
        ),
    ],
)
def test_operands_that_differ_from_row_to_row(shape, scale, bias, device):
    inputs = {"x": noise(*shape), "scale": noise(*scale), "b": noise(*bias)}
    Problem("LayerNormalization", inputs).check_every_variant(device)


@pytest.mark.parametrize("op", OP_IDS)
def test_float16_rows_that_are_taken_several_at_once(op, any_device):
    over_rows(op, noise(37, 49, dtype="float16")).check(any_device)
