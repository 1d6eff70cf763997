"""Speech synthesis with Piper."""

import contextlib
import ctypes
import json
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from piper import PiperConfig, PiperVoice, SynthesisConfig
from piper.phonemize_espeak import ESPEAK_DATA_DIR

from boltvoice import settings
from boltvoice.errors import InputError
from boltvoice.speech.audio import Audio, Span, shifted
from boltvoice.speech.pauses import with_pause
from boltvoice.speech.phonemes import timed_phonemes
from boltvoice.speech.runtime import default_threads, onnx_session
from boltvoice.speech.sharing import Shared
from boltvoice.speech.text.lexicons import primary_language
from boltvoice.textfiles import read_text

_PEAK = 0.8
_EXTRAS = {
    "pinyin": "zh",
    "japanese": "ja",
    "thai": "th",
}  # Piper's, for each type of phoneme that needs one.

_MOST_PHONEMES = 90  # About 6 s. A run takes 20 MB for each second that it makes.

_models: Shared[PiperVoice] = Shared()


class _BoundedVoice(PiperVoice):
    def phonemize(self, text: str) -> list[list[str]]:
        return [run for sentence in super().phonemize(text) for run in _runs(sentence)]


def _runs(phonemes: list[str]) -> list[list[str]]:
    """Halve a long sentence between words, until its parts are short enough."""
    if len(phonemes) <= _MOST_PHONEMES:
        return [phonemes]
    middle = len(phonemes) // 2
    gaps = (at for at in range(1, len(phonemes) - 1) if phonemes[at] == " ")
    gap = min(gaps, key=lambda at: abs(at - middle), default=middle)
    return _runs(phonemes[:gap]) + _runs(phonemes[gap:])


class Piper:
    """A `Voice` from a Piper model and its JSON configuration. It is warmed up when it is made."""

    def __init__(
        self,
        model: Path,
        configuration: Path,
        *,
        threads: int | None = None,
        speaker: str | None = None,
        speed: float = 1.0,
        timed: bool = False,
    ) -> None:
        """With `timed`, its sound has the times of words and phonemes. It then takes longer to load."""

        def load() -> PiperVoice:
            session = (_timed_session if timed else onnx_session)(model, threads or default_threads())
            # A pinyin voice downloads a model of its own, by default into the working directory.
            return _BoundedVoice(
                session, config, espeak_data_dir=_espeak_data(), download_dir=settings.models_dir()
            )

        try:
            described = json.loads(read_text(configuration))
            config = PiperConfig.from_dict(described)
            self.rate: int = config.sample_rate
            self._timed = timed
            self._delivery = SynthesisConfig(
                speaker_id=_speaker_id(config, speaker, model.stem),
                length_scale=config.length_scale / speed,
                normalize_audio=False,
            )
            self._voice = _models.get((model, configuration, threads, timed), load)
            trial = np.concatenate([sentence.samples for sentence, _ in self._sentences("1, 2, 3, 4.")])
        except _NoSuchSpeakerError:
            raise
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
        self.language = primary_language((described.get("language") or {}).get("code", ""))
        """Empty if the configuration does not say."""
        # One gain for the voice. Piper's own, a gain for each chunk, makes the loudness jump within a reply.
        self._gain = _PEAK / max(float(np.abs(trial).max()), 1e-3)

    def synthesise(self, text: str) -> Audio:
        sentences, parts, seconds = self._sentences(text), [np.zeros(0, dtype=np.float32)], 0.0
        words: tuple[Span, ...] = ()
        phonemes: tuple[Span, ...] = ()
        for sentence, mark in sentences:
            gain = min(self._gain, 0.99 / max(float(np.abs(sentence.samples).max()), 1e-3))
            louder = replace(sentence, samples=sentence.samples * np.float32(gain))
            part = with_pause(louder, text if sentence is sentences[-1][0] else mark)
            parts.append(part.samples)
            words, phonemes = words + shifted(part.words, seconds), phonemes + shifted(part.phonemes, seconds)
            seconds += part.seconds
        return Audio(np.concatenate(parts), self.rate, words=words, phonemes=phonemes)

    def _sentences(self, text: str) -> list[tuple[Audio, str]]:
        """Return the sound of each, with its last symbol."""
        # Piper reads what stands in double brackets as phonemes, and eSpeak stops at a NUL.
        plain = "".join(c if c.isprintable() and c not in "[]" else " " for c in text)
        if not any(c.isalnum() for c in plain):
            return []
        sentences = []
        for piece in self._voice.synthesize(plain, self._delivery, include_alignments=self._timed):
            symbols = [
                (one.phoneme, int(one.num_samples) / self.rate) for one in piece.phoneme_alignments or ()
            ]
            words, phonemes = timed_phonemes(symbols)
            sound = Audio(piece.audio_float_array, self.rate, words=words, phonemes=phonemes)
            sentences.append((sound, "".join(piece.phonemes).rstrip()[-1:]))
        return sentences


class _NoSuchSpeakerError(InputError):
    pass


def _speaker_id(config: PiperConfig, speaker: str | None, voice: str) -> int | None:
    if speaker is None:
        return None
    if speaker in config.speaker_id_map:
        return config.speaker_id_map[speaker]
    if speaker.isdecimal() and int(speaker) < config.num_speakers:
        return int(speaker)
    names = (
        f", or a name such as {', '.join(list(config.speaker_id_map)[:5])}" if config.speaker_id_map else ""
    )
    raise _NoSuchSpeakerError(
        f"The voice {voice} has no speaker {speaker!r}. Give a number below {config.num_speakers}{names}."
    )


def _timed_session(model: Path, threads: int) -> Any:
    """The model decides how long each phoneme lasts, but a published voice does not output that."""
    import onnx
    from piper.patch_voice_with_alignment import add_alignment_output

    graph = onnx.load(model)
    with contextlib.suppress(ValueError):  # It is an output already, or this model has no such durations.
        add_alignment_output(graph)
    with tempfile.TemporaryDirectory() as folder:  # A session that is made from bytes keeps them.
        onnx.save(graph, path := Path(folder, "voice.onnx"))
        return onnx_session(path, threads)


def _espeak_data() -> Path:
    """On Windows eSpeak cannot open a path with accents, such as a user's folder, so it gets the 8.3 form."""
    if sys.platform == "win32" and not str(ESPEAK_DATA_DIR).isascii():
        short = ctypes.create_unicode_buffer(1024)
        if ctypes.windll.kernel32.GetShortPathNameW(str(ESPEAK_DATA_DIR), short, len(short)):
            return Path(short.value)
    return ESPEAK_DATA_DIR
