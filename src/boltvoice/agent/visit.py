"""One person's time with the agent: everything that a reset forgets."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from boltvoice.agent.aftermath import Aftermath
from boltvoice.agent.conventions import plain_data, state_message, update_message
from boltvoice.agent.events import Event
from boltvoice.agent.history import History
from boltvoice.agent.tasks import Task, Tasks
from boltvoice.chat.messages import Message
from boltvoice.settings import limits


class Visit:
    def __init__(
        self, state: dict[str, Any], data: Any, emit: Callable[[Event], None], wake: Callable[[], None]
    ) -> None:
        """`state` is the application's, and `wake` is called when the agent has something to announce."""
        self.data = data
        self.history = History()
        self.tasks = Tasks(emit, wake)
        self.aftermath = Aftermath()
        self.notices: list[str] = []
        self.asked: list[Task] = []
        """The held calls that the latest turn asked about. Only the next message can be a yes to them."""
        self._wake = wake
        self._state = state
        self._tool_state: dict[str, Any] = {}
        self._told: dict[str, Any] | None = {}

    def set_state(self, facts: Mapping[str, object]) -> None:
        self._state.update(plain_data(dict(facts)))
        for key in facts:
            self._tool_state.pop(key, None)
            if self._state.get(key) is None:
                self._state.pop(key, None)

    def set_tool_state(self, facts: Mapping[str, object]) -> None:
        self._tool_state.update(plain_data(dict(facts)))

    def notify(self, text: str) -> None:
        self.notices.append(text)
        self._wake()

    def cancel_tool(self, name: str) -> None:
        for task in [task for task in self.tasks.unfinished if task.call.name == name]:
            self.tasks.cancel(task)

    @property
    def has_news(self) -> bool:
        """Whether the agent has a reason to speak first. A call that someone stopped is none."""
        return bool(self.notices) or not all(map(_is_quiet, self.tasks.untold))

    def quiet_updates(self) -> list[Task]:
        return list(filter(_is_quiet, self.tasks.untold))

    def briefing(self, updates: list[Task], notices: list[str]) -> list[Message]:
        """What the application tells the model: the updates, and then the state if it is news."""
        bodies = (*self.aftermath.updates, *(task.update for task in updates))
        messages = [update_message(body, limits().tool_result_bytes) for body in bodies]
        facts = self._facts()
        extra: dict[str, object] = {}
        if self._told is None and self.tasks.unfinished:
            extra["pending tasks"] = [
                {"task_id": task.id, "tool": task.call.name, "arguments": task.call.arguments}
                for task in self.tasks.unfinished
            ]
        if notices:
            extra["this just happened, so speak first"] = " ".join(notices)
        if extra or facts != (self._told or {}):
            messages.append(state_message(facts | extra))
        return messages

    def mark_told(self, updates: list[Task], notices: list[str]) -> None:
        """That briefing has entered the history."""
        self._told = self._facts()
        self.aftermath.updates = []
        self.tasks.untold = [task for task in self.tasks.untold if task not in updates]
        del self.notices[: len(notices)]

    def drop_oldest(self, turns: int) -> None:
        """Forget old turns. The state and pending tasks may have gone with them, so they are told again."""
        self.history.drop_oldest(turns)
        self._told = None

    def snapshot(self) -> dict[str, Any]:
        """What `restore` needs beside the turns. These keys are part of the store's format."""
        return {
            "first_turn": self.history.dropped,
            "tasks_started": self.tasks.started,
            "tool_state": dict(self._tool_state),
            "told": self._told,
        }

    def restore(self, turns: Sequence[Sequence[Message]], snapshot: Mapping[str, Any]) -> None:
        self.history.turns = list(map(list, turns))
        self.history.dropped = snapshot["first_turn"]
        self.tasks.started = snapshot["tasks_started"]
        self._tool_state = dict(snapshot["tool_state"])
        self._told = snapshot["told"]

    def _facts(self) -> dict[str, Any]:
        return {key: value for key, value in (self._state | self._tool_state).items() if value is not None}


def _is_quiet(task: Task) -> bool:
    return task.so_far.status in ("cancelled", "denied")
