"""Replies to BFCL's questions that are right, and ones that differ from a right one in a single way."""

import random
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from boltvoice.chat.messages import ToolCall
from boltvoice.evals.suites.bfcl import Question
from boltvoice.evals.suites.bfcl_answers import Answer
from boltvoice.evals.suites.bfcl_functions import tool_name
from boltvoice.tasks.task import Reply


def right_call(answer: Answer, rng: random.Random) -> ToolCall:
    """It takes any of the accepted values, and may leave out what is optional."""
    return ToolCall("", tool_name(answer.function.name), _chosen(answer.accepted, rng))


def near_misses(question: Question, rng: random.Random) -> Iterator[Reply]:
    calls = tuple(right_call(answer, rng) for answer in question.answers)
    stray = ToolCall("", rng.choice(question.prompt.tools).name, {})
    yield Reply("Here you are.")
    yield Reply(calls=calls, malformed=('{"name": ',))
    yield Reply(calls=(*calls, stray))
    if not calls:
        return
    at = rng.randrange(len(calls))
    before, call, after = calls[:at], calls[at], calls[at + 1 :]
    for whole in (calls, calls[::-1], (*before, *after), (*calls, call), (call,) * len(calls)):
        yield Reply(calls=whole)

    declared = question.answers[at].function.parameters.properties or {}
    unasked = ({**call.arguments, name: ""} for name in declared if name not in call.arguments)
    changes = [
        *(replace(call, name=name) for name in (stray.name, call.name.upper(), call.name.replace("_", "."))),
        *(replace(call, arguments=arguments) for arguments in (*_changed(call.arguments, rng), *unasked)),
    ]
    for changed in changes:
        yield Reply(calls=(*before, changed, *after))


def _chosen(accepted: Any, rng: random.Random) -> Any:
    if isinstance(accepted, list):
        return [_chosen(item, rng) for item in accepted]
    if not isinstance(accepted, dict):
        return accepted
    picks = {
        key: rng.choice(values) if isinstance(values, list) else values for key, values in accepted.items()
    }
    return {key: _chosen(value, rng) for key, value in picks.items() if value != ""}


def _changed(value: Any, rng: random.Random) -> Iterator[Any]:
    """Values close to `value`, each changed in one place at any depth."""
    match value:
        case bool():
            yield from (not value, int(value), str(value).lower())
        case int():
            yield from (value + 1, -value, float(value), str(value), bool(value))
        case float():
            yield from (value + 1e-9, value * 100, round(value), str(value))
        case str():
            yield from (value.upper(), f" {value}.", f"{value}s", f"{value}!", f"{value}\n", value[:-1], "")
            yield from (value.replace(" ", "_"), value.replace("'", '"'), f"'{value}'", len(value))
        case list():
            yield from ([], value[::-1], value[:-1], value + value[-1:], str(value), *value[:1])
            for at in rng.sample(range(len(value)), min(1, len(value))):
                yield from ([*value[:at], item, *value[at + 1 :]] for item in _changed(value[at], rng))
        case dict():
            yield from ({}, {**value, "extra": 1}, dict(reversed(value.items())))
            for key, part in value.items():
                rest = {other: item for other, item in value.items() if other != key}
                yield from (rest, {**rest, key.upper(): part})
                yield from ({**value, key: item} for item in (None, [part], *_changed(part, rng)))
