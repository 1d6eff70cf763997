"""Standard input, without blocking the event loop."""

import codecs
import os
import sys
from collections.abc import AsyncIterator

from boltvoice.threads import in_thread


async def typed_lines() -> AsyncIterator[str]:
    # Not `sys.stdin`: a thread that waits inside it holds a lock that Python needs in order to exit.
    windows_console = sys.platform == "win32" and sys.stdin.isatty()
    decoder = codecs.getincrementaldecoder("utf-8-sig")(errors="replace")
    rest, first = "", True
    while True:
        if windows_console:
            data = (await in_thread(sys.stdin.readline)).encode()
        else:
            data = await in_thread(os.read, sys.stdin.fileno(), 65536)
        if first and data[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
            decoder = codecs.getincrementaldecoder("utf-16")(errors="replace")
        first = False
        *lines, rest = (rest + decoder.decode(data, final=not data)).split("\n")
        for line in lines:
            yield line.strip()
        if not data:
            if rest:
                yield rest.strip()
            return
