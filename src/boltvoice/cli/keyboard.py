"""Standard input, line by line."""

import os
import sys
from collections.abc import AsyncIterator, Iterator

from boltvoice.textfiles import read_lines
from boltvoice.threads import in_thread


def input_lines() -> Iterator[str]:
    if sys.platform == "win32" and sys.stdin.isatty():
        return (line.strip() for line in sys.stdin)
    # Not `sys.stdin`: a thread that waits inside it holds a lock that Python needs in order to exit.
    source = _taken_over(sys.stdin.fileno()) if sys.platform == "win32" else sys.stdin.fileno()
    return read_lines(os.fdopen(source, "rb", closefd=False), "Standard input")


async def typed_lines() -> AsyncIterator[str]:
    """The same, without blocking the event loop."""
    lines = input_lines()
    while (line := await in_thread(lambda: next(lines, None))) is not None:
        yield line


def _taken_over(descriptor: int) -> int:
    """A private copy of an input, in whose place an empty pipe is left.

    On Windows, while a thread waits on the standard input's pipe, loading a DLL or starting a child hangs.
    """
    own, (empty, other_end) = os.dup(descriptor), os.pipe()
    os.dup2(empty, descriptor)
    os.close(empty)
    os.close(other_end)
    return own
