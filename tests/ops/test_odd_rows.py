"""float16 rows of odd width, whose first or last element shares a word with another row."""

import numpy as np
import pytest

from reference.problems import Problem, over_rows


def rows(count, width):
    """Each far from the next, so that an element in the wrong row shows."""
    noise = np.random.default_rng(width).normal(size=(count, width))
    return (noise + 5 * (np.arange(count)[:, None] % 3)).astype(np.float16)


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("op", "count", "width"),
    [
        ("LayerNormalization", 259, 13),
        ("LayerNormalization", 5, 2051),
        ("LogSoftmax", 67, 17),
        ("RMSNormalization", 131, 5),
        ("LogSoftmax", 3, 65),
        ("RMSNormalization", 1, 129),
        ("InstanceNormalization", 4, 81),
    ],
)
def test_every_variant_keeps_rows_apart(device, op, count, width):
    over_rows(op, rows(count, width)).check_every_variant(device)


@pytest.mark.parametrize("width", [7, 67])
def test_a_nan_at_either_end_stays_in_its_row(minimal_device, width):
    x = rows(7, width)
    x[0, -1] = x[3, 0] = x[5, -1] = np.nan
    over_rows("Softmax", x).check(minimal_device)


@pytest.mark.parametrize("scale_shape", [(3, 1), (25,), (5, 3, 25)])
def test_a_broadcast_scale_follows_the_shifted_rows(device, scale_shape):
    scale = np.random.default_rng(1).normal(size=scale_shape).astype(np.float16)
    inputs = {"x": rows(5, 75).reshape(5, 3, 25), "scale": scale}
    Problem("LayerNormalization", inputs, {"axis": 1}).check(device)


def test_a_skip_that_repeats_after_an_odd_number_of_rows(device):
    inputs = {"input": rows(6, 67).reshape(2, 3, 67), "skip": rows(3, 67)[::-1].copy()}
    inputs |= dict(zip(("gamma", "beta", "bias"), rows(3, 67) / 8, strict=True))
    Problem("SkipLayerNormalization", inputs).check_every_variant(device)


def test_tokens_take_rows_of_either_alignment(device):
    inputs = {"input_ids": np.array([[1, 1, 2, 4, 3]], np.int32)}
    inputs |= {"word_embedding": rows(5, 67), "position_embedding": rows(5, 67)[::-1].copy()}
    inputs |= dict(zip(("gamma", "beta"), rows(2, 67) / 8, strict=True))
    Problem("EmbedLayerNormalization", inputs).check(device)
