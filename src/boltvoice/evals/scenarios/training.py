"""A scenario's turns as tasks for training.

A task needs a fixed past. So the scenario is played once with a model that does just what is expected, and
the prompts that the conversation makes along the way are the tasks' own.
"""

import asyncio
import contextlib
import itertools
from collections import deque
from collections.abc import AsyncGenerator, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import NoneType
from typing import Any

from boltvoice.chat.messages import Prompt, Schema, ToolCall
from boltvoice.chat.notation import compact
from boltvoice.chat.output import Finished, Output, Usage, Words
from boltvoice.engine.protocol import Request
from boltvoice.evals.expectations import Expect, check, check_calls
from boltvoice.evals.phrases import alternatives
from boltvoice.evals.scenarios.format import Turn
from boltvoice.evals.scenarios.loader import Scenario, tools_of
from boltvoice.evals.scenarios.player import Player
from boltvoice.evals.trial import Mode, Trial
from boltvoice.tasks.task import Reply, Task, Verdict
from boltvoice.yaml_fields import read_scalar

_KINDS = {"boolean": bool, "integer": int, "number": float, "null": NoneType}


def tasks_of(scenario: Scenario) -> list[Task]:
    """A task for each turn that rules can check, of kind `words`; or two, `call` and `result`, if it calls.

    Judged criteria are left out, and no tool runs.
    """
    with ThreadPoolExecutor(1) as thread:  # The caller may have an event loop of its own.
        return thread.submit(asyncio.run, _tasks(scenario)).result()


class ReferenceEngine:
    """An engine that makes a turn's expected calls, and then says its `example`."""

    name, context, can_think, metered = "exemplar", 1 << 30, False, False

    def __init__(self, scenario: Scenario) -> None:
        tools = tools_of(scenario.agent).values()
        self._schemas = {tool.name: tool.parameters for tool in tools}
        self._confirmed = {tool.name for tool in tools if tool.confirm is True}
        self._numbers = itertools.count(1)
        self._messages: deque[Sequence[Output]] = deque()

    def learn(self, turn: Turn) -> None:
        calls = [
            ToolCall(f"call_{next(self._numbers)}", name, _instance(arguments, self._schemas[name]))
            for name, arguments in (turn.expect.calls if turn.expect else ())
        ]
        said = ", ".join(map(_first, turn.expect.says if turn.expect else ()))
        words = [Words(turn.example or f"{said or 'Okay'}.")]
        asks = any(call.name in self._confirmed for call in calls)  # The product words that question.
        self._messages = deque(filter(None, (calls, [] if asks else words)))

    def count(self, prompt: Prompt) -> int:
        return 0

    async def generate(self, request: Request) -> AsyncGenerator[Output, None]:
        for output in (*self._messages.popleft(), Finished("stop", Usage())):
            yield output

    async def prefill(self, request: Request) -> None:
        """There is nothing to read."""

    async def aclose(self) -> None:
        """Nothing is held."""


async def _tasks(scenario: Scenario) -> list[Task]:
    exemplar = ReferenceEngine(scenario)
    trial = Trial(exemplar, Mode(False, scenario.agent.conversational), seed=0, max_tokens=1)
    tasks: list[Task] = []
    # An expected call may leave out arguments that the tool requires.
    async with contextlib.aclosing(Player(scenario, trial, checked=False)) as player:
        for number, turn in enumerate(scenario.script.turns, 1):
            exemplar.learn(turn)
            prompts = [exchange.prompt for exchange in await player.play(turn) if exchange.prompt.messages]
            if turn.expect and turn.expect.has_rules and prompts:
                tasks += _of_turn(f"{scenario.id}/{number}", turn.expect, prompts)
    return tasks


def _of_turn(name: str, expect: Expect, prompts: Sequence[Prompt]) -> Iterator[Task]:
    if expect.calls:
        yield Task(
            f"{name}/call", "scenarios", "call", prompts[0], partial(_verify_calls, expect, prompts[0])
        )
        if len(prompts) == 1:  # The call was held or had its own words, so the model wrote no more.
            return
    kind = "result" if expect.calls else "words"
    text_verifier = expect.model_copy(update={"call": [], "no_call": not expect.may_call})
    yield Task(
        f"{name}/{kind}", "scenarios", kind, prompts[-1], partial(_verify_words, text_verifier, prompts[-1])
    )


def _verify_calls(expect: Expect, prompt: Prompt, reply: Reply) -> Verdict:
    """Several calls may also be made one after another, and then only the first is due."""
    first = expect.model_copy(update={"call": [dict(expect.calls[:1])]})
    return max(
        (check_calls(each, reply, prompt) for each in (expect, first)), key=lambda verdict: verdict.credit
    )


def _verify_words(expect: Expect, prompt: Prompt, reply: Reply) -> Verdict:
    """A call that is allowed puts the words off until its result has come."""
    return check_calls(expect, reply, prompt) if reply.calls else check(expect, reply, prompt)


def _first(pattern: str) -> str:
    return " ".join(alternatives(pattern)[0].replace("*", " ").split())


def _instance(expected: Any, schema: Schema) -> Any:
    """Return a value that fits what is expected, of the type that the tool takes."""
    schema = schema if isinstance(schema, Mapping) else {}
    if isinstance(expected, Mapping):
        return {key: _instance(v, schema.get("properties", {}).get(key, {})) for key, v in expected.items()}
    if isinstance(expected, list):
        return [_instance(item, schema.get("items", {})) for item in expected]
    declared = str(schema.get("type"))
    if isinstance(expected, str):
        return read_scalar(_first(expected), [_KINDS.get(declared, str)])
    return compact(expected) if declared == "string" else expected
