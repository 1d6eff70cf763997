"""The history as a client sees it: those of its items that have a `View`."""

from dataclasses import dataclass, field
from typing import Any

from boltvoice.agent.core import Core
from boltvoice.agent.history import Item
from boltvoice.agent.response import Response
from boltvoice.server.http.refusals import Refusal
from boltvoice.server.realtime.outbox import Outbox
from boltvoice.settings import limits

_MOST_ITEMS = 2000


@dataclass(slots=True)
class View:
    """An item's fields in the protocol."""

    fields: dict[str, Any]
    status: str = "completed"
    size: int = field(init=False)

    def __post_init__(self) -> None:
        self.size = len(str(self.fields))


class ReplyView:
    """The view of the agent's message. Its text is whatever the history holds of the response."""

    def __init__(self, response: Response) -> None:
        self.response = response
        self.status, self.size = "in_progress", 0
        self.progress: list[tuple[float, int]] = []
        """After so many milliseconds of its sound, so many characters have been said."""

    @property
    def fields(self) -> dict[str, Any]:
        part = self.part(self.response.heard)
        content = [] if self.status == "in_progress" else [part | {"type": f"output_{part['type']}"}]
        return {"type": "message", "role": "assistant", "content": content}

    def part(self, text: str) -> dict[str, str]:
        spoken = self.response.window.options.spoken
        return {"type": "audio", "transcript": text} if spoken else {"type": "text", "text": text}

    def truncate(self, milliseconds: int) -> None:
        """Cut the response at the last whole word before this point of its sound."""
        if self.progress and milliseconds < int(self.progress[-1][0]):
            self.response.cut(max((said for at, said in self.progress if at <= milliseconds), default=0))


def wire(item: Item) -> dict[str, Any]:
    return {"id": item.id, "object": "realtime.item", "status": item.view.status, **item.view.fields}


def _call_id(item: Item) -> str | None:
    return item.view.fields["call_id"] if item.view.fields["type"] == "function_call" else None


class Items:
    def __init__(self, core: Core, outbox: Outbox) -> None:
        self._core = core
        self._outbox = outbox

    @property
    def shown(self) -> list[Item]:
        return [item for item in self._core.history.items if item.view]

    def get(self, item_id: str, purpose: str) -> Item:
        """Return an item, or raise a `Refusal` whose code has the word `purpose`."""
        for item in self.shown:
            if item.id == item_id:
                return item
        raise Refusal(400, f"item_{purpose}_invalid_item_id", f"There is no item {item_id!r:.80}.")

    def call(self, call_id: str) -> Item | None:
        return next((item for item in self.shown if _call_id(item) == call_id), None)

    def follower(self, previous_id: str | None) -> Item | None:
        """Return the item in front of which a new one goes, or None for the end."""
        if previous_id is None:
            return None
        start = 0 if previous_id == "root" else self.shown.index(self.get(previous_id, "create")) + 1
        return next(iter(self.shown[start:]), None)

    def previous_id(self, item: Item) -> str | None:
        position = (shown := self.shown).index(item)
        return shown[position - 1].id if position else None

    def announce(self, item: Item, *stages: str) -> None:
        """Send `conversation.item.added` or `.done`, and delete the oldest items if there are too many."""
        shown = self.shown
        for stage in stages if item in shown else ():
            previous = self.previous_id(item)
            self._outbox.send(f"conversation.item.{stage}", previous_item_id=previous, item=wire(item))
        most = limits().request_bytes
        while len(shown) > _MOST_ITEMS or (len(shown) > 1 and sum(one.view.size for one in shown) > most):
            self._core.remove(shown.pop(0))
