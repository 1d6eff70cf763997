"""Restarting llama.cpp when it dies or stalls, once for all the requests that notice."""

import asyncio
import logging
from collections.abc import Callable

from boltvoice.engine.client import EngineLostError
from boltvoice.engine.process import ServerProcess

logger = logging.getLogger(__name__)

RESTARTS_PER_REQUEST = 2


class Supervisor:
    def __init__(self, server: ServerProcess, on_restart: Callable[[], None] = lambda: None) -> None:
        self._server = server
        self._on_restart = on_restart
        self._restarts = 0
        self._restarting: asyncio.Task[None] | None = None
        self._closed = False

    async def running(self) -> int:
        """Wait out any restart. Returns the number of restarts so far, for `restart`."""
        while self._restarting and not self._restarting.done():
            await asyncio.wait([self._restarting])
        return self._restarts

    async def restart(self, seen: int, error: EngineLostError) -> None:
        """Start the server again, unless that has been done since `running` returned `seen`.

        The start outlives a cancelled request, or each new prefill would begin it afresh.
        Raises `error` if the engine is closed, and `EngineError` if the server does not start.
        """
        if await self.running() == seen and not self._closed:
            logger.warning("%s Starting it again.", error)
            self._restarting = starting = asyncio.create_task(self._start())
            # If this request has gone by then, the next one meets the same failure and reports it.
            starting.add_done_callback(lambda done: done.cancelled() or done.exception())
            await asyncio.wait([starting])
            if not starting.cancelled():
                starting.result()
        if self._closed:
            raise error

    async def aclose(self) -> None:
        self._closed = True
        if self._restarting:
            self._restarting.cancel()
        await self.running()
        await self._server.aclose()

    async def _start(self) -> None:
        await self._server.start()
        self._on_restart()
        self._restarts += 1
