"""Sounds for the tests."""

import json
import re

import numpy as np

from boltvoice.speech.audio import Audio
from boltvoice.speech.audio_files import read_audio
from tests.data import public_data

RATE = 16000


def recording(name):
    """A public recording at 16 kHz, and what is said in it."""
    folder = public_data("speech-requests" if name.startswith("turn") else "speech-read")
    lines = map(json.loads, (folder / "transcripts.jsonl").read_text(encoding="utf-8").splitlines())
    text = next(line["text"] for line in lines if line["file"] == f"{name}.wav")
    return read_audio(folder / f"{name}.wav").resampled(RATE), text


def words(text):
    return re.findall(r"[\w']+", text.lower())


def noises():
    random, time = np.random.default_rng(0), np.arange(3 * RATE) / RATE
    white = random.normal(0, 0.1, len(time))
    sounds = {
        "nothing": white[:0],
        "one sample": white[:1],
        "silence": 0 * white,
        "offset": 0 * white + 0.2,
        "faint hiss": white / 300,
        "hiss": white,
        "rumble": np.convolve(white, np.ones(100) / 10, "same"),
        "hum": sum(0.1 / n * np.sin(2 * np.pi * 50 * n * time) for n in range(1, 8)),
        "beeps": 0.3 * np.sin(2 * np.pi * 880 * time) * (time % 0.5 < 0.2),
        "knocks": 5 * white * np.exp(-60 * (time % 0.7)),
        "not numbers": white * np.nan,
    }
    return {name: Audio(samples, RATE) for name, samples in sounds.items()}
