"""Closing an HTTP response to the end, even if its task is cancelled meanwhile."""

import asyncio
from collections.abc import AsyncIterator

import httpx2


async def shield_closing(response: httpx2.Response) -> None:
    """A client's response hook.

    httpcore shields its closing from anyio's cancellation but not from asyncio's, which would leave the
    request, with its prompt, in the connection pool for good.
    """
    assert isinstance(response.stream, httpx2.AsyncByteStream)
    response.stream = _Shielded(response.stream)


class _Shielded(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream) -> None:
        self._stream = stream

    def __aiter__(self) -> AsyncIterator[bytes]:
        return aiter(self._stream)

    async def aclose(self) -> None:
        closing, cancellation = asyncio.create_task(self._stream.aclose()), None
        while not closing.done():
            try:
                await asyncio.wait([closing])
            except asyncio.CancelledError as error:
                cancellation = error
        if cancellation:
            raise cancellation
        closing.result()
