"""Making a model write a given text, a token at a time and at its true cost."""

import contextlib
import json
import re
from dataclasses import replace

_CONTROL = re.compile(r'(<\|[a-z_"]+\|?>|<[a-z_]+\|>)')


def forced_ids(tokenizer, output):
    """The ids of `output`, in which control tokens are spelled out."""
    ids = []
    for index, part in enumerate(_CONTROL.split(output)):
        ids += [tokenizer.token_id(part)] if index % 2 else tokenizer.encode([part])
    return ids


def forcing(tokenizer, output):
    if not output.isascii():  # llama.cpp's grammars cannot name a token that is only part of a character.
        parts = enumerate(_CONTROL.split(output))
        rules = [
            f"<[{tokenizer.token_id(p)}]>" if i % 2 else json.dumps(p, ensure_ascii=False) for i, p in parts
        ]
    else:
        rules = [f"<[{token}]>" for token in forced_ids(tokenizer, output)]
    return "root ::= " + (" ".join(rules) or '""')


class Forced:
    """An engine that answers a user with `outputs[0]`, and a tool's result with `outputs[1]`.

    Drafts know nothing of it, and a request with a grammar of its own takes no shortcuts, so nothing is
    batched because it is forced.
    """

    def __init__(self, engine):
        self.engine = engine
        self.outputs = ()
        self.prefills = True

    def __getattr__(self, name):
        return getattr(self.engine, name)

    async def prefill(self, request):
        # With no history, it is the warm-up.
        if self.prefills or [message.content for message in request.prompt.messages[1:]] == [""]:
            await self.engine.prefill(request)

    async def generate(self, request):
        if self.outputs:
            output = self.outputs[-1 if request.prompt.messages[-1].role == "tool" else 0]
            request = replace(request, grammar=forcing(self.engine.tokenizer, output))
        async with contextlib.aclosing(self.engine.generate(request)) as stream:
            async for event in stream:
                yield event
