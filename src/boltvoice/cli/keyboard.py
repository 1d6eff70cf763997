"""Standard input, line by line."""

import os
import sys
from collections.abc import AsyncIterator, Iterator

from boltvoice.textfiles import arriving_lines
from boltvoice.threads import in_thread


def input_lines() -> Iterator[str]:
    def read() -> bytes:
        if sys.platform == "win32" and sys.stdin.isatty():
            return sys.stdin.readline().encode()
        # Not `sys.stdin`: a thread that waits inside it holds a lock that Python needs in order to exit.
        return os.read(sys.stdin.fileno(), 65536)

    return arriving_lines(read, "Standard input")


async def typed_lines() -> AsyncIterator[str]:
    """The same, without blocking the event loop."""
    lines = input_lines()
    while (line := await in_thread(lambda: next(lines, None))) is not None:
        yield line
