"""`Agent.ask` for scripts: an event loop in a thread, which keeps models loaded."""

import asyncio
import atexit
import concurrent.futures
import contextlib
import threading
from collections.abc import Coroutine, Mapping
from typing import Any, TypeVar

from boltvoice.agent.definition import Agent, for_one_question
from boltvoice.agent.events import TurnFinished
from boltvoice.agent.model import Model, load

_T = TypeVar("_T")


class _Runner:
    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._loaded = contextlib.AsyncExitStack()
        self._models: list[tuple[object, Model]] = []
        self._loading = asyncio.Lock()
        threading.Thread(target=self._loop.run_forever, name="boltvoice", daemon=True).start()
        atexit.register(lambda: self.run(self._loaded.aclose()))

    def run(self, work: Coroutine[Any, Any, _T]) -> _T:
        outcome = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            while not outcome.done():  # On Windows, Ctrl-C cannot end a wait that has no limit.
                concurrent.futures.wait([outcome], timeout=0.2)
            return outcome.result()
        finally:
            outcome.cancel()

    async def model(self, name: str | None, options: Mapping[str, Any]) -> Model:
        async with self._loading:
            for key, model in self._models:
                if key == (name, options):
                    return model
            model = await self._loaded.enter_async_context(load(name, **options))
            self._models.append(((name, options), model))
            return model


_runner = _Runner()  # This module is imported only when it is needed.


def ask(agent: Agent, text: str, as_type: Any, name: str | None, options: Mapping[str, Any]) -> Any:
    async def answer() -> Any:
        model = await _runner.model(name, options)
        async with contextlib.aclosing(model.conversation(for_one_question(agent))) as conversation:
            events = conversation.events()
            first = await conversation.send(text, as_type=as_type)
            await conversation.settled()
        if as_type is not None:
            return first.value
        return " ".join([event.reply async for event in events if isinstance(event, TurnFinished)]).strip()

    return _runner.run(answer())
