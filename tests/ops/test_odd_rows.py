"""float16 rows of odd width, whose first or last element shares a word with another row."""

import numpy as np
import pytest

from reference.problems import Problem, over_rows


def rows(count, width):
    """Each far from the next, so that an element in the wrong row shows."""
    noise = np.random.default_rng(width).normal(size=(count, width))
    return (noise + 5 * (np.arange(count)[:, None] % 3)).astype(np.float16)


@pytest.mark.parametrize(
    ("op", "count", "width"),
    [
        ("LayerNormalization", 259, 13),
        ("LayerNormalization", 5, 2051),
        ("LogSoftmax", 67, 35),
        ("LogSoftmax", 3, 65),
        ("RMSNormalization", 1, 129),
        ("InstanceNormalization", 4, 81),
    ],
)
def test_every_variant_keeps_rows_apart(device, op, count, width):
    over_rows(op, rows(count, width)).check_every_variant(device)


@pytest.mark.parametrize("width", [3, 67])
def test_a_nan_at_either_end_stays_in_its_row(minimal_device, width):
    x = rows(7, width)
    x[0, -1] = x[3, 0] = x[5, -1] = np.nan
    over_rows("Softmax", x).check(minimal_device)


@pytest.mark.parametrize("scale_shape", [(3, 1), (25,), (5, 3, 25)])
def test_a_broadcast_scale_follows_the_shifted_rows(device, scale_shape):
    scale = np.random.default_rng(1).normal(size=scale_shape).astype(np.float16)
    inputs = {"x": rows(5, 75).reshape(5, 3, 25), "scale": scale}
    Problem("LayerNormalization", inputs, {"axis": 1}).check(device)
