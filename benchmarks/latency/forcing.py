"""Making a model write a given text, a token at a time and at its true cost."""

import contextlib
import re
from dataclasses import replace

from boltvoice.chat.dialect import Control


def grammar_for(tokenizer, text):
    parts = re.split(r'(<\|[a-z_"]+\|?>|<[a-z_]+\|>)', text)
    ids = tokenizer.encode(Control(part) if index % 2 else part for index, part in enumerate(parts))
    return "root ::= " + " ".join(f"<[{token}]>" for token in ids)


class Forced:
    """An engine that answers a user with `outputs[0]`, and a tool's result with `outputs[1]`.

    A request that has a grammar of its own takes no shortcuts, so nothing is batched because it is forced.
    """

    def __init__(self, engine):
        self.engine = engine
        self.outputs = ()
        self.reads_ahead = True

    def __getattr__(self, name):
        return getattr(self.engine, name)

    async def read_ahead(self, request):
        # With no history, it is the warm-up.
        if self.reads_ahead or [message.content for message in request.prompt.messages[1:]] == [""]:
            await self.engine.read_ahead(request)

    async def generate(self, request):
        if self.outputs:
            output = self.outputs[-1 if request.prompt.messages[-1].role == "tool" else 0]
            request = replace(request, grammar=grammar_for(self.engine.tokenizer, output))
        async with contextlib.aclosing(self.engine.generate(request)) as stream:
            async for event in stream:
                yield event

    async def forget(self):
        """Empty the engine's cache."""
        async with self.engine._slots.lease(None) as slot:
            await self.engine._client.erase(slot.id)
            slot.forget()
