"""The conversation as the client sees it: a list of items. What the model sees is the history."""

from dataclasses import dataclass, field
from typing import Any

from boltvoice.server.realtime.outbox import Outbox
from boltvoice.server.refusals import Refusal
from boltvoice.settings import limits

_MOST_ITEMS = 2000


@dataclass(slots=True, eq=False)
class Item:
    id: str
    fields: dict[str, Any]
    status: str = "completed"
    progress: list[tuple[float, int]] = field(default_factory=list)
    """Of a spoken reply: after so many milliseconds of its sound, so many characters have been said."""

    @property
    def wire(self) -> dict[str, Any]:
        return {"id": self.id, "object": "realtime.item", "status": self.status, **self.fields}

    def cut_at(self, milliseconds: int) -> int:
        """Drop what comes after this much sound, and return the length of the text that is left."""
        part = self.fields["content"][0]
        if not self.progress or milliseconds < int(self.progress[-1][0]):
            self.progress = [mark for mark in self.progress if mark[0] <= milliseconds]
            part["transcript"] = part["transcript"][: self.progress[-1][1] if self.progress else 0]
        return len(part["transcript"])


class Items:
    """It is bounded: long after the model has lost sight of an item, the item is dropped here too."""

    def __init__(self, outbox: Outbox) -> None:
        self._outbox = outbox
        self._items: list[Item] = []
        self._sizes: dict[str, int] = {}

    def __contains__(self, item_id: str) -> bool:
        return item_id in self._sizes

    def get(self, item_id: str, purpose: str) -> Item:
        """`purpose` is a word of the error's code, by which clients tell what failed."""
        if item_id not in self:
            raise Refusal(400, f"item_{purpose}_invalid_item_id", f"There is no item {item_id!r:.80}.")
        return next(item for item in self._items if item.id == item_id)

    def has(self, kind: str, call_id: str) -> bool:
        return any(
            (item.fields["type"], item.fields.get("call_id")) == (kind, call_id) for item in self._items
        )

    def after(self, previous_id: str | None) -> list[str]:
        """The ids that would follow an item that is put behind this one. None is the end."""
        if previous_id is None:
            return []
        start = 0 if previous_id == "root" else self._items.index(self.get(previous_id, "create")) + 1
        return [item.id for item in self._items[start:]]

    def add(self, item: Item, followers: int = 0) -> None:
        self._items.insert(len(self._items) - followers, item)
        self._sizes[item.id] = len(str(item.fields))
        self.announce(item, "added")
        most = limits().request_bytes
        while len(self._items) > _MOST_ITEMS or (len(self._items) > 1 and sum(self._sizes.values()) > most):
            self.delete(self._items[0])

    def announce(self, item: Item, stage: str) -> None:
        if item.id in self:
            position = self._items.index(item)
            previous = self._items[position - 1].id if position else None
            self._outbox.send(f"conversation.item.{stage}", previous_item_id=previous, item=item.wire)

    def delete(self, item: Item) -> None:
        self._items.remove(item)
        del self._sizes[item.id]
        self._outbox.send("conversation.item.deleted", item_id=item.id)

    def clear(self) -> None:
        for item in list(self._items):
            self.delete(item)

    @property
    def last_id(self) -> str | None:
        return self._items[-1].id if self._items else None
