"""Makes the small twin, whose weights are random, say what a test needs.

A grammar forces the output, so it still passes through the real tokenizer, server, stream and parser.
"""

import contextlib
import json
from collections import deque
from dataclasses import replace

from benchmarks.latency.forcing import forcing
from boltvoice.chat.output import Finished
from boltvoice.engine.protocol import Priority


def call(name, /, **arguments):
    """A call as Bolt writes it."""

    def written(value):
        return f'<|"|>{value}<|"|>' if isinstance(value, str) else json.dumps(value)

    pairs = ",".join(f"{key}:{written(arguments[key])}" for key in sorted(arguments, key=str.lower))
    return f"<|tool_call>call:{name}{{{pairs}}}<tool_call|>"


def thought(text):
    return f"<|channel>thought\n{text}\n<channel|>"


class Scripted:
    """An engine that plays the outputs given to `say`, one a request, then whatever `otherwise` returns."""

    def __init__(self, engine):
        self.engine = engine
        self.outputs = deque()
        self.otherwise = lambda request: "Fine."
        self.requests = []
        self.usages = []
        self.summary = "Nothing of note."
        self.summary_requests = []

    def __getattr__(self, name):
        return getattr(self.engine, name)

    def say(self, *outputs):
        """None leaves that request to the twin itself."""
        self.outputs += outputs

    async def generate(self, request):
        if summarising := request.ticket and request.ticket.priority is Priority.BACKGROUND:
            self.summary_requests.append(request)
            output = self.summary
        else:
            self.requests.append(request)
            output = self.outputs.popleft() if self.outputs else self.otherwise(request)
        if output is not None:
            request = replace(request, grammar=forcing(self.engine.tokenizer, output))
        async with contextlib.aclosing(self.engine.generate(request)) as stream:
            async for event in stream:
                if isinstance(event, Finished) and not summarising:
                    self.usages.append(event.usage)
                yield event

    async def aclose(self):
        """The engine is shared with other tests."""


async def until(events, kind, **fields):
    """The events up to and including the first of this kind that has these fields."""
    seen = []
    async for event in events:
        seen.append(event)
        if isinstance(event, kind) and all(getattr(event, key) == value for key, value in fields.items()):
            return seen
    raise AssertionError(f"no {kind.__name__} among {seen}")
