"""The local engine: our dialect and tokenizer in front of llama.cpp.

The `Scheduler` says when a request runs, the `KVCache` what it starts from, and the `LlamaClient` and
`Supervisor` reach the server and keep it alive.
"""

import contextlib
from collections.abc import AsyncGenerator, Sequence
from dataclasses import replace

from boltvoice.chat.dialect import Dialect
from boltvoice.chat.messages import Message, Prompt
from boltvoice.chat.output import Output
from boltvoice.engine.client import EngineLostError, LlamaClient
from boltvoice.engine.generation import Generation
from boltvoice.engine.kv_cache import KVCache, common_length
from boltvoice.engine.prefixes import PrefixCache
from boltvoice.engine.process import ServerProcess, file_identity
from boltvoice.engine.protocol import Request, room_left
from boltvoice.engine.scheduler import Scheduler
from boltvoice.engine.supervisor import RESTARTS_PER_REQUEST, Supervisor
from boltvoice.models.tokenizer import Tokenizer
from boltvoice.settings import limits, prefixes_dir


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
        self.drafts = server.options.takes_our_drafts
        """Whether the model is given guesses to verify. A benchmark turns it off."""
        self.shortcuts = not self.drafts
        """Whether the fixed text of a call is prefilled in one batch. Drafts do that job better."""
        self._client = LlamaClient(server.http)
        identity = f"{file_identity(server.options.model)} {server.build} {server.options}"
        prefixes = PrefixCache(prefixes_dir(), identity, self._client, limits().prefix_cache_bytes)
        self.scheduler = Scheduler(server.options.slots)
        self.cache = KVCache(self._client, prefixes, sliding_window=sliding)
        self._supervisor = Supervisor(server, on_restart=self.cache.forget)

    def count(self, prompt: Prompt) -> int:
        return len(self.tokenizer.encode(self.dialect.render(prompt).segments))

    async def generate(self, request: Request) -> AsyncGenerator[Output, None]:
        generation = Generation(request, self.dialect, self.tokenizer, self.context, shortcuts=self.shortcuts)
        prefix = self._prefix(request, generation.tokens)
        prefilled = failures = 0
        async with contextlib.AsyncExitStack() as stack:
            slot = await stack.enter_async_context(self.scheduler.lease(request.owner, request.ticket))
            if self.drafts:
                stack.enter_context(self.server.drafts.offer(generation.tokens, generation.draft))
            while not generation.ended:
                restarts = await self._supervisor.running()
                try:
                    prefilled += await self.cache.rewind(slot, generation.tokens, prefix)
                    leg = self._client.complete(slot, generation.tokens, generation.next_leg())
                    async with contextlib.aclosing(leg):
                        async for message in leg:
                            events, over = generation.take(message)
                            self.cache.note(slot, generation.tokens[:-1])
                            for event in events:
                                yield event
                            if over:
                                break
                except EngineLostError as error:
                    failures += 1
                    if failures > RESTARTS_PER_REQUEST:
                        raise
                    await self._supervisor.restart(restarts, error)
                    generation.resume()
        for event in generation.finish(prefilled):
            yield event

    async def prefill(self, request: Request) -> None:
        tokens = self._unfinished(request.prompt)
        room_left(len(tokens), self.context)
        async with self.scheduler.lease(request.owner, request.ticket) as slot:
            restarts = await self._supervisor.running()
            try:
                await self.cache.rewind(slot, tokens, self._prefix(request, tokens))
                await self.cache.extend(slot, tokens)
            except EngineLostError as error:
                await self._supervisor.restart(restarts, error)

    async def aclose(self) -> None:
        await self._supervisor.aclose()

    def _prefix(self, request: Request, tokens: Sequence[int]) -> list[int]:
        """Return the tokens before the first user's first word, if they are to be kept on disk."""
        # A slot's file leaves out a drafter's own cache, so the drafter has to see the prefix prefilled.
        if not request.keep_prefix or self.server.options.drafter:
            return []
        system = tuple(message for message in request.prompt.messages[:1] if message.role == "system")
        opening = self._unfinished(replace(request.prompt, messages=(*system, Message("user"))))
        return opening[: common_length(opening, tokens)]

    def _unfinished(self, prompt: Prompt) -> list[int]:
        return self.tokenizer.encode(self.dialect.render(prompt, unfinished=True).segments)
