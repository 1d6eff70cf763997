"""Echo cancellation for a microphone and a speaker in one room."""

import threading

import numpy as np

from boltvoice.speech.audio import Audio, Resampler, Samples
from boltvoice.speech.echo import EchoCanceller
from boltvoice.speech.vad import RATE
from boltvoice.voice.session import VoiceSession
from boltvoice.voice.timing import Marks

# The two devices have clocks of their own. The record of what was played may fall this far behind, no more.
_MOST_LAG = RATE // 10


class Duplex:
    """What a sound card, or a recording that stands in for one, talks to."""

    def __init__(self, session: VoiceSession, microphone_rate: int, *, cancel_echo: bool = True) -> None:
        self._session = session
        self._canceller = EchoCanceller() if cancel_echo else None
        self._from_microphone = Resampler(microphone_rate, RATE)
        self._from_speaker = Resampler(session.rate, RATE)
        self._played = np.zeros(0, dtype=np.float32)
        self._lock = threading.Lock()

    def speaker(self, count: int, marks: Marks | None = None) -> Samples:
        """Return exactly `count` samples to play. It may be called from the sound card's thread."""
        samples = self._session.play(count, marks)
        samples = np.pad(samples, (0, count - len(samples)))
        if self._canceller:
            with self._lock:
                self._played = np.concatenate([self._played[-RATE:], self._from_speaker.feed(samples)])
        return samples

    def microphone(self, samples: Samples) -> None:
        samples = self._from_microphone.feed(samples)
        if self._canceller and len(samples):
            with self._lock:
                played, self._played = self._played[: len(samples)], self._played[len(samples) :][-_MOST_LAG:]
            samples = self._canceller.cancel(samples, np.pad(played, (0, len(samples) - len(played))))
        self._session.hear(Audio(samples, RATE))
