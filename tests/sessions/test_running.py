"""What a session computes and when, from which threads, and where its tensors are."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnx.parser
import pytest

import wgpu_ops as ops
from support.one_node import floats, one_node, reference_session
from wgpu_models import InferenceSession, RunError, explain


def source(text):
    header = '<ir_version: 10, opset_import: ["": 20]> test'
    return onnx.parser.parse_model(header + text).SerializeToString()


EXPAND = source("(float[1] x, int64[1] shape) => (float[n] y) {y = Expand(x, shape)}")
TWO_OUTPUTS = source("""(float[n] x, int64[m] at) => (float[n] y, float[m] z) {
    y = Neg(x)
    z = Gather(x, at)
}""")
BY_VALUE = source("""(float[n] x) => (float[m] y) {
    most = ReduceMax(x)
    size = Cast<to = 7>(most)
    y = Expand(most, size)
}""")
BRANCHES = source("""(float[n] x) => (float[m] y) {
    total = ReduceSum<keepdims = 0>(x)
    zero = Constant<value_float = 0.0>()
    is_positive = Greater(total, zero)
    chosen = If(is_positive) <
        then_branch = twice () => (float[a] longer) {longer = Concat<axis = 0>(x, x)},
        else_branch = once () => (float[b] negated) {negated = Neg(x)}
    >
    y = Add(chosen, total)
}""")
UNTIL_LARGE = source("""(float[1] x) => (float[1] y, float[n, 1] history) {
    going = Constant<value = bool {1}>()
    y, history = Loop("", going, x) <
        body = step (int64 trip, bool was, float[1] old)
        => (bool again, float[1] new, float[1] seen) {
            new = Add(old, x)
            seen = Identity(old)
            limit = Constant<value_float = 10.0>()
            total = ReduceSum<keepdims = 0>(new)
            again = Less(total, limit)
        }
    >
}""")
FOR_WITH_A_BREAK = source("""(float[1] x) => (float[1] y) {
    trips = Constant<value_int = 5>()
    y = Loop(trips, "", x) <body = step (int64 trip, bool was, float[1] old) => (bool again, new) {
        new = Add(old, old)
        limit = Constant<value_float = 10.0>()
        total = ReduceSum<keepdims = 0>(new)
        again = Less(total, limit)
    }>
}""")


def test_a_shape_that_is_an_input_is_read_in_each_run(device):
    session, shape = InferenceSession(EXPAND, device=device), np.array([0])
    for size in (2, 3, 2, 0):
        shape[0] = size
        assert session.run(None, {"x": [1.0], "shape": shape})[0].tolist() == [1] * size


@pytest.mark.parametrize(
    ("model", "feeds"),
    [
        (BY_VALUE, [[2, 1], [1, 3], [2, 0]]),
        (BRANCHES, [[1, 2], [-1, -2], [3, 4], [5]]),
        (UNTIL_LARGE, [[3], [6], [4]]),
        (FOR_WITH_A_BREAK, [[3], [0.25], [20]]),
    ],
    ids=["shape", "branch", "loop", "break"],
)
@pytest.mark.parametrize("on_gpu", [False, True], ids=["on the host", "read back"])
def test_what_depends_on_a_value_follows_it_in_each_run(model, feeds, on_gpu, device):
    session, reference = InferenceSession(model, device=device), reference_session(model)
    for x in map(np.float32, feeds):
        given = ops.tensor(x, device=device) if on_gpu else x
        pairs = zip(session.run(None, {"x": given}), reference.run(None, {"x": x}), strict=True)
        for actual, expected in pairs:
            np.testing.assert_array_equal(actual, expected, strict=True)


@pytest.mark.parametrize(
    "arithmetic",
    [
        "f = Cast<to=1>(s) h = Constant<value_float=0.5>() r = Pow(f, h) t = Cast<to=7>(r)",
        "a, b = Split<num_outputs=2>(s) t = Concat<axis=0>(b, a)",
        "i = Constant<value=int64[1, 1] {1}>() m = ReduceMax(s) t = ScatterND(s, i, m)",
    ],
)
def test_a_shape_that_follows_from_shapes_needs_no_read_back(arithmetic, device):
    model = source(f"(float[n, m] x) => (y) {{s = Shape(x) {arithmetic} y = ConstantOfShape(t)}}")
    feed = {"x": floats(196, 49)}
    assert {node.fate for node in explain(model, values=feed).nodes[:-1]} == {"folded"}
    (found,) = InferenceSession(model, device=device).run(None, feed)
    assert found.shape == reference_session(model).run(None, feed)[0].shape


def test_data_that_decides_a_branch_is_computed_on_the_gpu():
    first = explain(BRANCHES, values={"x": floats(100)}).nodes[0]
    assert (first.op_type, first.fate) == ("ReduceSum", "runs")


def test_an_output_that_nobody_asked_for_is_not_computed(device):
    session, feed = InferenceSession(TWO_OUTPUTS, device=device), {"x": [1.0, 2.0], "at": [5]}
    assert session.run(["y"], feed)[0].tolist() == [-1, -2]
    with pytest.raises(RunError, match="indices holds 5"):
        session.run(None, feed)
    z, y = session.run(["z", "y"], feed | {"at": [-1]})
    assert (z.tolist(), y.tolist()) == ([2], [-1, -2])


@pytest.mark.parametrize(("first", "second", "culprit"), [(2, 0, "y"), (0, 2, "z")])
def test_a_bad_index_names_its_node(first, second, culprit, device):
    model = source(
        "(float[2] x, int64[2] i, int64[1] j) => (float[1] z) {y = Gather(x, i) z = Gather(y, j)}"
    )
    feed = {"x": floats(2), "i": np.array([first, 1]), "j": np.array([second])}
    session = InferenceSession(model, device=device)
    with pytest.raises(RunError, match=f"^[^:]*'{culprit}'.*indices holds 2"):
        session.run(None, feed)
    (z,) = session.run(None, feed | {"i": np.array([0, 1]), "j": np.array([1])})
    assert z == feed["x"][1]


def test_gpu_tensors_go_in_and_come_out_and_stay_as_they_are(device):
    session = InferenceSession(TWO_OUTPUTS, device=device)
    feed = {"x": ops.tensor([1.0, 2.0], device=device), "at": [0]}
    (first,) = session.run_on_gpu(["y"], feed)
    (second,) = session.run_on_gpu(["y"], feed | {"x": first})
    assert isinstance(first, ops.Tensor)
    assert (first.tolist(), second.tolist()) == ([-1, -2], [1, 2])


def test_a_shape_may_be_a_gpu_tensor(device):
    session = InferenceSession(EXPAND, device=device)
    for size in (2, 3):
        feed = {"x": [1.0], "shape": ops.tensor([size], "int64", device=device)}
        assert session.run(None, feed)[0].tolist() == [1] * size


def test_changing_a_result_changes_no_later_one(device):
    model = source("(float[n] x) => (int64[1] y) {y = Shape(x)}")
    session = InferenceSession(model, device=device)
    session.run(None, {"x": [1.0]})[0][:] = 9
    assert session.run(None, {"x": [1.0]})[0].tolist() == [1]


def test_a_failed_run_names_its_node_and_leaves_the_session_working(device):
    session = InferenceSession(EXPAND, device=device)
    with pytest.raises(RunError, match=r"node '.*' \(Expand\)"):
        session.run(None, {"x": [1.0], "shape": [-2]})
    assert session.run(None, {"x": [1.0], "shape": [1]})[0].tolist() == [1]


def test_threads_share_a_session(device):
    session = InferenceSession(BRANCHES, device=device)
    feeds = [{"x": floats(1 + seed % 3, seed=seed)} for seed in range(60)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda feed: session.run(None, feed)[0], feeds))
    reference = reference_session(BRANCHES)
    for feed, actual in zip(feeds, results, strict=True):
        np.testing.assert_allclose(actual, reference.run(None, feed)[0], 1e-4, 2e-5, strict=True)


def test_a_bad_index_fails_no_run_of_another_thread(device):
    sessions = [InferenceSession(TWO_OUTPUTS, device=device) for _ in range(2)]

    def served(request):
        try:
            feed = {"x": [1.0, 2.0], "at": [request % 3]}
            return sessions[request % 2].run(["z"], feed)[0].item()
        except RunError:
            return None

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(served, range(300))) == [1, 2, None] * 100


X = np.ones(4001, np.float32)
RANDOM = {
    "RandomNormalLike": (one_node("RandomNormalLike", 15, X, mean=1.0, scale=2.0), 1, 2),
    "RandomUniformLike": (one_node("RandomUniformLike", 15, X, high=2.0), 1, 3**-0.5),
    "RandomNormal": (source("(float[n] x) => (y) {y = RandomNormal<shape = [4001]>()}"), 0, 1),
    "Bernoulli": (
        source("(float[n] x) => (y) {half = Sigmoid(x) y = Bernoulli(half)}"),
        0.731,
        0.443,
    ),
    "Dropout": (one_node("Dropout", 13, X, np.float32(0.5), True), 1, 1),
}


@pytest.mark.parametrize("op_type", RANDOM)
def test_each_run_of_each_session_draws_anew(op_type, device):
    model, mean, deviation = RANDOM[op_type]
    one, other = (InferenceSession(model, device=device) for _ in range(2))
    draws = np.array([session.run(None, {"x": X})[0] for session in (one, one, one, other)])
    # Each bound is over seven standard errors.
    np.testing.assert_allclose(draws.mean(1), mean, atol=0.12 * deviation)
    np.testing.assert_allclose(draws.std(1), deviation, rtol=0.1)
    np.testing.assert_allclose(np.corrcoef(draws), np.eye(4), atol=0.12)


def test_multinomial_draws_anew(device):
    session = InferenceSession(one_node("Multinomial", 15, X[None], sample_size=8), device=device)
    first, second = (session.run(None, {"x": X[None]})[0] for _ in range(2))
    assert (first != second).sum() > 4


def test_a_seed_repeats_the_runs_of_a_session(device):
    model = one_node("RandomUniformLike", 15, X, seed=5.0)
    one, other = (InferenceSession(model, device=device) for _ in range(2))
    first, second = (one.run(names, {"x": X})[0].tolist() for names in (None, ["y0"]))
    assert first != second
    assert [other.run(None, {"x": X})[0].tolist() for _ in range(2)] == [first, second]


def test_each_node_and_each_trip_of_a_loop_draws_anew(device):
    model = source("""(int64 trips) => (float[n, 8] a, float[n, 8] b) {
        a, b = Loop(trips, "") <body = step (int64 trip, bool was) => (bool again, c, d) {
            again = Identity(was)
            c = RandomUniform<shape = [8]>()
            d = RandomUniform<shape = [8]>()
        }>
    }""")
    rows = np.concatenate(InferenceSession(model, device=device).run(None, {"trips": 3}))
    assert len(np.unique(rows, axis=0)) == 6
