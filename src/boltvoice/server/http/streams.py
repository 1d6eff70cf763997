"""Responses that are sent while they are made."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator

import pydantic_core
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from boltvoice.server.http.callers import Callers
from boltvoice.server.http.refusals import Refusal, as_refusal
from boltvoice.settings import limits

EVENT_STREAM = "text/event-stream"


def data_frame(value: object) -> bytes:
    """A server-sent event that holds JSON."""
    return b"data: " + pydantic_core.to_json(value) + b"\n\n"


class Stream(Response):
    """The headers wait for the first chunk, so an error before then still gets its own status."""

    def __init__(self, chunks: AsyncGenerator[bytes, None], media_type: str, callers: Callers) -> None:
        self.status_code = 200
        self.media_type = media_type
        self.background = None
        self.init_headers({"Cache-Control": "no-cache", "X-Accel-Buffering": "no"})
        self._chunks = chunks
        self._callers = callers
        self._patience = limits().stall_seconds
        self._begun = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        last = b""
        try:
            async with self._callers.attend(receive), contextlib.aclosing(self._chunks):
                async for chunk in self._chunks:
                    await self._send(send, chunk, more=True)
        except Exception as error:
            if not self._begun:
                raise
            refusal = as_refusal(error)
            if refusal.status_code == 499 or self.media_type != EVENT_STREAM:
                return  # An unfinished response closes the connection, which tells the client.
            last = data_frame(refusal.body)
        with contextlib.suppress(Refusal):
            await self._send(send, last, more=False)

    async def _send(self, send: Send, chunk: bytes, *, more: bool) -> None:
        try:
            async with asyncio.timeout(self._patience):
                if not self._begun:
                    self._begun = True
                    await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
                await send({"type": "http.response.body", "body": chunk, "more_body": more})
        except TimeoutError:
            raise Refusal(499, "client_left", "The client has stopped reading.") from None


async def ahead_of_reader(chunks: AsyncGenerator[bytes, None]) -> AsyncGenerator[bytes, None]:
    """Run a finite stream at its own pace, so that a client that does not read holds no slot."""
    made: asyncio.Queue[bytes | None] = asyncio.Queue()

    async def make() -> None:
        try:
            async with contextlib.aclosing(chunks):
                async for chunk in chunks:
                    made.put_nowait(chunk)
        finally:
            made.put_nowait(None)

    maker = asyncio.create_task(make())
    try:
        while (chunk := await made.get()) is not None:
            yield chunk
        await maker
    finally:
        maker.cancel()
        await asyncio.gather(maker, return_exceptions=True)
