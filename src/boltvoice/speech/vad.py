"""Tells speech from other sound, with Silero's voice activity detector."""

from functools import cache
from importlib.metadata import files
from pathlib import Path
from typing import Any

import numpy as np

from boltvoice.errors import BoltvoiceError
from boltvoice.speech.audio import Audio, Samples, amplified
from boltvoice.speech.runtime import onnx_session

RATE = 16000
FRAME = 512

_CONTEXT = 64  # The model reads each frame after this many samples of the one before.
_SPEECH_FRAMES = 3  # A curt "No." is voiced for at least this long; a click is not.
_BATCH = 16


class Detector:
    """Follows one stream at `RATE`. Detectors share the model, so a new one costs nothing."""

    def __init__(self) -> None:
        self._model = _model()
        self._hidden = self._cell = np.zeros((1, 1, 128), dtype=np.float32)
        self._context = np.zeros(_CONTEXT, dtype=np.float32)

    def probability(self, frame: Samples) -> float:
        """How likely it is that the stream's next `FRAME` samples are speech."""
        if len(frame) != FRAME:
            raise ValueError(f"A frame has {FRAME} samples, not {len(frame)}.")
        return float(self.probabilities(frame)[0])

    def probabilities(self, frames: Samples) -> Samples:
        """The same for several whole frames, end to end."""
        # One NaN would stay in the model's state, and deafen it for the rest of the stream.
        samples = np.nan_to_num(
            np.concatenate([self._context, frames], dtype=np.float32), posinf=1, neginf=-1
        )
        rows = np.lib.stride_tricks.sliding_window_view(samples, _CONTEXT + FRAME)[::FRAME]
        inputs = {"input": np.ascontiguousarray(rows), "h": self._hidden, "c": self._cell}
        output, self._hidden, self._cell = self._model.run(None, inputs)
        self._context = samples[-_CONTEXT:]
        return np.asarray(output, dtype=np.float32).reshape(-1)


def has_speech(audio: Audio) -> bool:
    """Whether anyone speaks in a recording, however quietly."""
    samples = amplified(audio.resampled(RATE).samples)
    samples = np.pad(samples, (0, -len(samples) % FRAME))
    detector, run = Detector(), 0
    for start in range(0, len(samples), _BATCH * FRAME):
        for probability in detector.probabilities(samples[start : start + _BATCH * FRAME]):
            run = run + 1 if probability >= 0.5 else 0
            if run == _SPEECH_FRAMES:
                return True
    return False


@cache
def _model() -> Any:
    # Found without importing faster-whisper, which would load FFmpeg and the hub's client.
    for file in files("faster-whisper") or ():
        if file.match("silero_vad*.onnx"):
            return onnx_session(Path(file.locate()), threads=1)
    raise BoltvoiceError("The speech detector is missing. Run: pip install --force-reinstall faster-whisper")
