"""Fourier transforms of lengths that take every path, and their windows."""

import numpy as np
import pytest

import wgpu_ops as ops
from reference.nodes import Node

pytestmark = pytest.mark.hard_inputs


@pytest.mark.parametrize("length", [1009, 2048, 31 * 29, 4099, 44_100, 70_001, 2**17])
def test_the_error_is_near_that_of_rounding(any_device, length):
    x = np.random.default_rng(0).standard_normal((1, length, 2), np.float32)
    (y,) = Node("ai.onnx.DFT", [x]).run(any_device)
    expected = np.fft.fft(x @ [1, 1j])
    assert np.linalg.norm(y @ [1, 1j] - expected) < 6e-7 * np.linalg.norm(expected)


def test_nan_stays_in_its_frames(device):
    signal = np.ones((1, 40), np.float32)
    signal[0, 7] = np.nan
    (y,) = Node("ai.onnx.STFT", [signal, np.array(5), None, np.array(20)]).run(device)
    assert np.isnan(y).any((0, 2, 3)).tolist() == [True, True, False, False, False]


@pytest.mark.parametrize(
    ("shape", "length", "axis", "attributes", "named"),
    [
        ((4, 3), None, None, {}, "input"),
        ((4, 2), None, None, {"onesided": 1}, "onesided"),
        ((4, 1), 0, None, {}, "dft_length"),
        ((4, 1), None, -1, {}, "axis"),
        ((4, 1), None, 1, {}, "axis"),
    ],
)
def test_bad_requests_are_named(device, shape, length, axis, attributes, named):
    with pytest.raises(ops.NoVariantError, match=f"^.*{named}"):
        Node("ai.onnx.DFT", [np.zeros(shape, np.float32), length, axis], attributes).plan(device)


@pytest.mark.parametrize(
    ("name", "formula"), [("Hann", np.hanning), ("Hamming", np.hamming), ("Blackman", np.blackman)]
)
@pytest.mark.parametrize("size", [1, 2, 100_001])
def test_symmetric_windows_are_right_in_their_smallest_values(device, name, formula, size):
    (y,) = Node(f"ai.onnx.{name}Window", [np.array(size)], {"periodic": 0}).run(device)
    np.testing.assert_allclose(y, formula(size), rtol=1e-5, atol=1e-15)


def test_a_window_of_integers_is_truncated(device):
    (y,) = Node("ai.onnx.HannWindow", [np.array(4)], {"output_datatype": 7}).run(device)
    assert y.tolist() == [0, 0, 1, 0]
