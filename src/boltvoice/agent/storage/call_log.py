"""A log of the calls that began while the store could not be written, in a file of their own beside it.

The conversation goes on when another program locks the store. Were it then to crash, the next process would
know nothing of those calls, and might make them again.
"""

import contextlib
import json
from dataclasses import asdict
from pathlib import Path

from boltvoice.chat.messages import ToolCall
from boltvoice.models.files import move_into_place, scratch_path


class CallLog:
    def __init__(self, claim: Path) -> None:
        """`claim` is the conversation's lock file, which the caller holds."""
        self.path = claim.with_suffix(".calls.v1.json")

    def read(self) -> list[ToolCall]:
        return [ToolCall(**call) for call in json.loads(self.path.read_bytes())] if self.path.exists() else []

    def add(self, call: ToolCall) -> None:
        """It is on the disk when this returns, unless the disk is full."""
        partial = scratch_path(self.path, "partial")
        with contextlib.suppress(OSError):
            partial.touch(mode=0o600)
            partial.write_text(json.dumps(list(map(asdict, [*self.read(), call]))), encoding="ascii")
            move_into_place(partial, self.path)

    def clear(self) -> None:
        with contextlib.suppress(OSError):
            self.path.unlink()
