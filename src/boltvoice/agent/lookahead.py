"""The one piece of work that a conversation has the engine do before it is needed."""

import asyncio
import contextlib

from boltvoice.agent.draft import Draft
from boltvoice.engine.protocol import Engine, Request
from boltvoice.errors import BoltvoiceError


class Lookahead:
    """Each new piece of work replaces the last. What the engine had already read stays in its cache."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._reading: asyncio.Task[None] | None = None
        self._speculation: Draft | None = None
        self._taken: Draft | None = None

    @property
    def metered(self) -> bool:
        """Whether the engine's requests may cost money, so that none should be made on a guess."""
        return self._engine.metered

    @property
    def speculating(self) -> bool:
        return self._speculation is not None and not self._speculation.spoiled

    async def read_now(self, request: Request) -> None:
        await self._engine.prefill(request)

    def read(self, request: Request) -> None:
        async def quietly() -> None:
            with contextlib.suppress(BoltvoiceError):  # The turn that needs this will meet it and report it.
                await self._engine.prefill(request)

        self._drop()
        self._reading = asyncio.create_task(quietly())

    def speculate(self, request: Request) -> Draft:
        if self._speculation is None or self._speculation.spoiled or self._speculation.request != request:
            self._drop()
            self._speculation = Draft(self._engine, request)
        return self._speculation

    def take(self, request: Request) -> Draft:
        """The generation for a turn: the speculation if it guessed right, or else a new one."""
        self._taken, self._speculation = self.speculate(request), None
        self._taken.adopted = True
        return self._taken

    async def aclose(self) -> None:
        await asyncio.gather(*self._drop(), return_exceptions=True)

    def _drop(self) -> list[asyncio.Task[None]]:
        work = [draft.work for draft in (self._speculation, self._taken) if draft]
        work += [self._reading] if self._reading else []
        self._reading = self._speculation = self._taken = None
        for task in work:
            task.cancel()
        return work
