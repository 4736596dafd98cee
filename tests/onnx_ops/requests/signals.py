"""Requests for Fourier transforms and their windows and filters."""

import numpy as np

LENGTHS = (1, 2, 3, 8, 20, 22, 31, 37, 49, 60, 128, 400, 521, 1024, 1200, 2310)


def signal(draw, shape, length):
    """Of a size that gives a spectrum of about 1, which is what the tolerances are for."""
    return (draw.data(shape, "float32") / length**0.5).astype(draw.dtype())


def dft(draw):
    shape = list(draw.shape(0, 3, most=12, empty=False))
    axis, length = draw.integer(0, len(shape)), draw.one_of(LENGTHS)
    shape.insert(axis, length if draw.coin(0.7) else draw.integer(2, 2 * length))
    inverse, onesided = draw.integer(0, 1), draw.integer(0, 1)
    parts = 1 + inverse if onesided else draw.integer(1, 2)
    x = signal(draw, (*shape, parts), length)
    dft_length = None if shape[axis] == length > 1 and draw.coin() else np.array(length)
    given_axis = np.array(axis - x.ndim * draw.coin())
    return draw.request(x, dft_length, given_axis, inverse=inverse, onesided=onesided)


def short_time_spectra(x, step, window, length, onesided):
    frames = np.lib.stride_tricks.sliding_window_view(
        x @ [1, 1j][: x.shape[-1]], len(window) if length is None else int(length), 1
    )[:, :: int(step)]
    spectra = np.fft.fft(frames if window is None else frames * window)
    spectra = spectra[..., : frames.shape[-1] // 2 + 1] if onesided else spectra
    return np.stack([spectra.real, spectra.imag], -1)


def stft(draw):
    length, onesided = draw.one_of(LENGTHS), draw.integer(0, 1)
    batch = draw.integer(1, 2) * (draw.index % 8 != 2)
    shape = (batch, length + draw.integer(0, 60), 1 if onesided else draw.integer(1, 2))
    x = signal(draw, shape, length)
    window = draw.maybe(draw.data((length,), x.dtype.name, 0, 1))
    frame_length = np.array(length) if window is None or draw.coin() else None
    step = np.array(draw.integer(3, 20))
    return draw.request(
        x, step, window, frame_length, onesided=onesided, formula=short_time_spectra
    )


def cosine_window(draw):
    size = np.array(draw.one_of(LENGTHS[1:]) * (draw.index % 8 != 2), draw.dtype())
    return draw.request(size, periodic=draw.maybe(0), output_datatype=draw.maybe(10))


def mel_weight_matrix(draw):
    rate = draw.one_of([8000, 16000, 44100])
    bands = draw.integer(1, 130) * (draw.index % 8 != 2)
    sizes = [np.array(size, draw.dtype()) for size in (bands, draw.one_of(LENGTHS[4:]), rate)]
    edges = np.array([draw.one_of([0, 20, 125.5]), 0.49 * rate], draw.dtype(3))
    return draw.request(*sizes, *map(np.array, edges), output_datatype=draw.maybe(10))


REQUESTS = {
    "ai.onnx.MelWeightMatrix": mel_weight_matrix,
    "ai.onnx.DFT": dft,
    "ai.onnx.STFT": stft,
    "ai.onnx.HannWindow": cosine_window,
    "ai.onnx.HammingWindow": cosine_window,
    "ai.onnx.BlackmanWindow": cosine_window,
}
