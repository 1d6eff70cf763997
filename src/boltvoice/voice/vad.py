"""Voice activity detection (VAD) on a live stream, and the buffer that holds the user's utterance."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from boltvoice.speech.audio import Audio, Resampler, Samples
from boltvoice.speech.vad import FRAME, RATE, Detector

# Pre-roll: the VAD is sure only once a word is under way, so an utterance starts this many frames earlier.
_PRE_ROLL = 14


class VoiceActivityDetector:
    def __init__(self) -> None:
        self._detector = Detector()
        self._rate = RATE
        self._resampler = Resampler(RATE, RATE)
        self._rest = np.zeros(0, dtype=np.float32)
        self._frames_heard = 0
        self._recent: deque[Samples] = deque(maxlen=_PRE_ROLL)
        self._kept: list[Samples] | None = None

    def clock(self) -> float:
        """Return the seconds of sound so far. Silence is timed on this, so bursts cut nobody off."""
        return self._frames_heard * FRAME / RATE

    def listen(self, audio: Audio) -> Iterator[float]:
        """Yield the probability of speech for each frame that this sound completes."""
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
        """Start to buffer an utterance."""
        self._kept = list(self._recent)
        self._recent.clear()

    def utterance(self) -> Audio:
        return Audio(np.concatenate([*(self._kept or ()), self._rest]), RATE)

    def forget(self) -> None:
        self._recent.extend((self._kept or [])[-4:])
        self._kept = None
