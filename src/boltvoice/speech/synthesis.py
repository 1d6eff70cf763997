"""The protocol of a speech synthesiser (TTS)."""

from collections.abc import Awaitable
from typing import Protocol

from boltvoice.speech.audio import Audio


class Voice(Protocol):
    """Text to speech. Any number of conversations may share one, and call it at once."""

    def synthesise(self, text: str) -> Audio | Awaitable[Audio]:
        """Return the sound of a clause or a sentence, at any rate. The results are played end to end.

        A plain method runs in a thread, and an async one on the event loop.
        """
        ...
