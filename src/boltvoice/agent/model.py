"""A loaded model, shared by any number of conversations."""

import asyncio
import contextlib
import os
import weakref
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from boltvoice.agent.conversation import Conversation
from boltvoice.agent.definition import Agent
from boltvoice.engine.loading import start_engine
from boltvoice.engine.protocol import Engine
from boltvoice.errors import InputError

DEFAULT_MAX_TOKENS = 512


class Model:
    """Made by `boltvoice.load`."""

    def __init__(self, engine: Engine, max_tokens: int = DEFAULT_MAX_TOKENS) -> None:
        self.engine = engine
        """Unstable."""
        self._max_tokens = max_tokens
        self._conversations: weakref.WeakSet[Conversation] = weakref.WeakSet()

    @property
    def name(self) -> str:
        """The model that really answers, which is not `bolt` after a fallback."""
        return self.engine.name

    def conversation(self, agent: Agent, *, data: Any = None) -> Conversation:
        """Begin a conversation. Its tools get `data` as `ToolContext.data`."""
        conversation = Conversation(agent, self.engine, max_tokens=self._max_tokens, data=data)
        self._conversations.add(conversation)
        return conversation

    async def aclose(self) -> None:
        try:
            await asyncio.gather(*(conversation.aclose() for conversation in self._conversations))
        finally:
            await self.engine.aclose()


@contextlib.asynccontextmanager
async def load(
    model: str | os.PathLike[str] | None = None,
    *,
    context: int | None = None,
    max_tokens: int | None = None,
    slots: int = 1,
    llama_server: str | os.PathLike[str] | None = None,
) -> AsyncIterator[Model]:
    """Load a model for the length of an `async with`, downloading it first if need be.

    Args:
        model: `bolt`, `small`, `tiny`, a GGUF's path or `hf:owner/repo[/file]`. None means `bolt`, or
            `small` with a warning where that cannot be had.
        context: Tokens that a conversation can hold. The default is 8,192.
        max_tokens: The longest reply, thought aside. The default is 512.
        slots: How many conversations keep their tokens in the engine, and generate, at once.
        llama_server: A `llama-server` program to run in place of the bundled one.
    """
    if slots < 1 or (max_tokens is not None and max_tokens < 1):
        raise InputError("--max-tokens and --slots must be at least 1.")
    engine = await start_engine(
        None if model is None else os.fspath(model),
        context=context,
        slots=slots,
        llama_server=Path(llama_server) if llama_server else None,
    )
    async with contextlib.aclosing(Model(engine, max_tokens or DEFAULT_MAX_TOKENS)) as loaded:
        yield loaded
