"""Whether the engine can answer. A server that is not ready gets no traffic, so the check also revives it."""

import asyncio
import contextlib
import logging
import time

import httpx2

from boltvoice.chat.messages import Message, Prompt
from boltvoice.engine.protocol import Request
from boltvoice.errors import BoltvoiceError
from boltvoice.server.engine import ServedEngine

logger = logging.getLogger(__name__)

_FRESH_SECONDS = 1
_PING_SECONDS = 3
_TRIAL = Request(Prompt((Message("user", "Hello"),)), max_tokens=1, keep_prefix=False)


class EngineCheck:
    """Anyone may ask for `/health`, so they share one check, which is repeated at most once a second."""

    def __init__(self, engine: ServedEngine) -> None:
        self._engine = engine
        self._check: asyncio.Task[None] | None = None
        self._ended = 0.0

    async def passes(self) -> bool:
        if self._check is None or (self._check.done() and time.monotonic() > self._ended + _FRESH_SECONDS):
            self._check = asyncio.create_task(self._run())
        await asyncio.wait([self._check], timeout=_FRESH_SECONDS if self._engine.lost else _PING_SECONDS + 1)
        return not self._engine.lost

    async def aclose(self) -> None:
        if self._check:
            self._check.cancel()
            await asyncio.wait([self._check])

    async def _run(self) -> None:
        """Only a generation shows that a lost engine is back. It also restarts our own llama.cpp."""
        engine = self._engine
        try:
            async with asyncio.timeout(_PING_SECONDS):
                await engine.ping()
            reachable = True
        except (BoltvoiceError, httpx2.HTTPError, TimeoutError) as error:
            if not engine.lost:
                logger.error("Not ready: the engine does not answer. %s", error)
            engine.lost, reachable = True, False
        if engine.lost and (reachable or engine.supervised):
            with contextlib.suppress(BoltvoiceError):
                async for _ in engine.generate(_TRIAL):
                    pass
                logger.info("The engine answers again.")
        self._ended = time.monotonic()
