"""What a spoken conversation adds to a conversation's events."""

from dataclasses import dataclass

from boltvoice.agent.events import Event
from boltvoice.agent.history import Item


@dataclass(frozen=True, slots=True)
class UserStarted(Event):
    """The user has taken the floor. Over a reply, this comes only once it is more than a cough or "mm-hm"."""


@dataclass(frozen=True, slots=True)
class Heard(Event):
    """The utterance so far, or all of it. An utterance that came to nothing is `final` with no text."""

    text: str
    final: bool
    item: Item | None = None
    """Its item, if it was a turn."""


@dataclass(frozen=True, slots=True)
class ReplyPlayed(Event):
    """A reply has left the speaker. `text` is as much of it as was played."""

    text: str
    interrupted: bool


@dataclass(frozen=True, slots=True)
class Timeline(Event):
    """A turn's latency by stage, in milliseconds from the end of speech. It comes with the first sound."""

    transcript_ms: float
    first_token_ms: float
    turn_final_ms: float
    """When the turn was judged to be over. The first token is often earlier."""
    first_sound_ms: float


@dataclass(frozen=True, slots=True)
class SpeechFailed(Event):
    """Recognition or synthesis failed. The conversation goes on."""

    error: Exception


@dataclass(frozen=True, slots=True)
class TurnRefused(SpeechFailed):
    """A spoken turn gets no response: it cannot fit in the context, or the server is busy."""
