"""The log-mel spectrogram that Whisper's encoder reads."""

import numpy as np

from boltvoice.speech.audio import Samples

HOP = 160

_WIDTH = 400
_HANN = np.hanning(_WIDTH + 1)[:-1].astype(np.float32)
_SILENT = -10.0


def mel_filters(bins: int) -> Samples:
    """Return Whisper's filter bank: triangles of equal area on Slaney's mel scale, from 0 to 8 kHz."""
    step = np.log(6.4) / 27  # The scale is linear up to 15 mels, which is 1 kHz, and logarithmic above.
    mels = np.linspace(0, 15 + np.log(8) / step, bins + 2)
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp(step * (mels - 15)))
    hertz = np.linspace(0, 8000, _WIDTH // 2 + 1)
    corners = np.lib.stride_tricks.sliding_window_view(edges, 3)
    return np.array([np.interp(hertz, each, [0, 2 / np.ptp(each), 0]) for each in corners], dtype=np.float32)


def log_mel(samples: Samples, filters: Samples, frames: int) -> Samples:
    """Return the spectrogram of 16 kHz audio, padded with silence to `frames` columns."""
    padded = np.pad(np.pad(samples, (0, _WIDTH)), (_WIDTH // 2, 0), mode="reflect")
    windows = np.lib.stride_tricks.sliding_window_view(padded, _WIDTH)[::HOP][:frames]
    power = np.abs(np.fft.rfft(windows * _HANN)) ** 2
    mel = np.full((len(filters), frames), _SILENT, dtype=np.float32)
    # Not a matrix product, which would wake the BLAS library's threads and leave them spinning.
    mel[:, : len(power)] = np.log10(np.maximum(np.einsum("mf,tf->mt", filters, power), 10**_SILENT))
    scaled: Samples = (np.maximum(mel, mel.max() - 8) + 4) / 4
    return scaled
