"""What the rest of the system asks of a voice."""

from typing import Protocol

from boltvoice.speech.audio import Audio


class Voice(Protocol):
    @property
    def rate(self) -> int:
        """The sample rate of everything that it says."""
        ...

    def synthesise(self, text: str) -> Audio:
        """One chunk of speakable text, starting at once and ending in the pause that its last mark asks for.

        Chunks played end to end make natural speech. Blocks, and may be called from any thread.
        """
        ...
