"""Acoustic echo cancellation (AEC), with WebRTC's canceller: removes playback from the microphone's audio."""

import numpy as np
import pywebrtc_audio

from boltvoice.speech.audio import Samples
from boltvoice.speech.double_talk import DoubleTalkDetector
from boltvoice.speech.vad import RATE

_BLOCK = RATE // 100  # WebRTC works on 10 ms at a time.
_LEARNING_BLOCKS = 200
_OPEN_BLOCKS = 30  # Enough for the VAD to pause the playback, which ends the echo.


class EchoCanceller:
    """The AEC of one microphone and one speaker, both at 16 kHz. It estimates the delay by itself."""

    def __init__(self) -> None:
        self._canceller = pywebrtc_audio.EchoCanceller(sample_rate=RATE)
        self._waiting = np.zeros((2, 0), dtype=np.float32)
        self._ready = np.zeros(_BLOCK, dtype=np.float32)
        self._blocks_played = 0
        self._double_talk = DoubleTalkDetector()
        self._open_blocks = 0
        self._energies = np.zeros(2)  # Of the last quarter second, before and after cancelling.

    def cancel(self, microphone: Samples, played: Samples) -> Samples:
        """Return as many samples as came in, without the echo of `played`, and 18 ms late.

        Call it for every block, with zeros while nothing plays. `played` may lead its echo but never lag it.
        """
        if len(microphone) != len(played):
            raise ValueError(
                f"{len(microphone)} samples were heard but {len(played)} played. Pad with zeros."
            )
        both = np.clip(np.nan_to_num(np.stack([microphone, played], dtype=np.float32)), -1, 1)
        waiting = np.concatenate([self._waiting, both], axis=1)
        whole = waiting.shape[1] - waiting.shape[1] % _BLOCK
        self._waiting = waiting[:, whole:]
        blocks = [self._clean(*waiting[:, at : at + _BLOCK]) for at in range(0, whole, _BLOCK)]
        self._ready = np.concatenate([self._ready, *blocks])
        output, self._ready = np.split(self._ready, [len(microphone)])
        return output

    def _clean(self, microphone: Samples, played: Samples) -> Samples:
        clean: Samples = self._canceller.process(microphone.copy(), played.copy())
        if self._blocks_played > _LEARNING_BLOCKS:
            return clean
        # While WebRTC learns the room, it lets syllables of echo through and holds the user back. Until then,
        # what is mostly echo is muted, unless the user speaks over it.
        self._blocks_played += bool(np.abs(played).max() > 0.01)
        self._energies = 0.96 * self._energies + np.square([microphone, clean]).sum(axis=1)
        is_echo = self._blocks_played and self._energies[1] < 0.5 * self._energies[0]
        speaks = self._blocks_played and self._double_talk.feed(microphone, played)
        self._open_blocks = _OPEN_BLOCKS if speaks else self._open_blocks - 1
        if not is_echo:
            return clean
        return microphone if self._open_blocks > 0 else np.zeros_like(clean)
