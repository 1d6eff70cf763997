"""What the model is shown of a conversation: the pinned instructions and tools, and the turns that fit."""

import bisect
from collections.abc import Hashable, Sequence

from boltvoice.agent.conventions import cut, system_message
from boltvoice.agent.definition import Agent
from boltvoice.agent.visit import Visit
from boltvoice.chat.messages import CURRENT_STATE, TOOL_UPDATE, Message, Prompt
from boltvoice.engine.protocol import Engine, Request, room_left

# Shares of the room for history. Dropping a turn means reading all that follow it again, so it is done in
# large steps, and early enough that nobody is waiting.
_TRIM_WHEN_IDLE = 0.8
_TRIM_TO = 0.4
_SHORTEST_RESULT = 200


class Window:
    def __init__(self, agent: Agent, engine: Engine, max_tokens: int, owner: Hashable = None) -> None:
        """Windows of one `owner` share a slot of the engine."""
        self._agent = agent
        self._engine = engine
        self._max_tokens = max_tokens
        self.system = system_message(agent.instructions)
        self.tools = tuple(tool.spec for tool in agent.tools)
        self._owner = owner or object()
        self._pinned = self._count([Message("user")])
        reserved = max_tokens + (agent.thinking_budget if agent.thinking and engine.can_think else 0)
        self._room = max(engine.context - self._pinned - reserved, (engine.context - self._pinned) // 2)

    def thinks_about(self, text: str) -> bool:
        choice = self._agent.thinking
        return self._engine.can_think and bool(choice(text) if callable(choice) else choice)

    def request(self, messages: Sequence[Message], *, thinking: bool) -> Request:
        return Request(
            self._prompt(messages, thinking),
            max_tokens=self._max_tokens + (self._agent.thinking_budget if thinking else 0),
            thinking_budget=self._agent.thinking_budget if thinking else 0,
            # If the model starts to read the application's messages aloud, its reply ends there.
            stop=(CURRENT_STATE, TOOL_UPDATE),
            owner=self._owner,
        )

    def check(self, messages: Sequence[Message]) -> None:
        """Raise if these would not fit even with no history."""
        room_left(self._count(messages), self._engine.context)

    def fit(self, visit: Visit) -> None:
        """Make room for a reply to the latest turn."""
        history = visit.history
        if self._share(history.messages()) <= 1:
            return
        self._trim(visit)
        while self._share(history.messages()) > 1:
            turn = history.turns[-1]
            results = [m for m in turn if m.role == "tool" or m.content.startswith(TOOL_UPDATE)]
            longest = max(results, key=lambda message: len(message.content), default=None)
            if longest is None or len(longest.content) <= _SHORTEST_RESULT:
                return
            history.rewrite(longest, cut(longest.content, len(longest.content.encode()) * 2 // 3))

    def tidy(self, visit: Visit) -> None:
        """Make room ahead of need."""
        if self._share((*visit.history.messages(), Message("user"))) > _TRIM_WHEN_IDLE:
            self._trim(visit)

    def _trim(self, visit: Visit) -> None:
        """Drop whole turns from the front, though never the latest."""
        history = visit.history
        count = bisect.bisect_left(
            range(len(history.turns) - 1),
            True,
            key=lambda first: self._share((*history.messages(first), Message("user"))) <= _TRIM_TO,
        )
        if count:
            visit.drop_oldest(count)

    def _share(self, messages: Sequence[Message]) -> float:
        return (self._count(messages) - self._pinned) / max(1, self._room)

    def _count(self, messages: Sequence[Message]) -> int:
        return self._engine.count(
            self._prompt(messages, bool(self._agent.thinking) and self._engine.can_think)
        )

    def _prompt(self, messages: Sequence[Message], thinking: bool) -> Prompt:
        return Prompt((self.system, *messages), self.tools, thinking, self._agent.conversational)
