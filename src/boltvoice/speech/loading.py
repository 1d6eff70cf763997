"""Fetches and loads the recogniser and the voice for a language."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path

from boltvoice.errors import InputError, ModelUnavailableError
from boltvoice.speech.recognition import Recogniser
from boltvoice.speech.synthesis import Voice
from boltvoice.speech.text.chunker import chunks
from boltvoice.speech.text.lexicons import primary_language

logger = logging.getLogger(__name__)

_DEFAULT_VOICES = {
    "en": "en_US-ljspeech-medium",
    "de": "de_DE-thorsten-medium",
    "es": "es_ES-davefx-medium",
    "fr": "fr_FR-siwis-medium",
    "it": "it_IT-paola-medium",
    "nl": "nl_BE-nathalie-medium",
    "pl": "pl_PL-gosia-medium",
    "pt": "pt_BR-faber-medium",
    "ru": "ru_RU-denis-medium",
    "sv": "sv_SE-nst-medium",
    "zh": "zh_CN-huayan-medium",
}
_VOICES_REPO = "rhasspy/piper-voices"
_VOICE_NAME = re.compile(r"[a-z]{2,3}_[A-Z]{2}-\w+-\w+")


@dataclass(frozen=True, slots=True)
class Speech:
    """A recogniser, a voice, and the language for the voice's text normalization."""

    recogniser: Recogniser
    voice: Voice
    language: str


def load_speech(
    *, language: str = "en", whisper: str = "base", voice: str | Path | None = None, gpu: bool = True
) -> Speech:
    """Return both models, downloaded if need be and warmed up."""
    pull(language=language, whisper=whisper, voice=voice)
    recogniser = load_recogniser(language, whisper, gpu)
    return Speech(recogniser, load_voice(language, voice), primary_language(language))


def load_recogniser(language: str = "en", whisper: str = "base", gpu: bool = True) -> Recogniser:
    """Return a warmed-up Whisper. `whisper` is a size, such as "tiny", "base" or "small"."""
    from boltvoice.speech.whisper.recogniser import Whisper

    return Whisper(whisper, primary_language(language), gpu=gpu)


def load_voice(language: str = "en", voice: str | Path | None = None) -> Voice:
    """`voice` is a Piper name such as "en_GB-cori-high", or the path of an .onnx file."""
    from boltvoice.speech.piper import Piper

    chunks("Ready in 1 s.", language)  # Compiles the rules of wording now, and not during the first reply.
    piper = Piper(*voice_files(language, voice))
    if piper.language and piper.language != primary_language(language):
        logger.warning(
            "The voice %s speaks %r and the agent %r, so words will be mispronounced. "
            "Choose another with --voice, or change --language.",
            voice,
            piper.language,
            language,
        )
    return piper


def pull(*, language: str = "en", whisper: str = "base", voice: str | Path | None = None) -> None:
    """Fetch and convert what `load_speech` needs, so that it works offline."""
    from boltvoice.speech.whisper.store import prepare

    voice_files(language, voice)
    prepare(whisper)


def voice_files(language: str, voice: str | Path | None) -> tuple[Path, Path]:
    """Return the model and its configuration."""
    if not voice:
        return _default_voice_files(language)
    chosen = str(voice)
    if _VOICE_NAME.fullmatch(chosen):
        return _fetch_voice(chosen)
    model = Path(chosen).expanduser()
    if not model.is_file():
        raise InputError(
            f"The voice {chosen!r} is neither a file nor a Piper name. "
            "Give a name such as en_GB-cori-high, or the path of an .onnx file."
        )
    config = model.with_name(f"{model.name}.json")
    if not config.is_file():
        raise InputError(f"The voice {model} needs its configuration beside it. Put it at {config}.")
    return model, config


def _default_voice_files(language: str) -> tuple[Path, Path]:
    if not (name := _DEFAULT_VOICES.get(primary_language(language))):
        raise InputError(
            f"There is no default voice for the language {language!r}. "
            f"Name a Piper voice with --voice, or use one of {', '.join(_DEFAULT_VOICES)}."
        )
    from boltvoice.models.hub.api import HubRefusedError

    try:
        return _fetch_voice(name)
    except ModelUnavailableError as error:
        why = f"The hub does not serve it ({error.status})." if isinstance(error, HubRefusedError) else error
        raise ModelUnavailableError(
            f"The default voice for {language!r}, {name}, cannot be had. {why} "
            "--voice takes another Piper voice's name, or the path of its .onnx file."
        ) from error


def _fetch_voice(name: str) -> tuple[Path, Path]:
    from boltvoice.models.hub.download import fetch

    locale, speaker, quality = name.split("-")
    path = f"{primary_language(locale)}/{locale}/{speaker}/{quality}/{name}.onnx"
    config = fetch(_VOICES_REPO, f"{path}.json")
    return fetch(_VOICES_REPO, path), config
