"""Double-talk detection: whether the user speaks over an echo that the canceller has yet to learn."""

import numpy as np

from boltvoice.speech.audio import Samples

_HOP, _WINDOW = 320, np.hanning(640)
_BINS = range(8, 136)  # 200 to 3,400 Hz.
_TAPS = 16  # Hops of delay and reverberation.

_DRIFT = 0.01  # How much of the echo path changes in a hop, in power.
_UNMODELLED, _DISTORTION = 0.05, 0.003  # Shares of the echo that no filter predicts: in its bin, and in all.
_SURPRISE, _SHARE = 8, 0.25  # The user speaks if this share of the bins is this many times its variance.


class DoubleTalkDetector:
    """A Kalman filter for each frequency predicts the echo, and knows how far its prediction can be off.

    So unlike an adaptive filter's residual, its verdict is of use from the first syllable.
    """

    def __init__(self) -> None:
        self._sound = np.zeros((2, len(_WINDOW) - _HOP), dtype=np.float32)
        self._played = np.zeros((len(_BINS), _TAPS), dtype=complex)
        self._path = np.zeros_like(self._played)
        self._covariance = np.tile(np.eye(_TAPS, dtype=complex) / 2, (len(_BINS), 1, 1))
        self._noise = np.full(len(_BINS), np.inf)
        self._level: np.ndarray | None = None
        self._surprise = 0.0

    def feed(self, microphone: Samples, played: Samples) -> bool:
        """Take the next sound at 16 kHz, and return whether it is more than echo and noise."""
        self._sound = np.concatenate([self._sound, [microphone, played]], axis=1)
        while self._sound.shape[1] >= len(_WINDOW):
            heard, sent = np.fft.rfft(self._sound[:, : len(_WINDOW)] * _WINDOW)[:, _BINS]
            self._surprise = (self._surprise + self._update(heard, sent)) / 2
            self._sound = self._sound[:, _HOP:]
        return self._surprise > _SHARE

    def _update(self, heard: np.ndarray, sent: np.ndarray) -> float:
        """Run one step of the filters. Returns the share of bins whose error was a surprise."""
        self._played = played = np.column_stack([sent, self._played[:, :-1]])
        echoes = self._path * played
        error = heard - echoes.sum(axis=1)
        power = np.abs(error) ** 2
        self._level = power if self._level is None else 0.7 * self._level + 0.3 * power
        self._noise = np.minimum(1.02 * self._noise, np.maximum(self._level, 1e-3))

        spread = np.einsum("kij,kj->ki", self._covariance, played.conj())
        echo = (np.abs(echoes) ** 2).sum(axis=1)
        variance = (played * spread).sum(axis=1).real + 2 * self._noise
        variance += _UNMODELLED * echo + _DISTORTION * echo.mean()
        gain = (
            spread / (variance + 0.3 * power)[:, None]
        )  # A large error is more likely the user than the path.
        self._path += gain * error[:, None]
        self._covariance -= gain[:, :, None] * spread.conj()[:, None, :]
        self._covariance += np.eye(_TAPS) * (_DRIFT * np.abs(self._path) ** 2)[:, None, :]
        return float(np.mean(power > _SURPRISE * variance))
