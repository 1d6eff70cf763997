"""What a visit remembers of the turns that have left the context window."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from boltvoice.chat.messages import CURRENT_STATE, TOOL_UPDATE, Message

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

        Past `most_bytes`, lines without a name or a number go first, and then those in the middle.
        """
        for line in summary.splitlines():
            line = re.sub(r"^\s*([-*•]|\d{1,2}[.)])\s+", "", line).strip().rstrip(".")
            if line and not any(line.casefold() == known.casefold() for known in self.lines):
                self.lines.append(line)
        while len(self.lines) > 1 and len("".join(self.lines).encode()) > most_bytes:
            plain = (line for line in self.lines if not _has_name_or_number(line))
            self.lines.remove(next(plain, self.lines[len(self.lines) // 2]))

    def miss(self, messages: Sequence[Message]) -> None:
        self.missed = [*self.missed, *lines_of(messages)][:_MOST_MISSED]


def _has_name_or_number(line: str) -> bool:
    return any(map(str.isdigit, line)) or any(word[0].isupper() for word in re.findall(r"\w\w+", line[1:]))


def lines_of(messages: Sequence[Message]) -> list[str]:
    """Return a line for each different thing that the user said."""
    said = (one.content for one in messages if one.role == "user")
    own = (text for text in said if not text.startswith((CURRENT_STATE, TOOL_UPDATE)))
    return list(dict.fromkeys(f"- {' '.join(text.split())[:_LONGEST_LINE]}" for text in own))
