"""The protocol of a speech recogniser (ASR)."""

from collections.abc import Awaitable, Sequence
from typing import Protocol

from boltvoice.speech.audio import Audio


class Recogniser(Protocol):
    """Speech to text. Any number of conversations may share one, and call it at once."""

    def transcribe(self, audio: Audio, *, vocabulary: Sequence[str]) -> str | Awaitable[str]:
        """Return the words in an utterance at 16 kHz, or "" for noise. Punctuation helps endpointing.

        `vocabulary` holds names to prefer where the sound allows. A plain method runs in a thread, and an
        async one on the event loop.
        """
        ...
