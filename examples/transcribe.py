"""Speech to text with Whisper, on the GPU. Without a file, espeak-ng speaks a sentence for it.

Needs: pip install scipy transformers, and espeak-ng.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from scipy import signal
from scipy.io import wavfile
from transformers import AutoTokenizer, WhisperFeatureExtractor

from wgpu_models import InferenceSession

MODEL = "Xenova/whisper-tiny"
SENTENCE = "Good morning, how are you today?"
PROMPT = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]
RATE, MOST_SECONDS, MOST_TOKENS = 16000, 30, 448


def read_sound(path: Path) -> NDArray[Any]:
    """One channel at Whisper's rate, peaking at 1 whatever the file's sample format."""
    rate, samples = wavfile.read(path)
    if not 0 < len(samples) <= MOST_SECONDS * rate:
        raise ValueError(f"it lasts {len(samples) / rate:.1f} s; Whisper takes 0 to {MOST_SECONDS}")
    sound = samples.reshape(len(samples), -1).mean(1)
    sound -= sound.mean()
    return np.asarray(signal.resample_poly(sound / (np.abs(sound).max() or 1), RATE, rate))


def transcribe(sound: NDArray[Any]) -> str:
    tokenizer = AutoTokenizer.from_pretrained(MODEL, clean_up_tokenization_spaces=False)
    encoder = InferenceSession(hf_hub_download(MODEL, "onnx/encoder_model.onnx"))
    decoder = InferenceSession(hf_hub_download(MODEL, "onnx/decoder_model_merged.onnx"))

    features = WhisperFeatureExtractor()(sound, sampling_rate=RATE, return_tensors="np")
    (heard,) = encoder.run_on_gpu(["last_hidden_state"], dict(features))

    # The cache stays on the GPU. Its part for the encoder's states is made once, by the first run.
    cached = [each.name for each in decoder.get_inputs() if each.name.startswith("past")]
    feed: dict[str, Any] = dict.fromkeys(cached, np.zeros((1, 6, 0, 64), np.float32))
    feed |= {"encoder_hidden_states": heard, "use_cache_branch": [False]}
    tokens = tokenizer.convert_tokens_to_ids(PROMPT)
    feed["input_ids"] = [tokens]
    while tokens[-1] != tokenizer.eos_token_id and len(tokens) < MOST_TOKENS:
        presents = [name.replace("past_key_values", "present") for name in cached]
        logits, *cache = decoder.run_on_gpu(["logits", *presents], feed)
        tokens.append(int(logits.numpy()[0, -1].argmax()))
        feed.update(
            zip(cached, cache, strict=True), input_ids=[tokens[-1:]], use_cache_branch=[True]
        )
        cached = [name for name in cached if ".decoder." in name]
    return str(tokenizer.decode(tokens, skip_special_tokens=True)).strip()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wav", nargs="?", type=Path, help="up to 30 s of English")
    with tempfile.TemporaryDirectory() as folder:
        try:
            if (path := parser.parse_args().wav) is None:
                path = Path(folder, "speech.wav")
                subprocess.run(
                    ["espeak-ng", "-v", "en-us", "-s", "130", "-w", path, SENTENCE], check=True
                )
            sound = read_sound(path)
        except (OSError, ValueError) as error:
            parser.exit(1, f"no speech to transcribe: {error}\n")
    print(transcribe(sound))


if __name__ == "__main__":
    main()
