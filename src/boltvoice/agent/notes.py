"""What a visit remembers of the turns that have left the context window."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from boltvoice.chat.messages import CURRENT_STATE, Message

_LONGEST_LINE = 400
_MOST_MISSED = 200


@dataclass(slots=True)
class Notes:
    """Its fields are part of the store's format."""

    lines: list[str] = field(default_factory=list)
    next_turn: int = 0
    """The first turn that the lines do not cover."""
    window_start: int = -1
    """The window's first turn when the lines were last made ready for a trim."""
    missed: list[str] = field(default_factory=list)
    """Lines that left the window before there was a pause in which to summarise them."""

    def add(self, summary: str, most_bytes: int) -> None:
        """Keep its new lines. A model that rewrites its earlier notes loses facts, so they are only added to.

        Past `most_bytes`, lines go from the middle: the first say who is speaking, and the last what about.
        """
        for line in summary.splitlines():
            line = re.sub(r"^\s*([-*•]|\d{1,2}[.)])\s+", "", line).strip().rstrip(".")
            if line and not any(line.casefold() == known.casefold() for known in self.lines):
                self.lines.append(line)
        while len(self.lines) > 1 and len("".join(self.lines).encode()) > most_bytes:
            del self.lines[len(self.lines) // 2]

    def miss(self, messages: Sequence[Message]) -> None:
        said = (one for one in messages if one.content and not one.content.startswith(CURRENT_STATE))
        self.missed += [f"{one.role}: {' '.join(one.content.split())[:_LONGEST_LINE]}" for one in said]
        del self.missed[_MOST_MISSED:]
