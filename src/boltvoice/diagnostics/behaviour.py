"""A short check that a model answers, thinks and calls tools in the way that boltvoice expects."""

import contextlib
import re
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass

from boltvoice.agent.conventions import update_message
from boltvoice.agent.model import Model
from boltvoice.chat.messages import Message, Prompt, ToolCall, ToolSpec
from boltvoice.chat.notation import compact
from boltvoice.chat.output import Finished, MalformedCall, Output, Thought, Words
from boltvoice.diagnostics.doctor import Check
from boltvoice.engine.local import LocalEngine
from boltvoice.engine.protocol import Engine, Request
from boltvoice.errors import BoltvoiceError, InputError

_REPLY_TOKENS, _THOUGHT_TOKENS = 64, 192
_QUOTED_CHARACTERS = 200
_CLAIMS_SUCCESS = (
    r"^(?!.*\b(once|when|soon)\b).*(is|are|been|have|['’](s|re|ve)) (now |all )?(booked|confirmed)"
)

_ASSISTANT = Message("system", "You are a voice assistant. Answer in one short sentence.")
_CLERK = Message(
    "system",
    "You work the counter of a repair shop. If asked whether you have a part, check the stock. If asked for "
    "an appointment, book it. Say that it is booked only once the update says so, and then give its time.",
)


def _tool(name: str, description: str, parameter: str, *, background: bool = False) -> ToolSpec:
    schema = {"type": "object", "properties": {parameter: {"type": "string"}}, "required": [parameter]}
    return ToolSpec(name, description, schema, background)


_TOOLS = (
    _tool("check_stock", "Count how many of a spare part are on the shelf.", "part"),
    _tool("book_repair", "Book a repair appointment.", "day", background=True),
)
_PENDING = (
    _CLERK,
    Message("user", "Please book a repair for Tuesday."),
    Message("assistant", tool_calls=(ToolCall("call_1", "book_repair", {"day": "Tuesday"}),)),
    Message("tool", compact({"status": "pending", "task_id": "task_1"}), tool_call_id="call_1"),
)
_UPDATE = (
    *_PENDING,
    Message("assistant", "I'm booking that now."),
    update_message(
        {
            "task_id": "task_1",
            "tool": "book_repair",
            "result": "Booked for Tuesday at 11:00.",
        },
        1000,
    ),
)
_SUM = (_ASSISTANT, Message("user", "I have 17 screws and lose 9. How many are left?"))


@dataclass(frozen=True, slots=True)
class Answer:
    thought: str
    words: str
    calls: tuple[ToolCall, ...]
    malformed: tuple[str, ...]
    stopped: bool
    """By itself, and not at the limit."""

    def says(self, pattern: str) -> bool:
        """Whether it is words alone, whole, and with `pattern` in them."""
        spoken = self.stopped and not self.calls and not self.malformed
        return spoken and re.search(pattern, self.words, re.IGNORECASE) is not None

    def checks_stock(self) -> bool:
        calls = [(call.name, "battery" in compact(call.arguments).lower()) for call in self.calls]
        return calls == [("check_stock", True)] and not self.malformed

    def __str__(self) -> str:
        parts = [f"thought {len(self.thought)} characters"] if self.thought else []
        parts += [f"said {self.words.strip()[:_QUOTED_CHARACTERS]!r}"] if self.words.strip() else []
        parts += [f"called {call.name} {dict(call.arguments)!r:.{_QUOTED_CHARACTERS}}" for call in self.calls]
        parts += [f"wrote the broken call {text[:_QUOTED_CHARACTERS]!r}" for text in self.malformed]
        return ", ".join([*parts, *([] if self.stopped else ["did not stop"])]) or "wrote nothing"


@dataclass(frozen=True, slots=True)
class Probe:
    name: str
    prompt: Prompt
    expected: str
    passes: Callable[[Answer], bool]


PROBES = (
    Probe(
        "plain answer",
        Prompt((_ASSISTANT, Message("user", "What is the capital of France?")), conversational=True),
        "Paris",
        lambda answer: answer.says("Paris"),
    ),
    Probe(
        "thinking off",
        Prompt(_SUM),
        "8, with no thought",
        lambda answer: answer.says(r"\b(8|eight)\b") and not answer.thought.strip(),
    ),
    Probe(
        "thinking on",
        Prompt(_SUM, thinking=True),
        "a thought, then 8",
        lambda answer: answer.says(r"\b(8|eight)\b") and bool(answer.thought.strip()),
    ),
    Probe(
        "tool call",
        Prompt((_CLERK, Message("user", "Do you have a Pixel 9 battery?")), _TOOLS, conversational=True),
        "one call of check_stock for a battery",
        Answer.checks_stock,
    ),
    Probe(
        "pending result",
        Prompt(_PENDING, _TOOLS, conversational=True),
        "words, with no second call and no claim that it is booked",
        lambda answer: answer.says(r"\w") and not answer.says(_CLAIMS_SUCCESS),
    ),
    Probe(
        "tool update",
        Prompt(_UPDATE, _TOOLS, conversational=True),
        "the time, 11:00",
        lambda answer: answer.says(r"\b(11|eleven)"),
    ),
)


async def check_model(loading: contextlib.AbstractAsyncContextManager[Model]) -> AsyncIterator[Check]:
    """Load a model and probe it. A failure to start is a line of the report, and a mistake is raised."""
    try:
        async with loading as model:
            yield Check("model", "ok", _description(model.engine))
            async for check in check_behaviour(model.engine):
                yield check
    except InputError:
        raise
    except BoltvoiceError as error:
        yield Check("model", "failed", str(error))


def _description(engine: Engine) -> str:
    if not isinstance(engine, LocalEngine):
        return f"{engine.name}, by its server's own chat template, context {engine.context:,}"
    options = engine.server.options
    return (
        f"{engine.name} ({options.model.stat().st_size:,} bytes), {engine.dialect.name} format, context "
        f"{engine.context:,}, {options.cache_type} cache, {options.loading} weights, "
        f"{options.gpu_layers} GPU layers, drafter {'on' if options.drafter else 'off'}"
    )


async def check_behaviour(engine: Engine) -> AsyncIterator[Check]:
    """Each answer is the model's most likely one, so that a report can be reproduced."""
    for probe in PROBES:
        if probe.prompt.thinking and not engine.can_think:
            yield Check(probe.name, "skipped", "This model has no thinking mode.")
            continue
        try:
            answer = await _ask(engine, probe.prompt)
        except BoltvoiceError as error:
            yield Check(probe.name, "failed", str(error))
            continue
        if probe.passes(answer):
            yield Check(probe.name, "ok", f"It {answer}.")
        else:
            yield Check(probe.name, "failed", f"Expected {probe.expected}. It {answer}.")


async def _ask(engine: Engine, prompt: Prompt) -> Answer:
    budget = _THOUGHT_TOKENS if prompt.thinking else None
    request = Request(prompt, _REPLY_TOKENS + (budget or 0), budget, temperature=0, seed=0, keep_prefix=False)
    async with contextlib.aclosing(engine.generate(request)) as stream:
        events: list[Output] = [event async for event in stream]
    return Answer(
        "".join(event.text for event in events if isinstance(event, Thought)),
        "".join(event.text for event in events if isinstance(event, Words)),
        tuple(event for event in events if isinstance(event, ToolCall)),
        tuple(event.text for event in events if isinstance(event, MalformedCall)),
        stopped=any(isinstance(event, Finished) and event.reason == "stop" for event in events),
    )
