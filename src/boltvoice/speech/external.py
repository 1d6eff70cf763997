"""A recogniser or a voice that is not ours: it may fail, hang or return anything, and harms nothing else."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from boltvoice.errors import BoltvoiceError
from boltvoice.settings import limits
from boltvoice.speech.audio import Audio
from boltvoice.speech.recognition import Recogniser
from boltvoice.speech.synthesis import Voice
from boltvoice.speech.vad import RATE
from boltvoice.threads import call_anywhere

logger = logging.getLogger(__name__)

_T = TypeVar("_T")

_RETRY_SECONDS = 0.2


class ExternalRecogniser:
    def __init__(self, recogniser: Recogniser) -> None:
        self._recogniser = recogniser

    async def transcribe(self, audio: Audio, *, vocabulary: Sequence[str] = (), draft: str = "") -> str:
        name, names = f"The recogniser {type(self._recogniser).__name__}", tuple(filter(None, vocabulary))
        text = await _call(name, str, self._recogniser.transcribe, audio.resampled(RATE), vocabulary=names)
        return " ".join(text.encode(errors="replace").decode().split())


class ExternalVoice:
    rate = 24_000
    """What its sound is resampled to, where the transport has no rate of its own."""

    def __init__(self, voice: Voice) -> None:
        self._voice = voice

    async def synthesise(self, text: str) -> Audio:
        name = f"The voice {type(self._voice).__name__}"
        audio = await _call(name, Audio, self._voice.synthesise, text)
        if not np.abs(audio.samples).max(initial=0) <= 2:  # It would be deafening.
            raise BoltvoiceError(f"{name} returned samples far outside -1 to 1. See Audio.from_pcm16.")
        return audio


async def _call(name: str, kind: type[_T], method: Callable[..., Any], *args: Any, **kwargs: Any) -> _T:
    """Try twice, within one deadline. A call that hangs has its own thread, so it holds up no other."""
    try:
        async with asyncio.timeout(seconds := limits().speech_seconds) as deadline:
            try:
                result = await call_anywhere(method, *args, **kwargs)
            except Exception:
                await asyncio.sleep(_RETRY_SECONDS)
                result = await call_anywhere(method, *args, **kwargs)
    except BoltvoiceError:
        raise
    except Exception as error:
        if deadline.expired():
            advice = "To wait longer, raise BOLTVOICE_MAX_SPEECH_SECONDS."
            raise BoltvoiceError(f"{name} gave no answer in {seconds} s. {advice}") from None
        # A server's clients see the message, so the exception's own text goes to the log alone.
        logger.error("%s failed.", name, exc_info=error)
        raise BoltvoiceError(f"{name} failed with {type(error).__name__}. The log says where.") from error
    if not isinstance(result, kind):
        raise BoltvoiceError(f"{name} returned {type(result).__name__}. It must return {kind.__name__}.")
    return result
