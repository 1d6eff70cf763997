"""Speech synthesis with Piper."""

import ctypes
import json
import sys
from pathlib import Path

import numpy as np
from piper import PiperConfig, PiperVoice, SynthesisConfig
from piper.phonemize_espeak import ESPEAK_DATA_DIR

from boltvoice import settings
from boltvoice.errors import InputError
from boltvoice.speech.audio import Audio, Samples
from boltvoice.speech.runtime import default_threads, onnx_session
from boltvoice.speech.text.lexicons import primary_language
from boltvoice.textfiles import read_text

_PAUSE_SECONDS = dict.fromkeys(".!?…。！？؟।", 0.25) | dict.fromkeys(",;:—–，、；：،", 0.12)
_MID_CLAUSE_SECONDS = 0.01
_PEAK = 0.8
_AUDIBLE = 0.01
_EXTRAS = {
    "pinyin": "zh",
    "japanese": "ja",
    "thai": "th",
}  # Piper's, for each type of phoneme that needs one.


class Piper:
    """A `Voice` from a Piper model and its JSON configuration. It is warmed up when it is made."""

    def __init__(self, model: Path, configuration: Path, *, threads: int | None = None) -> None:
        try:
            described = json.loads(read_text(configuration))
            config = PiperConfig.from_dict(described)
            session = onnx_session(model, threads or default_threads())
            # A pinyin voice downloads a model of its own, by default into the working directory.
            self._voice = PiperVoice(
                session, config, espeak_data_dir=_espeak_data(), download_dir=settings.models_dir()
            )
            trial = np.concatenate(self._sentences("1, 2, 3, 4."))
        except Exception as error:  # ONNX Runtime's errors have no common base.
            if isinstance(error, ImportError) and (extra := _EXTRAS.get(config.phoneme_type.value)):
                raise InputError(
                    f"The voice {model.stem} needs a phonemizer that is not installed ({error}). "
                    f'Install it with: pip install "piper-tts[{extra}]"'
                ) from error
            raise InputError(
                f"{model} and {configuration.name} are not a working Piper voice ({error}). "
                "Download both again."
            ) from error
        self.rate: int = config.sample_rate
        self.language = primary_language((described.get("language") or {}).get("code", ""))
        """Empty if the configuration does not say."""
        # One gain for the voice. Piper's own, a gain for each chunk, makes the loudness jump within a reply.
        self._gain = _PEAK / max(float(np.abs(trial).max()), 1e-3)

    def synthesise(self, text: str) -> Audio:
        parts = []
        for sentence in self._sentences(text):
            gain = min(self._gain, 0.99 / max(float(np.abs(sentence).max()), 1e-3))
            parts += [self._trimmed(sentence * np.float32(gain)), self._silence(_PAUSE_SECONDS["."])]
        if not parts:
            return Audio(self._silence(0), self.rate)
        ending = text.rstrip(" \n\"'”’»)")[-1:]
        parts[-1] = self._silence(_PAUSE_SECONDS.get(ending, _MID_CLAUSE_SECONDS))
        return Audio(np.concatenate(parts), self.rate)

    def _sentences(self, text: str) -> list[Samples]:
        # Piper reads what stands in double brackets as phonemes, and eSpeak stops at a NUL.
        plain = "".join(c if c.isprintable() and c not in "[]" else " " for c in text)
        if not any(c.isalnum() for c in plain):
            return []
        pieces = self._voice.synthesize(plain, SynthesisConfig(normalize_audio=False))
        return [piece.audio_float_array for piece in pieces]

    def _trimmed(self, samples: Samples) -> Samples:
        """Trim the silence at either end, but for a margin that fades, so that no cut clicks."""
        audible = np.flatnonzero(np.abs(samples) > _AUDIBLE)
        if not len(audible):
            return samples[:0]
        first, last = audible[0], audible[-1]
        before = samples[max(first - self.rate // 200, 0) : first]
        after = samples[last : last + self.rate // 50]
        rise, fall = np.linspace(0, 1, len(before)), np.linspace(1, 0, len(after))
        return np.concatenate([before * rise, samples[first:last], after * fall], dtype=np.float32)

    def _silence(self, seconds: float) -> Samples:
        return np.zeros(round(seconds * self.rate), dtype=np.float32)


def _espeak_data() -> Path:
    """On Windows eSpeak cannot open a path with accents, such as a user's folder, so it gets the 8.3 form."""
    if sys.platform == "win32" and not str(ESPEAK_DATA_DIR).isascii():
        short = ctypes.create_unicode_buffer(1024)
        if ctypes.windll.kernel32.GetShortPathNameW(str(ESPEAK_DATA_DIR), short, len(short)):
            return Path(short.value)
    return ESPEAK_DATA_DIR
