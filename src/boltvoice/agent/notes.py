"""What a visit remembers of the turns that have left the context window."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from boltvoice.chat.messages import CURRENT_STATE, Message

_LONGEST_LINE = 400
_MOST_MISSED = 200


@dataclass(slots=True)
class Notes:
    """Its fields are part of the store's format."""

    text: str = ""
    next_turn: int = 0
    """The first turn that the text does not cover."""
    window_start: int = -1
    """The window's first turn when the text was last made ready for a trim."""
    missed: list[str] = field(default_factory=list)
    """Lines that left the window before there was a pause in which to summarise them."""

    def miss(self, messages: Sequence[Message]) -> None:
        said = (one for one in messages if one.content and not one.content.startswith(CURRENT_STATE))
        self.missed += [f"{one.role}: {' '.join(one.content.split())[:_LONGEST_LINE]}" for one in said]
        del self.missed[_MOST_MISSED:]
