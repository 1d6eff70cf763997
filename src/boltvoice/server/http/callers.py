"""Work for an HTTP client ends when the client leaves or the server stops."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from starlette.types import Receive

from boltvoice.server.http.refusals import Refusal, try_later


class Callers:
    def __init__(self) -> None:
        self._deadlines: set[asyncio.Timeout] = set()

    @contextlib.asynccontextmanager
    async def attend(self, receive: Receive) -> AsyncIterator[None]:
        """Cancel the block, and raise a `Refusal`, if either happens. The body must have been read."""

        async def watch() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass
            _end(deadline, 0)

        deadline = asyncio.timeout(None)
        watcher = asyncio.create_task(watch())
        try:
            async with deadline:
                self._deadlines.add(deadline)
                yield
        except TimeoutError:
            if not deadline.expired():
                raise
            if watcher.done():
                raise Refusal(499, "client_left", "The client closed its connection.") from None
            raise try_later(503, "stopping", "The server is stopping.") from None
        finally:
            self._deadlines.discard(deadline)
            watcher.cancel()
            await asyncio.wait([watcher])

    def dismiss(self, seconds: float) -> None:
        """Give those who are being served this long to finish."""
        for deadline in self._deadlines:
            _end(deadline, seconds)


def _end(deadline: asyncio.Timeout, seconds: float) -> None:
    if not deadline.expired():
        deadline.reschedule(asyncio.get_running_loop().time() + seconds)
