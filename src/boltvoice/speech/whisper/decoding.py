"""The interface to Whisper's network on any device, loop detection, and drafts from a partial transcript."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from boltvoice.speech.audio import Samples

WINDOW_FRAMES = 3000  # Thirty seconds of spectrogram.


@dataclass(frozen=True, slots=True)
class Request:
    samples: Samples  # At 16 kHz, and thirty seconds at most.
    prompt: Sequence[int]
    max_tokens: int
    draft: Sequence[int] = ()
    short_window: bool = False


@dataclass(frozen=True, slots=True)
class Decoded:
    tokens: list[int]
    log_probability: float  # The mean over the tokens.
    no_speech: float
    short_window: bool = False


class Network(Protocol):
    def decode(self, request: Request) -> Decoded:
        """Decode greedily. The draft and the short window are optimisations that may be ignored."""
        ...


def loop_start(tokens: Sequence[int]) -> int | None:
    """Return where the first repeat begins, if the tokens end in a repetition loop."""
    for period in range(1, len(tokens) // 2 + 1):
        start = len(tokens)
        while start > period and tokens[start - 1] == tokens[start - 1 - period]:
            start -= 1
        # People say "no, no, no" and "five five five", but hardly a whole sentence twice in one breath.
        if len(tokens) - start >= max(period, 12 if period < 6 else 6):
            return start
    return None


def continuation(tokens: Sequence[int], draft: Sequence[int], most: int) -> list[int]:
    """Return the draft's next tokens, after the place in it that best matches the end of `tokens`."""
    for length in (2, 1):
        ending = list(tokens[-length:])
        places = [end for end in range(length, len(draft)) if list(draft[end - length : end]) == ending]
        if places:
            end = min(places, key=lambda place: abs(place - len(tokens)))
            return list(draft[end : end + most])
    return []
