"""Incoming sound: cut into frames, judged as speech or not, and kept while someone is speaking."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from boltvoice.speech.audio import Audio, Resampler, Samples
from boltvoice.speech.vad import FRAME, RATE, Detector

# The detector is sure only once a word is under way, so an utterance starts this many frames earlier.
_LEAD_IN = 14


class Ear:
    def __init__(self) -> None:
        self._detector = Detector()
        self._rate = RATE
        self._resampler = Resampler(RATE, RATE)
        self._rest = np.zeros(0, dtype=np.float32)
        self._frames_heard = 0
        self._recent: deque[Samples] = deque(maxlen=_LEAD_IN)
        self._kept: list[Samples] | None = None

    def clock(self) -> float:
        """Seconds of sound so far. Silence is measured on this, so a bursty stream cuts nobody off."""
        return self._frames_heard * FRAME / RATE

    def listen(self, audio: Audio) -> Iterator[float]:
        """For each frame that this sound completes, how likely it is to be speech."""
        if audio.rate != self._rate:
            self._rate, self._resampler = audio.rate, Resampler(audio.rate, RATE)
        samples = np.concatenate([self._rest, self._resampler.feed(audio.samples)])
        whole = len(samples) - len(samples) % FRAME
        self._rest = samples[whole:]
        for frame in samples[:whole].reshape(-1, FRAME):
            self._frames_heard += 1
            (self._recent if self._kept is None else self._kept).append(frame.copy())
            yield self._detector.probability(frame)

    def keep(self) -> None:
        self._kept = list(self._recent)
        self._recent.clear()

    def utterance(self) -> Audio:
        return Audio(np.concatenate([*(self._kept or ()), self._rest]), RATE)

    def forget(self) -> None:
        self._recent.extend((self._kept or [])[-4:])
        self._kept = None
