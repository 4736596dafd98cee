"""atan2, as PyTorch's older exporter spells it."""

import numpy as np
import pytest

from support.small_models import small_model
from wgpu_models import InferenceSession

RISE, RUN = np.float32([[0, 1, -1, 1, -1, 1, np.nan], [0, 2, 2, -2, -2, 0, 0]])


def angles(tested, device, fused=True, output="y"):
    body = f"""
        slope = Div(rise, run) a = Atan(slope) up = Add(a, pi) down = Sub(a, pi)
        is_above = Greater(rise, zero) turned = Where(is_above, up, down)
        is_left = Less({tested}) y = Where(is_left, turned, a)
    """
    model = small_model(body, {"rise": [7], "run": [7]}, {"pi": np.pi, "zero": 0.0}, "y a")
    session = InferenceSession(model, device=device, fused=fused)
    return session.run([output], {"rise": RISE, "run": RUN})[0]


@pytest.mark.parametrize("fused", [True, False])
def test_it_is_atan2_at_the_origin_too(fused, device):
    np.testing.assert_allclose(angles("run, zero", device, fused), np.arctan2(RISE, RUN), 1e-5)


@pytest.mark.parametrize("tested", ["rise, zero", "run, pi"])
def test_another_formula_keeps_its_nan(tested, device):
    assert np.isnan(angles(tested, device)[0])


def test_the_atan_itself_keeps_its_nan(device):
    assert np.isnan(angles("run, zero", device, output="a")[0])
