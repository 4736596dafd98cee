"""Text to speech with Piper, on the GPU: python speak.py "Hello, world." hello.wav

Needs: pip install huggingface_hub, and espeak-ng.
"""

import argparse
import json
import subprocess
import wave
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download

from wgpu_models import InferenceSession

VOICES, VOICE = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


def phonemes_of(text: str, voice: str) -> str:
    """espeak-ng gives a line for each clause, without its punctuation."""
    command = ["espeak-ng", "-q", "--ipa", "-v", voice, "--stdin"]
    lines = subprocess.check_output(command, input=text, encoding="utf-8").splitlines()
    return ", ".join(filter(None, map(str.strip, lines)))


def speak(phonemes: str, config: dict[str, Any]) -> bytes:
    """16-bit samples."""
    known, settings = config["phoneme_id_map"], config["inference"]
    symbols = "_".join(f"^{phonemes}.$")
    ids = [number for symbol in symbols for number in known.get(symbol, [])]
    scales = [settings[name] for name in ("noise_scale", "length_scale", "noise_w")]
    session = InferenceSession(hf_hub_download(VOICES, VOICE))
    (sound,) = session.run(None, {"input": [ids], "input_lengths": [len(ids)], "scales": scales})
    return bytes((sound.clip(-1, 1) * 32767).astype(np.int16))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", help="in English")
    parser.add_argument("wav", type=Path, help="the file to write")
    arguments = parser.parse_args()
    try:
        config = json.loads(Path(hf_hub_download(VOICES, f"{VOICE}.json")).read_bytes())
        if not (phonemes := phonemes_of(arguments.text, config["espeak"]["voice"])):
            parser.error("the text has nothing to say")
        samples = speak(phonemes, config)
        with arguments.wav.open("wb") as file, wave.open(file, "wb") as wav:
            wav.setparams((1, 2, config["audio"]["sample_rate"], 0, "NONE", ""))
            wav.writeframes(samples)
    except OSError as error:
        parser.exit(1, f"{error}\n")


if __name__ == "__main__":
    main()
