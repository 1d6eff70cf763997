"""Validates a history: every tool call must be followed at once by its result."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from boltvoice.chat.messages import TOOL_UPDATE, Message
from boltvoice.errors import InputError

_PENDING_PATTERN = (
    'For a slow tool, answer the call at once with {"status":"pending","task_id":"task_1"}, '
    f'and send the outcome later as a user message that begins "{TOOL_UPDATE}".'
)


@dataclass(frozen=True, slots=True)
class Step:
    """A message, and the result of each of its calls in the order of the calls."""

    message: Message
    results: tuple[str, ...] = ()


def steps(messages: Sequence[Message]) -> list[Step]:
    """Pair each call with its result, by id or else by position.

    Raises `InputError`, naming the message, for a result without a call or a call without a result.
    """
    paired = []
    index = 0
    while index < len(messages):
        message = messages[index]
        if message.role == "tool":
            raise _stray(index)
        results = _results(messages, index) if message.tool_calls else ()
        paired.append(Step(message, results))
        index += 1 + len(results)
    return paired


def _results(messages: Sequence[Message], caller: int) -> tuple[str, ...]:
    calls = messages[caller].tool_calls
    waiting = defaultdict(list)
    for position, call in reversed(list(enumerate(calls))):
        waiting[call.id].append(position)
    results: dict[int, str] = {}
    for index in range(caller + 1, min(caller + 1 + len(calls), len(messages))):
        message = messages[index]
        if message.role != "tool":
            break
        positions = waiting[message.tool_call_id or calls[len(results)].id] or waiting[""]
        if not positions:
            raise _stray(index)
        results[positions.pop()] = message.content
    for position, call in enumerate(calls):
        if position not in results:
            raise InputError(
                f"messages[{caller}] calls {call.name} (id {call.id!r}), and no result follows. "
                f"Put a tool message for each call right after it. {_PENDING_PATTERN}"
            )
    return tuple(results[position] for position in range(len(calls)))


def _stray(index: int) -> InputError:
    return InputError(
        f"messages[{index}] is a tool message that answers no call. A result must come right after "
        f"the assistant message that made its call, with that call's id. {_PENDING_PATTERN}"
    )
