"""The history: what really happened in a conversation, as items, with a record for each change.

A call and its result are one item, so the history can be rendered at any moment, if only with "pending".
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from boltvoice.agent.events import Record
from boltvoice.chat.history import steps
from boltvoice.chat.messages import Message, ToolCall, new_id


@dataclass(eq=False, slots=True)
class Item:
    """A message, or a `call` with its result as the message. The model is not shown an empty one."""

    message: Message
    call: ToolCall | None = None
    reply: "Item | None" = None
    """The words that were generated with this call. They render as one message."""
    id: str = field(default_factory=lambda: new_id("item"))
    turn: int = -1
    """Its turn's number while it is in a history."""
    view: Any = None
    """How a client's protocol shows it. An item with a view stays after it has left the window."""

    @classmethod
    def of_call(cls, call: ToolCall, result: str, reply: "Item | None" = None) -> "Item":
        return cls(Message("tool", result, tool_call_id=call.id), call, reply)

    @property
    def text(self) -> str:
        return self.message.content

    @property
    def empty(self) -> bool:
        return not (self.call or self.text.strip())


@dataclass(frozen=True, slots=True)
class ItemRecord(Record):
    item: Item


class Added(ItemRecord): ...


class Rewritten(ItemRecord): ...


class Cut(ItemRecord): ...


class Removed(ItemRecord): ...


@dataclass(frozen=True, slots=True)
class Trimming(Record):
    """The oldest turns are about to leave the window."""

    dropped: tuple[Message, ...]


class History:
    def __init__(self, emit: Callable[[Record], None]) -> None:
        self.items: list[Item] = []
        self.first_turn = 0
        """The oldest turn in the window."""
        self.last_turn = -1
        self._emit = emit

    def messages(self, *, before: Item | None = None, first_turn: int = 0) -> tuple[Message, ...]:
        """Return what the model is shown, up to an item or to the end."""
        first = max(first_turn, self.first_turn)
        return tuple(_render(item for item in self.items[: self._index(before)] if item.turn >= first))

    def messages_of(self, turn: int) -> tuple[Message, ...]:
        return self.between(turn, turn + 1)

    def between(self, first_turn: int, end_turn: int) -> tuple[Message, ...]:
        return tuple(_render(item for item in self.items if first_turn <= item.turn < end_turn))

    def find_call(self, call_id: str) -> Item | None:
        return next((item for item in reversed(self.items) if item.call and item.call.id == call_id), None)

    def following(self, item: Item) -> list[Item]:
        return self.items[self._index(item) + 1 :]

    def add(
        self, item: Item, *, before: Item | None = None, after: Item | None = None, new_turn: bool = False
    ) -> Item:
        """Add an item to the turn of the one that it goes next to, or else at the end. Returns it."""
        if (neighbour := before or after) and neighbour in self.items:
            item.turn = max(neighbour.turn, self.first_turn)
            self.items.insert(self._index(neighbour) + (neighbour is after), item)
        else:
            self.last_turn += new_turn or self.last_turn < self.first_turn
            item.turn = self.last_turn
            self.items.append(item)
        self._emit(Added(item))
        return item

    def load(self, messages: Sequence[Message], turn: int | None = None) -> None:
        """Append past messages: all to one `turn`, or else with a new turn at each of the user's."""
        self.last_turn = self.last_turn if turn is None else turn
        for step in steps(messages):
            reply = Item(replace(step.message, tool_calls=()))
            self.add(reply, new_turn=turn is None and step.message.role == "user")
            for call, result in zip(step.message.tool_calls, step.results, strict=True):
                self.add(Item.of_call(call, result, reply))

    def rewrite(self, item: Item, text: str) -> None:
        item.message = replace(item.message, content=text)
        if item.turn >= self.first_turn:
            self._emit(Rewritten(item))

    def cut(self, item: Item, length: int) -> None:
        """Keep only the first `length` characters of an item."""
        whole, item.message = item.text, replace(item.message, content=item.text[:length])
        if item.turn >= self.first_turn and item.text != whole:
            self._emit(Cut(item))

    def remove(self, item: Item) -> None:
        if item in self.items:
            self.items.remove(item)
            self._emit(Removed(item))
            item.turn = -1

    def trim(self, first_turn: int) -> None:
        """Move the start of the window to this turn."""
        self._emit(Trimming(self.between(self.first_turn, first_turn)))
        self.first_turn = first_turn
        self.items = [item for item in self.items if item.turn >= first_turn or item.view]

    def _index(self, item: Item | None) -> int:
        return self.items.index(item) if item and item in self.items else len(self.items)


def _render(items: Iterable[Item]) -> Iterator[Message]:
    for _, group in itertools.groupby(items, key=lambda item: item.reply or item):
        first, *_ = step = list(group)
        if calls := tuple(item.call for item in step if item.call):
            yield replace(Message("assistant") if first.call else first.message, tool_calls=calls)
            yield from (item.message for item in step if item.call)
        elif not first.empty:
            yield first.message
