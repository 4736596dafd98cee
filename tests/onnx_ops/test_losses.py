"""The losses over classes: their labels, and what rounding could take from them."""

import numpy as np
import pytest

import wgpu_ops as ops
from onnx_ops.requests.losses import cross_entropy
from reference.nodes import Node

pytestmark = pytest.mark.hard_inputs
LOSSES = pytest.mark.parametrize("name", ["NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"])


def loss_of(device, scores, labels, name="SoftmaxCrossEntropyLoss", **attributes):
    return Node(f"ai.onnx.{name}", [scores, labels], attributes).run(device)[0]


@LOSSES
@pytest.mark.parametrize("dtype", ["int32", "int64"])
@pytest.mark.parametrize(("ignored", "bad"), [(None, -1), (-100, -1), (255, 3), (2**32 + 5, 5)])
def test_only_the_ignored_label_may_be_no_class(device, name, dtype, ignored, bad):
    op, scores = getattr(ops, name)(ignore_index=ignored), ops.zeros((2, 3), device=device)
    labels = np.array([2, bad], dtype)
    for given in (labels, ops.tensor(labels, dtype, device=device)):
        with pytest.raises(ops.ArgumentError, match=f"(target|labels) holds {bad}, .* 0 to 2"):
            op(scores, given).tolist()


@pytest.mark.parametrize("ignored", [-100, 255, 2**40])
def test_host_data_may_hold_the_ignored_label(device, ignored):
    op = ops.NegativeLogLikelihoodLoss(ignore_index=ignored)
    scores, labels = ops.tensor([[-1.0, -2.0], [-3.0, -4.0]], device=device), np.array([1, ignored])
    replay = ops.record(op, scores, ops.tensor(labels, "int64", device=device))
    assert op(scores, labels).item() == replay(scores, labels).item() == 2
    with pytest.raises(ops.ArgumentError, match="holds 7"):
        replay(scores, [7, ignored])


@LOSSES
def test_an_ignored_sample_has_no_effect(device, name):
    scores = np.float32([[0, -np.inf], [np.nan, np.inf]])
    assert loss_of(device, scores, np.array([0, 1]), name, ignore_index=1) == 0
    assert np.isnan(loss_of(device, scores, np.array([1, 1]), name, ignore_index=1))


def test_an_infinite_largest_score_gives_nan_as_in_log_softmax(device):
    scores = np.float32([[1, np.inf, 2], [-np.inf] * 3, [np.inf] * 3])
    assert np.isnan(loss_of(device, scores, np.zeros(3, "int32"), reduction="none")).all()


def test_small_losses_keep_their_digits_beside_large_scores(any_device):
    scores = np.float32([[1e4, 1e4 - gap, -np.inf] for gap in (1, 10, 20, 60)])
    losses = loss_of(any_device, scores, np.zeros(4, "int32"), reduction="none")
    np.testing.assert_allclose(losses, np.log1p(np.exp([-1, -10, -20, -60])), rtol=2e-5)


@pytest.mark.parametrize(("dtype", "size"), [("float16", 6e4), ("float32", 3e38)])
def test_a_mean_is_in_range_though_its_sum_is_not(device, dtype, size):
    scores, labels = np.full((70_000, 1), -size, dtype), np.zeros(70_000, "int32")
    mean = loss_of(device, scores, labels, "NegativeLogLikelihoodLoss")
    np.testing.assert_allclose(mean, size, rtol=1e-5)


def test_a_large_vocabulary(any_device):
    scores, labels = np.random.default_rng(0).normal(0, 5, (3, 150_001)), np.array([0, 77, 150_000])
    expected, _ = cross_entropy(scores, labels)
    np.testing.assert_allclose(loss_of(any_device, np.float32(scores), labels), expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("shapes", "named"),
    [([(3,), (3,)], "scores"), ([(3, 4), (4,)], "labels"), ([(3, 4), (3,), (3,)], "weights")],
)
def test_bad_shapes_are_named(device, shapes, named):
    inputs = list(map(np.zeros, shapes, ["float32", "int32", "float32"]))
    with pytest.raises(ops.NoVariantError, match=f"^.*{named}"):
        Node("ai.onnx.SoftmaxCrossEntropyLoss", inputs).plan(device)
