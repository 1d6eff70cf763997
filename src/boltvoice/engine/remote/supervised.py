"""A local model whose format we do not know, through the chat route of a llama.cpp that we supervise."""

import asyncio
import contextlib
import itertools
import logging
import secrets
from collections.abc import AsyncGenerator
from dataclasses import replace

from boltvoice.chat.output import Output, Thought, Words
from boltvoice.engine.client import RESTARTS_PER_REQUEST, EngineLostError
from boltvoice.engine.process import ServerProcess
from boltvoice.engine.protocol import Request
from boltvoice.engine.remote.connection import Connection, DeclinedError
from boltvoice.engine.remote.discovery import read_template
from boltvoice.engine.remote.engine import RemoteEngine
from boltvoice.engine.remote.servers import Served
from boltvoice.errors import EngineError

logger = logging.getLogger(__name__)


class ChatRouteEngine(RemoteEngine):
    def __init__(self, name: str, server: ServerProcess, template: str) -> None:
        kind, can_think = read_template(template)
        super().__init__(Connection(server.http, None), Served(kind, name, server.options.context, can_think))
        self.server = server
        # A request that waited in the server's own queue would look like a stall.
        self._places = asyncio.Semaphore(server.options.slots)
        self._restarting = asyncio.Lock()
        self._life = 0
        self._closed = False

    async def generate(self, request: Request) -> AsyncGenerator[Output, None]:
        """After a restart the same seed writes the same words, and only the new ones are passed on."""
        request = replace(request, seed=secrets.randbits(31) if request.seed is None else request.seed)
        said = ""
        async with self._places:
            for restarts in itertools.count():
                async with self._restarting:
                    life = self._life
                try:
                    async with contextlib.aclosing(_after(said, self._attempt(request))) as stream:
                        async for output in stream:
                            said += output.text if isinstance(output, Words) else ""
                            yield output
                    return
                except EngineLostError as error:
                    if isinstance(error, DeclinedError) or restarts == RESTARTS_PER_REQUEST or self._closed:
                        raise
                    await self._start_again(life)

    async def aclose(self) -> None:
        self._closed = True
        await self.server.aclose()

    async def _start_again(self, life: int) -> None:
        async with self._restarting:
            if life == self._life:
                logger.warning("llama.cpp stopped or stalled. Starting it again.")
                await self.server.start()
                self._life += 1


async def _after(said: str, stream: AsyncGenerator[Output, None]) -> AsyncGenerator[Output, None]:
    """The stream without the words that were already `said`."""
    async with contextlib.aclosing(stream):
        async for output in stream:
            if not said:
                yield output
            elif isinstance(output, Words) and output.text.startswith(said[: len(output.text)]):
                said, new = said[len(output.text) :], output.text[len(said) :]
                if new:
                    yield Words(new)
            elif not isinstance(output, Thought):
                raise EngineError("llama.cpp was restarted in mid-reply, and could not finish it. Ask again.")
