"""The protocol of a speech synthesiser (TTS)."""

from typing import Protocol

from boltvoice.speech.audio import Audio


class Voice(Protocol):
    @property
    def rate(self) -> int:
        """The sample rate of everything that it says."""
        ...

    def synthesise(self, text: str) -> Audio:
        """Return the audio of one chunk. It starts at once, and ends with the pause for its last mark.

        Chunks played end to end make natural speech. Blocks, and may be called from any thread.
        """
        ...
