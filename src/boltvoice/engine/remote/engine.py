"""An engine for a model on someone else's server."""

import contextlib
import itertools
from collections.abc import AsyncGenerator

from boltvoice.chat.messages import Prompt
from boltvoice.chat.output import Output
from boltvoice.engine.protocol import Request
from boltvoice.engine.remote.address import Address
from boltvoice.engine.remote.connection import Connection, TransientError, client_for, pause_or_raise
from boltvoice.engine.remote.discovery import discover
from boltvoice.engine.remote.reply import Reply
from boltvoice.engine.remote.servers import Kind, Served, estimate_tokens, request_body

# What reading a server's JSON raises when that has another shape than the protocol's.
_WRONG_SHAPE = (AttributeError, LookupError, TypeError)


class RemoteEngine:
    def __init__(self, connection: Connection, served: Served, *, metered: bool = False) -> None:
        self.name = served.model
        self.context = served.context
        self.can_think = served.can_think
        self.metered = metered
        """Whether a request may cost money, so that none is made on a guess."""
        self.served = served
        self._connection = connection

    def count(self, prompt: Prompt) -> int:
        return estimate_tokens(prompt)

    async def generate(self, request: Request) -> AsyncGenerator[Output, None]:
        """A request is tried again only while none of its output has been passed on."""
        for failures in itertools.count(1):
            begun = False
            try:
                async with contextlib.aclosing(self._attempt(request)) as stream:
                    async for output in stream:
                        begun = True
                        yield output
                return
            except TransientError as error:
                if begun:
                    raise
                await pause_or_raise(error, failures)

    async def prefill(self, request: Request) -> None:
        """Chat completions cannot leave a message open."""

    async def ping(self) -> None:
        """Raises `EngineError` if the server is down or refuses us."""
        await self._connection.look_up("models")

    async def aclose(self) -> None:
        await self._connection.http.aclose()

    async def _attempt(self, request: Request) -> AsyncGenerator[Output, None]:
        reply = Reply(request)
        async with contextlib.aclosing(self._connection.stream(request_body(request, self.served))) as chunks:
            async for chunk in chunks:
                try:
                    outputs = reply.take(chunk)
                except _WRONG_SHAPE:
                    raise self._connection.garbled() from None
                for output in outputs:
                    yield output
                if reply.stopped:
                    break
        if not reply.complete:
            raise self._connection.cut_off()
        for output in reply.finish():
            yield output


async def connect(
    address: Address, model: str | None, *, context: int | None = None, kind: Kind | None = None
) -> RemoteEngine:
    """Reach a server and learn what it is. The caller closes the engine."""
    connection = Connection(client_for(address), address)
    failures = 0
    async with contextlib.AsyncExitStack() as on_failure:
        on_failure.push_async_callback(connection.http.aclose)
        while True:
            try:
                served = await discover(connection, address, model, context, kind)
                break
            except TransientError as error:
                failures += 1
                await pause_or_raise(error, failures)
            except _WRONG_SHAPE:
                raise connection.garbled() from None
        on_failure.pop_all()
    return RemoteEngine(connection, served, metered=not address.nearby)
