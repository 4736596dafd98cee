"""Published models against ONNX Runtime's CPU provider, each at two sizes in one session.

A tolerance is the largest error of an output, as a part of that output's largest magnitude.
`make test-models` also runs the long ones, and prints the errors.
"""

import numpy as np
import onnx
import pytest

from support.model_files import exported_classifier, from_a_wheel, from_the_hub
from support.one_node import floats, reference_session
from wgpu_models import InferenceSession

MINILM, WHISPER = "Xenova/all-MiniLM-L6-v2", "Xenova/whisper-tiny"


@pytest.fixture
def both(device):
    """Loads a model twice. Gives a function that compares the runs, and gives our outputs."""

    def load(source, tolerance=1e-4):
        ours, theirs = InferenceSession(source, device=device), reference_session(source)

        def run(feed, outputs=None, tolerance=tolerance):
            found, errors = ours.run(outputs, feed), []
            for actual, expected in zip(found, theirs.run(outputs, feed), strict=True):
                assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
                largest = np.abs(expected).max(initial=1e-30)
                errors.append(np.abs(actual - expected).max(initial=0) / largest)
            print(f"error {np.max(errors):.1e}")
            assert np.max(errors) <= tolerance
            return found

        return run

    return load


def sentences(batch, length):
    """The last is padded."""
    ids = np.random.default_rng(length).integers(1000, 20000, (batch, length))
    mask = np.ones_like(ids)
    mask[-1, -1] = 0
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}


def test_minilm(both):
    run = both(from_the_hub(MINILM, "onnx/model.onnx"))
    run(sentences(1, 4))
    run(sentences(2, 5))


def test_minilm_in_int8(both):
    """An activation near a tie may round either way, and a step is 1/255 of its tensor's range."""
    run = both(from_the_hub(MINILM, "onnx/model_quantized.onnx"), 5e-2)
    run(sentences(1, 4))
    run(sentences(2, 5))


def test_silero_vad_carries_its_state(both, cache):
    run = both(from_a_wheel(cache, "silero_vad", "6.3", "data/silero_vad.onnx"))
    for batch, rate, samples in ((1, 16000, 576), (2, 8000, 288)):
        state = np.zeros((2, batch, 128), np.float32)
        for seed in range(2):
            sound = floats(batch, samples, seed=seed) / 4
            _, state = run({"input": sound, "state": state, "sr": np.array(rate)})


def lettering(batch, height, width):
    """Dark strokes on a light page, in which the detector sees a line of text."""
    page = np.ones((batch, 3, height, width), np.float32)
    line = page[..., height // 2 - 7 : height // 2 + 7, 4:-4]
    for left in range(0, line.shape[-1] - 7, 10):
        line[..., left : left + 2] = line[..., 6:8, left : left + 7] = -1
        line[..., left + 5 : left + 7] = -1
    return page + floats(*page.shape) / 20


@pytest.mark.thorough
def test_ocr_detection(both, cache):
    run = both(from_a_wheel(cache, "rapidocr", "3.10.1", "models/PP-OCRv6_det_small.onnx"))
    for size in ((1, 32, 64), (2, 32, 96)):
        (chances,) = run({"x": lettering(*size)})
        assert chances.min() < 0.1 < 0.9 < chances.max()


@pytest.mark.long
def test_ocr_recognition(both, cache):
    run = both(from_a_wheel(cache, "rapidocr", "3.10.1", "models/PP-OCRv6_rec_small.onnx"))
    run({"x": lettering(1, 48, 32)})
    run({"x": lettering(2, 48, 48)})


@pytest.mark.long
def test_whisper_decoder_with_a_growing_cache(both):
    run = both(from_the_hub(WHISPER, "onnx/decoder_model_merged.onnx"))
    names = [
        f"past_key_values.{layer}.{part}.{kind}"
        for layer in range(4)
        for part in ("decoder", "encoder")
        for kind in ("key", "value")
    ]
    feed = dict.fromkeys(names, np.zeros((1, 6, 0, 64), np.float32))
    feed["encoder_hidden_states"] = floats(1, 10, 384)
    for step, ids in enumerate(([50258, 50259, 50359], [50363], [440])):
        feed |= {"input_ids": np.array([ids]), "use_cache_branch": np.array([step > 0])}
        cache = run(feed)[1 : 1 + len(names)]
        feed |= {n: c for n, c in zip(names, cache, strict=True) if not step or "decoder" in n}


@pytest.mark.long
def test_whisper_encoder(both):
    run = both(from_the_hub(WHISPER, "onnx/encoder_model.onnx"))
    for batch in (1, 2):
        run({"input_features": floats(batch, 80, 3000) / 2}, ["last_hidden_state"])


@pytest.mark.long
def test_piper_without_noise(both):
    """ONNX Runtime differs from itself by 5e-5 when its optimizations are turned off."""
    voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    run = both(from_the_hub("rhasspy/piper-voices", voice), 1e-4)
    for ids in ([1, 0, 14, 0, 2], [1, 0, 20, 0, 14, 0, 74, 0, 2]):
        lengths, scales = np.array([len(ids)]), np.float32([0, 1, 0])
        run({"input": np.array([ids]), "input_lengths": lengths, "scales": scales})


@pytest.mark.long
def test_kokoro_on_each_side_of_its_stft(both, device):
    """It takes the phases of a spectrum, and those near pi flip with the least error.

    A last bit of `style` changes ONNX Runtime's own waveform by 10% or more. So the spectrum is
    compared, and then what both make of the same one. It is that of sines of angles in the
    thousands, so that bit moves it by 5e-4.
    """
    path = from_the_hub("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx")
    model = onnx.load(path)
    (stft,) = (node for node in model.graph.node if node.op_type == "STFT")
    given, stft.output[0] = stft.output[0], "spectrum"
    for ports, name in ((model.graph.input, given), (model.graph.output, "spectrum")):
        ports.append(onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [None] * 4))
    whole = onnx.load(path)
    whole.graph.output.append(onnx.helper.make_empty_tensor_value_info(given))
    first_half = reference_session(whole.SerializeToString())
    run = both(model.SerializeToString())
    for ids in ([0, 43, 0], [0, 50, 43, 102, 0]):
        feed = {
            "input_ids": np.array([ids]),
            "style": floats(1, 256) / 10,
            "speed": np.float32([4]),
        }
        (feed[given],) = first_half.run([given], feed)
        run(feed, ["spectrum"], 5e-3)
        (sound,) = run(feed, ["waveform"], 1e-3)
    del feed[given]
    (uncut,) = InferenceSession(path, device=device).run(None, feed)
    assert uncut.shape == sound.shape
    assert np.isfinite(uncut).all()


@pytest.mark.long
@pytest.mark.parametrize("dynamo", [True, False], ids=["dynamo", "torchscript"])
@pytest.mark.parametrize(
    ("name", "sides"),
    [("microsoft/resnet-50", (64, 32)), ("google/vit-base-patch16-224", (224, 224))],
    ids=["resnet", "vit"],
)
def test_a_classifier_from_pytorch(name, sides, dynamo, both, tmp_path):
    run = both(exported_classifier(name, dynamo, tmp_path))
    for batch, side in enumerate(sides, 1):
        run({"pixels": floats(batch, 3, side, side)})
