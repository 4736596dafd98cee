"""Inputs that break reductions, scans and sorts elsewhere."""

import numpy as np
import pytest

import wgpu_ops as ops
from onnx_ops.requests.ordering import distinct, first_k, greedy
from reference.nodes import Node
from support.drawing import Draw

NAN, INF = np.nan, np.inf
INT64_MAX = 2**63 - 1


def run(op, device, x, dtype, *others):
    return np.asarray(op(ops.tensor(np.array(x, dtype), dtype, device=device), *others))


@pytest.mark.parametrize(
    ("name", "rows", "expected"),
    [
        ("Max", [[NAN, NAN, NAN, 42], [-INF] * 4, [1, 2, -NAN, INF]], [NAN, -INF, NAN]),
        ("Min", [[1, NAN, -INF, 0], [INF] * 4], [NAN, INF]),
        ("Sum", [[1e8, 1, -1e8, 1], [INF, 1, 1, 1], [INF, -INF, 0, 0]], [2, INF, NAN]),
        ("Mean", [[3e38] * 4, [1e8, 1, -1e8, 1], [-INF, 0, 0, 0]], [3e38, 0.5, -INF]),
        (
            "L2",
            [[3e30, 4e30, 0, 0], [3e-30, 4e-30, 0, 0], [0] * 4, [INF, 1, 1, 1], [NAN, 0, 0, 0]],
            [5e30, 5e-30, 0, INF, NAN],
        ),
        ("LogSum", [[0] * 4, [-1, 0, 0, 0], [INF, 0, 0, 0]], [-INF, NAN, INF]),
        (
            "LogSumExp",
            [[1e3] * 4, [-INF] * 4, [INF, INF, 0, -INF], [0, NAN, 0, 0], [-1e4, -INF, -INF, -INF]],
            [1e3 + np.log(4), -INF, INF, NAN, -1e4],
        ),
        (
            "Prod",
            [[1e30, 1e30, 1e-30, -1e-30], [1e30, 1e30, 0, 1], [1e30] * 4, [INF, 0, 1, 1]],
            [-1, 0, INF, NAN],
        ),
    ],
)
def test_extreme_floats(device, name, rows, expected):
    found = run(getattr(ops, f"Reduce{name}")(keepdims=0), device, rows, "float32", [1])
    np.testing.assert_allclose(found, expected, rtol=1e-5)


def test_a_p_norm_keeps_its_range(device):
    x = [[[3e37, 3e37], [1e-30, 1e-30], [0, 0], [INF, INF], [1, NAN]]]
    found = run(ops.GlobalLpPool(p=5), device, x, "float32").ravel()
    np.testing.assert_allclose(found, np.array(x)[0, :, 1] * 2**0.2, rtol=1e-5)


@pytest.mark.parametrize(
    ("name", "dtype", "expected"),
    [
        ("Max", "float32", -INF),
        ("Min", "int64", INT64_MAX),
        ("Max", "int8", -128),
        ("Min", "bool", True),
        ("Prod", "float32", 1),
        ("Mean", "float32", NAN),
        ("Mean", "int32", 0),
        ("LogSumExp", "float16", -INF),
    ],
)
def test_a_reduction_of_nothing(device, name, dtype, expected):
    found = run(getattr(ops, f"Reduce{name}")(), device, np.zeros((4, 0)), dtype, [1])
    np.testing.assert_array_equal(found, np.full((4, 1), expected))


def test_with_no_axes_each_element_is_still_squared(device):
    assert run(ops.ReduceSumSquare(noop_with_empty_axes=1), device, [2, -3], "int32").tolist() == [
        4,
        9,
    ]


@pytest.mark.parametrize(
    ("name", "rows", "expected"),
    [
        (
            "Mean",
            [[INT64_MAX, INT64_MAX - 2], [-7, 0], [-(2**63)] * 2],
            [INT64_MAX - 1, -3, -(2**63)],
        ),
        ("L2", [[3, 4], [3 << 58, -4 << 58], [-(2**63)] * 2], [5, 5 << 58, INT64_MAX]),
    ],
)
def test_integers_keep_all_their_bits(device, name, rows, expected):
    found = run(getattr(ops, f"Reduce{name}")(keepdims=0), device, rows, "int64", [1])
    assert found.tolist() == expected


