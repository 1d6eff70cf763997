"""A generation that runs ahead of its readers."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from boltvoice.chat.output import Output
from boltvoice.engine.protocol import Engine, Request


class Draft:
    """It starts at once and acts on nothing, so it may begin before the user's turn is final.

    Each reader gets the output from the start.
    """

    def __init__(self, engine: Engine, request: Request) -> None:
        self.request = request
        self.adopted = False
        """Whether a turn took it as its own."""
        self._output: list[Output] = []
        self._changed = asyncio.Event()
        self._error: Exception | None = None
        self.work = asyncio.create_task(self._generate(engine))
        self.work.add_done_callback(lambda _: self._changed.set())

    @property
    def spoiled(self) -> bool:
        return self._error is not None or self.work.cancelling() > 0

    @property
    def has_output(self) -> bool:
        return bool(self._output)

    async def __aiter__(self) -> AsyncIterator[Output]:
        position = 0
        while position < len(self._output) or not self.work.done():
            if position < len(self._output):
                position += 1
                yield self._output[position - 1]
            else:
                self._changed.clear()
                await self._changed.wait()
        if self._error:
            raise self._error

    def cancel(self) -> None:
        self.work.cancel()

    async def _generate(self, engine: Engine) -> None:
        try:
            async with contextlib.aclosing(engine.generate(self.request)) as stream:
                async for output in stream:
                    self._output.append(output)
                    self._changed.set()
        except Exception as error:
            self._error = error
