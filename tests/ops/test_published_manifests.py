"""The three published manifests, unchanged, on our shaders."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from reference.hard_inputs import HARD_ROWS, WIDTH
from reference.problems import Problem, noise, over_rows, subsets

SKIP, LP, MVN = "SkipLayerNormalization", "LpNormalization", "MeanVarianceNormalization"


@pytest.fixture(scope="module", params=["subgroups", "no subgroups"])
def own_device(request, published_ops):
    without = ["subgroups"] if request.param == "no subgroups" else []
    return published_ops.Device.open(without=without, poison=True)


@pytest.fixture(scope="module")
def check(published_ops, own_device):
    """Checks a problem on the published op, and returns the variant that it selected."""

    def checked(problem):
        problem = replace(problem, package=published_ops)
        problem.check(own_device)
        return problem.plan(own_device).variant

    return checked


def skip_problems():
    for dtype, width, broadcast in itertools.product(("float32", "float16"), (1, 70, 72), (0, 1)):
        x = noise(2, 3, width, dtype=dtype)
        required = {"input": x, "skip": x[0, ::-1] if broadcast else x[::-1], "gamma": x[0, 0]}
        for given in subsets("beta", "bias"):
            inputs = required | dict(zip(given, x[1], strict=False))
            for outputs in subsets("mean", "inv_std_var", "input_skip_bias_sum"):
                yield Problem(SKIP, inputs, outputs=outputs)


@pytest.mark.thorough
def test_every_variant_of_skip_layer_normalization(published_ops, own_device, check):
    selecting = {}
    for problem in skip_problems():
        try:
            variant = replace(problem, package=published_ops).plan(own_device).variant
        except published_ops.NoVariantError:
            continue
        selecting[variant] = problem
    assert selecting.keys() == published_ops.SkipLayerNormalization.definition.variants.keys()
    assert len(selecting) == 46
    for problem in selecting.values():
        check(problem)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize(
    ("variant", "shape", "attrs"),
    [
        ("last_axis_row_vec4", (5, 72), {}),
        ("last_axis_row", (5, 71), {"p": 1}),
        ("axis", (3, 20, 5), {"axis": 1}),
        ("axis", (5000, 3), {"axis": 0, "p": 1}),
        ("axis_splitk", (2, 700, 20), {"axis": 1}),
        ("axis_splitk", (700, 33), {"axis": 0, "p": 1}),
    ],
)
def test_every_variant_of_lp_normalization(variant, shape, attrs, dtype, check):
    assert check(Problem(LP, {"input": noise(*shape, dtype=dtype)}, attrs)) == variant


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize(
    ("variant", "shape", "axes"),
    [
        ("empty_noop", (0, 3, 4), [0, 2]),
        ("all_axes_flat_split", (3, 151, 149), [0, 1, 2]),
        ("serial_rows", (20, 7, 15), [1]),
        ("cooperative_vec4", (3, 5, 6, 10), [0, 2, 3]),
        ("cooperative_scalar", (3, 4, 5, 2, 7), [0, 2, 3]),
    ],
)
def test_every_variant_of_mean_variance_normalization(variant, shape, axes, dtype, check):
    assert check(Problem(MVN, {"x": noise(*shape, dtype=dtype)}, {"axes": axes})) == variant


@pytest.mark.parametrize("row", HARD_ROWS, ids=lambda row: row.name)
def test_hard_rows(row, published_ops, check):
    def published(op, layout, width, **settings):
        return row.problem(op, layout, width, package=published_ops, **settings)

    flat = np.resize(row.rows()[1], (4, 4, WIDTH))
    problems = [
        published(SKIP, "contiguous", WIDTH, outputs=()),
        published(SKIP, "contiguous", WIDTH),
        published(LP, "contiguous", WIDTH),
        published(LP, "strided", WIDTH),
        published(LP, "strided", WIDTH, tunables={"SPLIT_MIN_ROWS": 1}),
        published(MVN, "strided", WIDTH),
        published(MVN, "strided", 12, tunables={"SERIAL_MIN_ROWS": 1}),
        Problem(MVN, {"x": flat}, {"axes": [0, 1, 2]}),
    ]
    for problem in problems:
        check(problem)


@pytest.mark.parametrize("op", [SKIP, LP, MVN])
def test_a_workgroup_size_that_is_no_power_of_two(op, check):
    tunables = {"WORKGROUP_SIZE": 192, "MAX_WORKGROUP_SIZE": 192}
    for layout in ["contiguous"] if op == SKIP else ["contiguous", "strided"]:
        check(over_rows(op, noise(300, 1000), layout, outputs=(), tunables=tunables))


@pytest.mark.parametrize(("shape", "axis"), [((1, 2**22), 1), ((10**6, 2), 0), ((65536, 4), 1)])
def test_shapes_that_get_few_or_many_workgroups(shape, axis, check):
    check(Problem(LP, {"input": noise(*shape)}, {"axis": axis}))
