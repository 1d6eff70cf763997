"""The silence round a chunk of speech: none before it, and after it what its punctuation calls for."""

import numpy as np

from boltvoice.speech.audio import Audio, shifted

_PAUSE_SECONDS = dict.fromkeys(".!?…。！？؟।", 0.25) | dict.fromkeys(",;:—–，、；：،", 0.12)
_MID_CLAUSE_SECONDS = 0.01
_AUDIBLE = 0.01


def with_pause(audio: Audio, text: str) -> Audio:
    """Trim the silence at either end, but for a fading margin so that no cut clicks, and add the pause."""
    samples, rate = audio.samples, audio.rate
    seconds = _PAUSE_SECONDS.get(text.rstrip(" \n\"'”’»)")[-1:], _MID_CLAUSE_SECONDS)
    pause = np.zeros(round(seconds * rate), dtype=np.float32)
    audible = np.flatnonzero(np.abs(samples) > _AUDIBLE)
    if not len(audible):
        return Audio(pause, rate)
    first, last = int(audible[0]), int(audible[-1])
    before, after = samples[max(first - rate // 200, 0) : first], samples[last : last + rate // 50]
    rise, fall = np.linspace(0, 1, len(before)), np.linspace(1, 0, len(after))
    kept = np.concatenate([before * rise, samples[first:last], after * fall], dtype=np.float32)
    words, phonemes = (
        shifted(spans, (len(before) - first) / rate, len(kept) / rate)
        for spans in (audio.words, audio.phonemes)
    )
    return Audio(np.concatenate([kept, pause]), rate, words=words, phonemes=phonemes)
