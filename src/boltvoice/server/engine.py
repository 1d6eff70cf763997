"""The engine as the server's clients reach it."""

import contextlib
import time
from collections.abc import AsyncGenerator
from dataclasses import replace

from boltvoice.chat.messages import Prompt
from boltvoice.chat.output import Finished, Output
from boltvoice.engine.protocol import Engine, Request
from boltvoice.server.metrics import Metrics
from boltvoice.server.prefixes import KeptPrefixes


class ServedEngine:
    """Whichever API asks, each generation is counted, and only the chosen prefixes reach the disk."""

    def __init__(self, engine: Engine, metrics: Metrics, prefixes: KeptPrefixes) -> None:
        self.metered = engine.metered
        self._prefixes = prefixes
        self._engine = engine
        self._metrics = metrics

    @property
    def name(self) -> str:
        return self._engine.name

    @property
    def context(self) -> int:
        return self._engine.context

    @property
    def can_think(self) -> bool:
        return self._engine.can_think

    def count(self, prompt: Prompt) -> int:
        return self._engine.count(prompt)

    async def generate(self, request: Request) -> AsyncGenerator[Output, None]:
        metrics = self._metrics
        asked: float | None = time.perf_counter()
        self._prefixes.note_use(request.prompt)
        with metrics.generations.track_inprogress():
            async with contextlib.aclosing(self._engine.generate(self._chosen(request))) as outputs:
                async for output in outputs:
                    if asked is not None:
                        metrics.first_token.observe(time.perf_counter() - asked)
                        asked = None
                    if isinstance(output, Finished):
                        for kind in ("cached", "read", "generated"):
                            metrics.tokens.labels(kind).inc(getattr(output.usage, kind))
                    yield output

    async def prefill(self, request: Request) -> None:
        await self._engine.prefill(self._chosen(request))

    async def aclose(self) -> None:
        await self._engine.aclose()

    def _chosen(self, request: Request) -> Request:
        return replace(request, keep_prefix=request.keep_prefix and self._prefixes.keeps(request.prompt))
