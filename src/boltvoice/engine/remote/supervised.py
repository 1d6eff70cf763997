"""A local model whose format we do not know, through the chat route of a llama.cpp that we supervise."""

import contextlib
import itertools
import secrets
from collections.abc import AsyncGenerator
from dataclasses import replace

from boltvoice.chat.output import Output, Thought, Words
from boltvoice.engine.client import EngineLostError
from boltvoice.engine.process import ServerProcess
from boltvoice.engine.protocol import Request
from boltvoice.engine.remote.connection import Connection, DeclinedError
from boltvoice.engine.remote.discovery import read_template
from boltvoice.engine.remote.engine import RemoteEngine
from boltvoice.engine.remote.servers import Served
from boltvoice.engine.scheduler import Scheduler
from boltvoice.engine.supervisor import RESTARTS_PER_REQUEST, Supervisor
from boltvoice.errors import EngineError


class ChatRouteEngine(RemoteEngine):
    def __init__(self, name: str, server: ServerProcess, template: str) -> None:
        kind, can_think = read_template(template)
        super().__init__(Connection(server.http, None), Served(kind, name, server.options.context, can_think))
        self.server = server
        # A request that waited in the server's own queue would look like a stall.
        self._scheduler = Scheduler(server.options.slots)
        self._supervisor = Supervisor(server)

    async def generate(self, request: Request) -> AsyncGenerator[Output, None]:
        """After a restart the same seed writes the same words, and only the new ones are passed on."""
        request = replace(request, seed=secrets.randbits(31) if request.seed is None else request.seed)
        said = ""
        async with self._scheduler.lease(ticket=request.ticket):
            for failures in itertools.count():
                restarts = await self._supervisor.running()
                try:
                    async with contextlib.aclosing(_after(said, self._attempt(request))) as stream:
                        async for output in stream:
                            said += output.text if isinstance(output, Words) else ""
                            yield output
                    return
                except EngineLostError as error:
                    if isinstance(error, DeclinedError) or failures == RESTARTS_PER_REQUEST:
                        raise
                    await self._supervisor.restart(restarts, error)

    async def aclose(self) -> None:
        await self._supervisor.aclose()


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
