"""Getting one whole reply from an engine."""

from contextlib import aclosing

from boltvoice.engine.protocol import Engine, Request
from boltvoice.tasks.task import Reply


async def ask(engine: Engine, request: Request) -> Reply:
    async with aclosing(engine.generate(request)) as output:
        return Reply.of([event async for event in output])
