"""The log-mel spectrogram that Whisper's encoder reads."""

import numpy as np

from boltvoice.speech.audio import Samples

HOP = 160

_WIDTH = 400
_HANN = np.hanning(_WIDTH + 1)[:-1].astype(np.float32)
_SILENT = -10.0


def log_mel(samples: Samples, filters: Samples, frames: int) -> Samples:
    """16 kHz sound followed by silence, as `frames` columns. Only the sound is transformed."""
    padded = np.pad(np.pad(samples, (0, _WIDTH)), (_WIDTH // 2, 0), mode="reflect")
    windows = np.lib.stride_tricks.sliding_window_view(padded, _WIDTH)[::HOP][:frames]
    power = np.abs(np.fft.rfft(windows * _HANN)) ** 2
    mel = np.full((len(filters), frames), _SILENT, dtype=np.float32)
    # Not a matrix product, which would wake the BLAS library's threads and leave them spinning.
    mel[:, : len(power)] = np.log10(np.maximum(np.einsum("mf,tf->mt", filters, power), 10**_SILENT))
    scaled: Samples = (np.maximum(mel, mel.max() - 8) + 4) / 4
    return scaled
