"""Changes that a client makes to a history, by the ids of its messages.

Each keeps the rule that a call is followed at once by its result.
"""

from collections.abc import Callable, Collection
from dataclasses import replace

from boltvoice.agent.history import History
from boltvoice.chat.messages import Message


def insert(history: History, messages: list[Message], before: Collection[str]) -> None:
    """Put these in front of the first message that has one of those ids, or else at the end."""
    for turn in history.turns:
        for position, message in enumerate(turn):
            if message.id in before:
                turn[position:position] = messages
                return
    if messages[0].role == "user" or not history.turns:
        history.begin_turn(*messages)
    else:
        history.add(*messages)


def shorten(history: History, message_id: str, length: int) -> None:
    """Keep the first `length` characters of a message, or of a reply that calls have split into several."""

    def shortened(message: Message) -> Message | None:
        nonlocal length
        if message.id != message_id:
            return message
        kept = replace(message, content=message.content[:length])
        length -= len(kept.content)
        return kept if kept.content.strip() or kept.tool_calls else None

    _change_each(history, shortened)


def remove_call(history: History, call_id: str) -> None:
    def without(message: Message) -> Message | None:
        if message.tool_call_id == call_id:
            return None
        others = tuple(call for call in message.tool_calls if call.id != call_id)
        if len(others) == len(message.tool_calls):
            return message
        return replace(message, tool_calls=others) if others or message.content.strip() else None

    _change_each(history, without)


def set_result(history: History, call_id: str, result: str) -> None:
    _change_each(history, lambda m: replace(m, content=result) if m.tool_call_id == call_id else m)


def nothing_follows(history: History, call_id: str) -> bool:
    """Whether a call's result is among those that end the history, so that the model has yet to read it."""
    for message in reversed(history.messages()):
        if message.role != "tool":
            break
        if message.tool_call_id == call_id:
            return True
    return False


def _change_each(history: History, change: Callable[[Message], Message | None]) -> None:
    turns = [[kept for message in turn if (kept := change(message))] for turn in history.turns]
    history.turns = [turn for turn in turns if turn]
