"""Which prompts are worth a place in the disk prefix cache."""

import contextlib
import hashlib
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from boltvoice.chat.messages import Message, Prompt, ToolSpec

_FORMAT = 1
_MOST_REMEMBERED = 1024

Opening = tuple[Message, tuple[ToolSpec, ...]]
"""A system message and tools."""


def digest(*things: object) -> str:
    return hashlib.sha256(ascii(things).encode()).hexdigest()[:32]


class KeptPrefixes:
    """The agents' own are always kept. A client's is from its second use, so one-off prompts stay off disk.

    Each of those leaves an empty file in `folder`, named for its hash, so that the count survives a restart.
    With no folder, no client's is kept.
    """

    def __init__(self, own: Collection[Opening], folder: Path | None) -> None:
        self.own = own
        self._folder = folder
        self._used_once: dict[Path, None] = {}

    def keeps(self, prompt: Prompt) -> bool:
        if self._is_own(prompt):
            return True
        marker = self._marker(prompt)
        return marker is not None and _exists(marker)

    def note_use(self, prompt: Prompt) -> None:
        marker = None if self._is_own(prompt) else self._marker(prompt)
        if marker is None or _exists(marker):
            return
        if marker in self._used_once:
            _leave(marker)
        self._used_once[marker] = None
        if len(self._used_once) > _MOST_REMEMBERED:
            del self._used_once[next(iter(self._used_once))]

    def _is_own(self, prompt: Prompt) -> bool:
        return (prompt.messages[0], prompt.tools) in self.own

    def _marker(self, prompt: Prompt) -> Path | None:
        system = tuple(message for message in prompt.messages[:1] if message.role == "system")
        if self._folder is None or not (system or prompt.tools):
            return None
        return self._folder / f"{digest(replace(prompt, messages=system))}.v{_FORMAT}.repeated"


def _exists(marker: Path) -> bool:
    try:
        return marker.exists()
    except OSError:
        return False


def _leave(marker: Path) -> None:
    """Trouble with the folder costs time and nothing else."""
    with contextlib.suppress(OSError):
        marker.parent.mkdir(parents=True, exist_ok=True)
        marker.touch()
        markers = sorted(marker.parent.glob("*.repeated"), key=lambda file: file.stat().st_mtime_ns)
        for old in markers[:-_MOST_REMEMBERED]:
            old.unlink()
