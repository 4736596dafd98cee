"""Bernoulli and Multinomial draw as often as their probabilities say."""

import numpy as np
import pytest

from reference.nodes import Node

pytestmark = pytest.mark.hard_inputs
DRAWS = 20_000


def assert_frequencies(found, chances):
    """Within five standard errors, so exactly for what is certain."""
    chances = np.asarray(chances)
    np.testing.assert_array_less(
        abs(found - chances), 5 * np.sqrt(chances * (1 - chances) / DRAWS) + 1e-9
    )


def test_bernoulli(device):
    chances = np.tile(np.float32([0, 0.01, 0.3, 1, -1, 2, np.nan]), (DRAWS, 1))
    (drawn,) = Node("ai.onnx.Bernoulli", [chances]).run(device)
    assert_frequencies(drawn.mean(0), [0, 0.01, 0.3, 1, 0, 1, 0])


@pytest.mark.parametrize(
    ("logits", "chances"),
    [
        ([*np.log([1, 3, 6]), -np.inf, np.nan], [0.1, 0.3, 0.6, 0, 0]),
        ([3e38, -3e38, 3e38], [0.5, 0, 0.5]),
        ([np.inf, 0, np.inf], [0.5, 0, 0.5]),
        ([-np.inf, np.finfo("float32").min], [0, 1]),
    ],
)
def test_multinomial(device, logits, chances):
    (drawn,) = Node("ai.onnx.Multinomial", [np.float32([logits])], {"sample_size": DRAWS}).run(
        device
    )
    assert_frequencies(np.bincount(drawn[0], minlength=len(logits)) / DRAWS, chances)


def test_a_row_with_no_possible_class(device):
    logits = np.full((2, 3000), -np.inf, "float32")
    logits[1, -1] = 0
    assert Node("ai.onnx.Multinomial", [logits]).run(device)[0].tolist() == [[-1], [2999]]
