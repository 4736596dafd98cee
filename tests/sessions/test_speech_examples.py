"""The examples that hear and speak. They need espeak-ng."""

import re
import subprocess
import sys

import pytest

from support.tiny_ops import ROOT

pytestmark = pytest.mark.long


def words_from(script, *arguments):
    command = [sys.executable, ROOT / "examples" / script, *arguments]
    return re.findall(r"\w+", subprocess.check_output(command, text=True).lower())


def test_whisper_hears_espeak():
    assert " ".join(words_from("transcribe.py")) == "good morning how are you today"


def test_whisper_hears_what_piper_says(tmp_path):
    words_from("speak.py", "Good morning, everyone.", tmp_path / "speech.wav")
    assert words_from("transcribe.py", tmp_path / "speech.wav") == ["good", "morning", "everyone"]
