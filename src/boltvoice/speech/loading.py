"""Fetches and loads the recogniser and the voice for a language."""

import asyncio
import inspect
import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from boltvoice.errors import InputError, ModelUnavailableError
from boltvoice.speech.audio import Audio
from boltvoice.speech.choice import Choice
from boltvoice.speech.external import ExternalRecogniser, ExternalVoice
from boltvoice.speech.recognition import Recogniser
from boltvoice.speech.sharing import Shared
from boltvoice.speech.synthesis import Voice
from boltvoice.speech.text.chunker import chunks
from boltvoice.speech.text.lexicons import primary_language
from boltvoice.speech.vad import RATE

if TYPE_CHECKING:
    from boltvoice.speech.piper import Piper
    from boltvoice.speech.whisper.recogniser import Whisper

LoadedRecogniser: TypeAlias = "Whisper | ExternalRecogniser"
LoadedVoice: TypeAlias = "Piper | ExternalVoice"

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

_whispers: "Shared[Whisper]" = Shared()


@dataclass(frozen=True, slots=True)
class Speech:
    """A recogniser, a voice, and what the voice's text normalization needs."""

    recogniser: LoadedRecogniser
    voice: LoadedVoice
    language: str
    pronunciations: Mapping[str, str] = field(default_factory=dict)


async def transcribe(recogniser: LoadedRecogniser, audio: Audio, **hints: Any) -> str:
    text: str = await _off_the_loop(recogniser.transcribe, audio, **hints)
    return text


async def synthesise(voice: LoadedVoice, text: str) -> Audio:
    audio: Audio = await _off_the_loop(voice.synthesise, text)
    return audio


async def _off_the_loop(method: Any, *args: Any, **kwargs: Any) -> Any:
    if inspect.iscoroutinefunction(method):
        return await method(*args, **kwargs)
    return await asyncio.to_thread(method, *args, **kwargs)


def load_speech(
    *,
    language: str = "en",
    whisper: str = "base",
    voice: str | Path | Voice | None = None,
    recogniser: str | Recogniser | None = None,
    gpu: bool = True,
    timed: bool = False,
) -> Speech:
    """Return both, downloaded if need be and warmed up."""
    pull(language=language, whisper=whisper, voice=voice, recogniser=recogniser)
    return Speech(
        load_recogniser(language, whisper, gpu, recogniser),
        load_voice(language, voice, timed=timed),
        primary_language(language),
    )


def load_recogniser(
    language: str = "en", whisper: str = "base", gpu: bool = True, recogniser: str | Recogniser | None = None
) -> LoadedRecogniser:
    """`recogniser` is a server's URL or the user's own object. Without it, this is Whisper of that size."""
    if not recogniser:
        return load_whisper(language, whisper, gpu)
    if isinstance(recogniser, str):
        recogniser = _served_recogniser(Choice.parse(recogniser), primary_language(language))
    return ExternalRecogniser(recogniser)


def load_whisper(language: str = "en", size: str = "base", gpu: bool = True) -> "Whisper":
    from boltvoice.speech.whisper.recogniser import Whisper

    language = primary_language(language)
    return _whispers.get((size, language, gpu), lambda: Whisper(size, language, gpu=gpu))


def load_voice(
    language: str = "en", voice: str | Path | Voice | None = None, *, timed: bool = False
) -> LoadedVoice:
    """`voice` is a Piper name such as "en_GB-cori-high", an .onnx file, a URL or the user's object."""
    chunks("Ready in 1 s.", language)  # Compiles the rules of wording now, and not during the first reply.
    if not isinstance(voice, str | Path | None):
        return ExternalVoice(voice)
    if (choice := Choice.parse(str(voice or ""))).is_url:
        return ExternalVoice(_served_voice(choice))
    from boltvoice.speech.piper import Piper

    speaker, speed = choice.allow("speaker", "speed").get("speaker"), choice.speed()
    piper = Piper(*voice_files(language, choice.place), speaker=speaker, speed=speed, timed=timed)
    if piper.language and piper.language != primary_language(language):
        logger.warning(
            "The voice %s speaks %r and the agent %r, so words will be mispronounced. "
            "Choose another with --voice, or change --language.",
            voice,
            piper.language,
            language,
        )
    return piper


def _served_recogniser(choice: Choice, language: str) -> Recogniser:
    """A server is tried once now, so that a wrong address shows before anyone speaks."""
    recogniser: Recogniser
    if choice.address()[0] == "tcp":
        from boltvoice.speech.services.wyoming import WyomingRecogniser

        recogniser = WyomingRecogniser(choice, language)
    else:
        from boltvoice.speech.services.openai import OpenAIRecogniser

        recogniser = OpenAIRecogniser(choice, language)
    recogniser.transcribe(Audio(np.zeros(RATE // 2, dtype=np.float32), RATE), vocabulary=())
    return recogniser


def _served_voice(choice: Choice) -> Voice:
    voice: Voice
    if choice.address()[0] == "tcp":
        from boltvoice.speech.services.wyoming import WyomingVoice

        voice = WyomingVoice(choice)
    else:
        from boltvoice.speech.services.openai import OpenAIVoice

        voice = OpenAIVoice(choice)
    voice.synthesise("OK.")
    return voice


def pull(
    *,
    language: str = "en",
    whisper: str = "base",
    voice: str | Path | Voice | None = None,
    recogniser: str | Recogniser | None = None,
) -> None:
    """Fetch and convert what `load_speech` needs, so that it works offline."""
    from boltvoice.speech.whisper.store import prepare

    if isinstance(voice, str | Path | None) and not (choice := Choice.parse(str(voice or ""))).is_url:
        voice_files(language, choice.place)
    if not recogniser:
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
            "Give a name such as en_GB-cori-high, the path of an .onnx file, or a server's URL."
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
