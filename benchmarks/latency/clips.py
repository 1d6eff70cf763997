"""The recordings that are fed in."""

import json
from dataclasses import dataclass
from itertools import cycle

import numpy as np
from speech import words

from boltvoice.speech.audio import Audio
from boltvoice.speech.audio_files import read_audio
from boltvoice.speech.loading import load_voice
from boltvoice.speech.vad import FRAME, Detector
from latency.card import RATE
from latency.questions import VOICES

_BEFORE, _AFTER = RATE * 4 // 10, RATE * 7 // 10


@dataclass(frozen=True)
class Clip:
    name: str
    text: str
    samples: np.ndarray
    last_voiced: int


def read_clips(folder):
    lines = (folder / "transcripts.jsonl").read_text(encoding="utf-8").splitlines()
    return [
        clip_of(row["file"], row["text"], read_audio(folder / row["file"])) for row in map(json.loads, lines)
    ]


def spoken(questions):
    """The questions, with the voices taking turns."""
    voices = cycle([(name, load_voice("en", name)) for name in VOICES])
    return [
        clip_of(name, question.text, voice.synthesise(question.text))
        for question, (name, voice) in zip(questions, voices, strict=False)
    ]


def clip_of(name, text, audio):
    samples = np.pad(audio.resampled(RATE).samples, (_BEFORE, _AFTER))
    first, last = voiced_span(samples)
    return Clip(name, text, samples[first - _BEFORE : last + _AFTER], int(last - first + _BEFORE))


def voiced_span(samples):
    """From the first to the last 10 ms that Silero takes for speech and that is within 30 dB of the loudest.

    Silero alone runs on past the end of a word. Loudness is taken above 300 Hz, clear of the rooms' rumble.
    """
    step = RATE // 100
    samples = np.pad(samples, (0, -len(samples) % np.lcm(step, FRAME)))
    spectrum = np.fft.rfft(samples) * (np.fft.rfftfreq(len(samples), 1 / RATE) > 300)
    loudness = np.sqrt((np.fft.irfft(spectrum).reshape(-1, step) ** 2).mean(axis=1))
    is_speech = np.repeat(Detector().probabilities(samples) > 0.5, FRAME)[::step]
    voiced = np.flatnonzero(is_speech & (loudness > loudness.max() * 10 ** (-30 / 20)))
    return voiced[0] * step, (voiced[-1] + 1) * step


def with_pauses(clips, recogniser):
    """The clips that have room for it, each with a pause of 300 to 900 ms between two words of a sentence."""
    cuts = [(clip, cut) for clip in clips if (cut := _gap_between_words(clip, recogniser))]
    lengths = np.random.default_rng(0).permutation(np.linspace(0.3, 0.9, len(cuts)))
    return [_paused(clip, cut, seconds) for (clip, cut), seconds in zip(cuts, lengths, strict=True)]


def _gap_between_words(clip, recogniser):
    """The quietest moment near the middle that follows whole words, and not the end of a sentence."""
    step, said = RATE // 50, words(clip.text)
    sentence_ends = {len(words(clip.text[: at + 1])) for at, mark in enumerate(clip.text) if mark in ".?!"}
    first, last = voiced_span(clip.samples)
    places = range(first + (last - first) * 3 // 10, first + (last - first) * 8 // 10, step)
    tried = []
    for place in sorted(places, key=lambda at: np.abs(clip.samples[at : at + step]).mean()):
        if len(said) < 3 or len(tried) == 6:
            break
        if all(abs(place - other) > 4 * step for other in tried):
            tried.append(place)
            heard = words(recogniser.transcribe(Audio(clip.samples[: place + step // 2], RATE)))
            if heard and heard == said[: len(heard)] and len(heard) not in sentence_ends:
                return place + step // 2
    return None


def _paused(clip, cut, seconds):
    fade = np.linspace(0, 1, RATE // 200, dtype=np.float32)
    before, after = clip.samples[:cut].copy(), clip.samples[cut:].copy()
    before[-len(fade) :] *= fade[::-1]
    after[: len(fade)] *= fade
    pause = np.zeros(round(seconds * RATE), dtype=np.float32)
    name = f"{clip.name}+{seconds * 1000:.0f}ms"
    return Clip(name, clip.text, np.concatenate([before, pause, after]), clip.last_voiced + len(pause))
