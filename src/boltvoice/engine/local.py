"""The local engine: our dialect and tokenizer in front of a supervised llama.cpp server."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncGenerator, Sequence
from dataclasses import replace

from boltvoice.chat.dialect import Dialect
from boltvoice.chat.messages import Message, Prompt
from boltvoice.chat.output import Output
from boltvoice.engine.client import RESTARTS_PER_REQUEST, EngineLostError, LlamaClient
from boltvoice.engine.generation import Generation
from boltvoice.engine.options import BATCH
from boltvoice.engine.prefixes import PrefixCache
from boltvoice.engine.process import ServerProcess, file_identity
from boltvoice.engine.protocol import Request, room_left
from boltvoice.engine.slots import Slot, Slots, common_length
from boltvoice.models.tokenizer import Tokenizer
from boltvoice.settings import limits, prefixes_dir

logger = logging.getLogger(__name__)

_SHORTEST_PREFIX = 32
# Restoring the prefix is worth it when a rewind would keep no more than this beyond it.
_NEAR_THE_PREFIX = 32


class LocalEngine:
    def __init__(
        self, name: str, server: ServerProcess, dialect: Dialect, tokenizer: Tokenizer, *, sliding: bool
    ) -> None:
        self.name = name
        self.context = server.options.context
        self.can_think = bool(dialect.end_of_thought)
        self.metered = False
        self.server = server
        self.dialect = dialect
        self.tokenizer = tokenizer
        self.shortcuts = True
        """Whether the fixed text of a call is read in one batch. A benchmark turns it off."""
        self._sliding = sliding
        self._client = LlamaClient(server.http)
        self._slots = Slots(server.options.slots)
        identity = f"{file_identity(server.options.model)} {server.build} {server.options}"
        self._prefixes = PrefixCache(prefixes_dir(), identity, self._client, limits().prefix_cache_bytes)
        self._restarting = asyncio.Lock()
        self._life = 0
        self._closed = False

    def count(self, prompt: Prompt) -> int:
        return len(self.tokenizer.encode(self.dialect.render(prompt).segments))

    async def generate(self, request: Request) -> AsyncGenerator[Output, None]:
        generation = Generation(request, self.dialect, self.tokenizer, self.context, shortcuts=self.shortcuts)
        read_for_prefix = restarts = 0
        async with self._slots.lease(request.owner) as slot:
            while not generation.ended:
                life = await self._running()
                try:
                    read_for_prefix += await self._start_from_prefix(slot, request, generation.tokens)
                    leg = self._client.complete(slot.id, generation.tokens, generation.next_leg())
                    async with contextlib.aclosing(leg):
                        async for message in leg:
                            events, over = generation.take(message)
                            slot.tokens = generation.tokens[:-1]
                            for event in events:
                                yield event
                            if over:
                                break
                except EngineLostError as error:
                    restarts += 1
                    if restarts > RESTARTS_PER_REQUEST:
                        raise
                    await self._restart(life, error)
                    generation.resume()
        for event in generation.finish(read_for_prefix):
            yield event

    async def read_ahead(self, request: Request) -> None:
        tokens = self._unfinished(request.prompt)
        room_left(len(tokens), self.context)
        async with self._slots.lease(request.owner) as slot:
            life = await self._running()
            try:
                await self._start_from_prefix(slot, request, tokens)
                if len(slot.tokens) < len(tokens):
                    await self._client.read(slot.id, tokens)
                    slot.tokens = tokens
            except EngineLostError as error:
                await self._restart(life, error)

    async def aclose(self) -> None:
        self._closed = True
        await self.server.aclose()

    async def _start_from_prefix(self, slot: Slot, request: Request, tokens: Sequence[int]) -> int:
        """Rewind the slot to what it shares with `tokens`, which is at least their prefix.

        Returns how many tokens had to be read for that.
        """
        shared = common_length(slot.tokens, tokens)
        # A sliding window's checkpoints do not reach back to the start of a long conversation.
        far_back = shared <= len(slot.prefix) + _NEAR_THE_PREFIX and len(slot.tokens) - shared > BATCH
        # A file holds only the last window of its tokens, so a slot cannot be rewound into one.
        if self._sliding and (far_back or shared < len(slot.prefix)):
            await self._client.erase(slot.id)
            slot.forget()
        del slot.tokens[shared:]
        if shared < len(slot.prefix):
            slot.prefix = []
        if not request.keep_prefix:
            return 0
        prefix = self._prefix(request.prompt, tokens)
        if len(prefix) < _SHORTEST_PREFIX or prefix == slot.prefix:
            return 0
        # From here on the slot may hold a file's tokens, even if this request is cancelled.
        slot.tokens, slot.prefix = [], prefix
        read = 0
        if not await self._prefixes.restore(slot.id, prefix):
            read = await self._client.read(slot.id, prefix)
            await self._prefixes.save(slot.id, prefix)
        slot.tokens = list(prefix)
        return read

    def _prefix(self, prompt: Prompt, tokens: Sequence[int]) -> list[int]:
        """The tokens before the first user's first word."""
        system = tuple(message for message in prompt.messages[:1] if message.role == "system")
        opening = self._unfinished(replace(prompt, messages=(*system, Message("user"))))
        return opening[: common_length(opening, tokens)]

    def _unfinished(self, prompt: Prompt) -> list[int]:
        return self.tokenizer.encode(self.dialect.render(prompt, unfinished=True).segments)

    async def _running(self) -> int:
        """Wait out any restart. Returns the number of the server's present life."""
        async with self._restarting:
            return self._life

    async def _restart(self, life: int, error: EngineLostError) -> None:
        """Start the server again, unless another request has done so since `life`.

        The start outlives a cancelled request, or each new read-ahead would begin it afresh.
        """
        starting = asyncio.create_task(self._start_again(life, error))
        starting.add_done_callback(lambda done: done.cancelled() or done.exception())
        await asyncio.shield(starting)

    async def _start_again(self, life: int, error: EngineLostError) -> None:
        async with self._restarting:
            if self._closed:
                raise error
            if life == self._life:
                logger.warning("%s Starting it again.", error)
                await self.server.start()
                self._slots.forget()
                self._life += 1