def test_arg_max_takes_the_first_tie_or_nan(device):
    rows = [[-INF, -INF, -INF], [1, 3, 3], [INF, NAN, NAN], [-0.0, 0.0, -1]]
    assert run(ops.ArgMax(axis=1, keepdims=0), device, rows, "float32").tolist() == [0, 1, 1, 0]
    last = ops.ArgMin(axis=1, keepdims=0, select_last_index=1)
    assert run(last, device, rows, "float32").tolist() == [2, 0, 2, 2]


@pytest.mark.parametrize("name", ["ReduceSum", "CumSum"])
def test_long_sums_that_cancel_stay_within_tolerance(device, name):
    half = np.random.default_rng(0).normal(1, 1, 150_001).astype(np.float32)
    x = np.concatenate([half, -half[::-1]])
    Draw(f"ai.onnx.{name}").request(x, np.array([0] if name == "ReduceSum" else 0)).check(device)


def test_a_float16_sum_passes_2048_and_65504_on_the_way(device):
    x = np.repeat([8, -8, 1], [20_000, 20_000, 4100])
    assert run(ops.ReduceSum(), device, x, "float16").tolist() == [4100]


@pytest.mark.parametrize("k", [1, 128, 512])
def test_top_k_of_a_rising_row_in_which_every_element_beats_the_bar(device, k):
    x = np.arange(51_200, dtype=np.float32)[None] // 2
    tunables = {"FILTER_WORKGROUPS": 1}
    request = Draw("ai.onnx.TopK").request(
        x, np.array([k]), outputs=2, formula=first_k, tunables=tunables
    )
    request.check(device, "filtered")


def test_slices_that_differ_only_at_their_end_are_distinct(device):
    x = np.zeros((5, 70_001), np.int32)
    x[[1, 3], -1] = -1
    Draw("ai.onnx.Unique").request(x, axis=0, outputs=4, formula=distinct).check(device)


def test_suppression_reaches_back_over_many_boxes(device):
    corners = np.random.default_rng(0).integers(0, 60, (1, 1500, 2))
    boxes = np.concatenate([corners, corners + 3], -1).astype(np.float32)
    scores = np.random.default_rng(1).random((1, 1, 1500), np.float32)
    scores[..., ::7] = NAN
    inputs = boxes, scores, np.array(INT64_MAX), np.array(0.2, np.float32)
    Draw("ai.onnx.NonMaxSuppression").request(*inputs, formula=greedy, in_float64=False).check(
        device
    )


X = np.zeros((2, 3), np.float32)


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda: ops.ReduceSum().plan(X, [2]), "axes"),
        (lambda: ops.ReduceSum().plan(X, [1, -1]), "axes"),
        (lambda: ops.ArgMax(axis=-3).plan(X), "axis"),
        (lambda: ops.ArgMax(axis=1).plan(X[:, :0]), "axis"),
        (lambda: ops.Hardmax(axis=2).plan(X), "axis"),
        (lambda: ops.GlobalLpPool(p=0).plan(X), r"\bp\b"),
        (lambda: ops.CumSum().plan(X, 2), "axis"),
        (lambda: ops.TopK().plan(X, [4]), r"\bk\b"),
        (lambda: ops.TopK().plan(X, [-1]), r"\bk\b"),
        (lambda: ops.Compress(axis=0).plan(X, [True] * 3), "condition"),
        (lambda: ops.Unique(axis=2).plan(X), "axis"),
        (lambda: ops.NonMaxSuppression().plan(X[None], X[None]), "boxes"),
    ],
)
def test_a_bad_argument_is_named(call, named):
    with pytest.raises(ops.Error, match=named):
        call()


@pytest.mark.hard_inputs
def test_a_log_of_summed_exponentials_keeps_a_nan_and_small_terms(device):
    x = np.float32([[1, np.nan], [np.nan, 1], [np.inf, np.nan], [-np.inf, np.nan], [0, -30]])
    expected = [np.nan] * 4 + [np.exp(-30)]
    (reduced,) = Node("ai.onnx.ReduceLogSumExp", [x, np.array([1])]).run(device)
    (running,) = Node("ai.onnx.LogCumSumExp", [x], {"axis": 1}).run(device)
    (loss,) = Node(
        "ai.onnx.SoftmaxCrossEntropyLoss", [x, np.zeros(5, "int32")], {"reduction": "none"}
    ).run(device)
    for result in (reduced[:, 0], running[:, 1], loss):
        np.testing.assert_allclose(result, expected, rtol=1e-5)
