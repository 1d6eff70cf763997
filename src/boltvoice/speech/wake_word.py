"""A wake word, heard by one of microWakeWord's small models."""

import json
import os
from pathlib import Path

import numpy as np

from boltvoice.errors import InputError
from boltvoice.speech.audio import Audio, Resampler
from boltvoice.speech.vad import RATE

_KEPT = 3 * RATE // 2  # The model may fire after the next word has begun, so the recogniser gets all of it.


class WakeWord:
    """The detector of one stream. `name` is a bundled model's, or the path of a model's JSON file."""

    def __init__(self, name: str | os.PathLike[str]) -> None:
        try:
            from pymicro_wakeword import MicroWakeWord, MicroWakeWordFeatures, Model
        except ImportError as error:
            raise InputError(
                'A wake word needs an extra. Install it: pip install "boltvoice[home]"'
            ) from error
        bundled, path = {model.value: model for model in Model}, Path(name).expanduser()
        try:
            model = bundled.get(os.fspath(name))
            if not model:
                _check_model_file(path)
            self._model = MicroWakeWord.from_builtin(model) if model else MicroWakeWord.from_config(path)
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise InputError(
                f"{os.fspath(name)!r} is no wake word. Use {', '.join(bundled)}, or the JSON file of a "
                "microWakeWord model with its .tflite beside it. --wake takes any phrase."
            ) from error
        self.phrase: str = self._model.wake_word
        self._features = MicroWakeWordFeatures()
        self._rate, self._resampler = RATE, Resampler(RATE, RATE)
        self._recent = b""

    def listen(self, audio: Audio) -> Audio | None:
        """Take the stream's next sound. If the word ends in it, return the sound from before the word."""
        if audio.rate != self._rate:
            self._rate, self._resampler = audio.rate, Resampler(audio.rate, RATE)
        pcm = Audio(np.nan_to_num(self._resampler.feed(audio.samples)), RATE).to_pcm16()
        self._recent = self._recent[-2 * _KEPT :] + pcm
        if not any(map(self._model.process_streaming, self._features.process_streaming(pcm))):
            return None
        self._model.reset()
        self._features.reset()
        heard, self._recent = self._recent, b""
        return Audio.from_pcm16(heard, RATE)


def _check_model_file(configuration: Path) -> None:
    """The library crashes the process on a model that is missing or is not TensorFlow Lite's."""
    model = configuration.parent / json.loads(configuration.read_bytes())["model"]
    if model.read_bytes()[4:8] != b"TFL3":
        raise ValueError(f"{model} is no TensorFlow Lite model.")
