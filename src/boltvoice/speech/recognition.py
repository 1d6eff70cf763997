"""The protocol of a speech recogniser (ASR)."""

from collections.abc import Sequence
from typing import Protocol

from boltvoice.speech.audio import Audio


class Recogniser(Protocol):
    def transcribe(self, audio: Audio, *, vocabulary: Sequence[str] = (), draft: str = "") -> str:
        """Return the words in an utterance at any rate, or "" for silence and noise.

        `vocabulary` holds names to prefer where the sound allows. `draft` is a guess, such as the transcript
        of an earlier part of the utterance: its right words save time, and its wrong ones are not kept.
        Blocks, and may be called from any thread.
        """
        ...
