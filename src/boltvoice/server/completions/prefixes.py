"""Which clients' prompts are worth a place in the disk prefix cache."""

import contextlib
import hashlib
from dataclasses import replace
from pathlib import Path

from boltvoice.chat.messages import Prompt

_FORMAT = 1
_MOST_REMEMBERED = 1024


def digest(*things: object) -> str:
    return hashlib.sha256(ascii(things).encode()).hexdigest()[:32]


class RepeatedPrefixes:
    """A system prompt and tools are kept from their second use, so one-off prompts never reach the disk.

    Each that is kept leaves an empty file named for its hash, so that the count survives a restart.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._used_once: dict[str, None] = {}

    def note(self, prompt: Prompt) -> bool:
        """Count a use, and say whether this prefix has now had more than one."""
        system = tuple(message for message in prompt.messages[:1] if message.role == "system")
        if not (system or prompt.tools):
            return False
        key = digest(replace(prompt, messages=system))
        marker = self._folder / f"{key}.v{_FORMAT}.repeated"
        if marker.exists():
            return True
        if key not in self._used_once:
            self._used_once[key] = None
            if len(self._used_once) > _MOST_REMEMBERED:
                del self._used_once[next(iter(self._used_once))]
            return False
        with contextlib.suppress(OSError):  # The engine warns if it cannot write here.
            self._folder.mkdir(parents=True, exist_ok=True)
            marker.touch()
            markers = sorted(self._folder.glob("*.repeated"), key=lambda file: file.stat().st_mtime_ns)
            for old in markers[:-_MOST_REMEMBERED]:
                old.unlink()
        return True
