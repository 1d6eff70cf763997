"""The context window: the pinned instructions and tools, and the turns of the history that fit."""

import bisect
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import pydantic

from boltvoice.agent.conventions import cut, state_message, system_message
from boltvoice.agent.definition import Agent
from boltvoice.agent.history import Item
from boltvoice.agent.visit import Visit
from boltvoice.chat.messages import CURRENT_STATE, TOOL_UPDATE, Message, Prompt
from boltvoice.chat.notation import compact
from boltvoice.engine.protocol import Engine, Request, room_left
from boltvoice.settings import limits

# Shares of the room for history. Dropping a turn means prefilling all that follow it again, so it is done
# in large steps, and early enough that nobody is waiting.
_TRIM_WHEN_IDLE = 0.8
_TRIM_TO = 0.4
_RECENT_TURNS = 0.2  # These stay, however long the latest turn is, unless it would then not fit.
_LONGEST_RESULT = 0.5
_SHORTEST_RESULT = 200


@dataclass(frozen=True, slots=True)
class Options:
    """How to respond. A conversation has its usual ones, and each response may have its own."""

    agent: Agent
    max_tokens: int
    calls: Literal["auto", "none", "required"] = "auto"
    only_tool: str | None = None
    instructions: str = ""
    """For one response. They follow the history, so that nothing has to be prefilled again."""
    as_type: pydantic.TypeAdapter[Any] | None = None
    spoken: bool = True
    """Whether a voice session plays it."""
    yields_calls: bool = False
    """Whether it ends at a call that the application runs, in place of waiting for the result."""
    metadata: Any = None


class Window:
    def __init__(self, options: Options, engine: Engine, owner: Hashable = None) -> None:
        """Windows of one `owner` share a slot of the engine, and so its KV cache."""
        self.options = options
        self.engine = engine
        self._agent = agent = options.agent
        self._owner = owner
        self.system = system_message(agent.instructions)
        self.tools = tuple(tool.spec for tool in agent.tools)
        self.may_think = bool(agent.thinking) and engine.can_think
        self.always_thinks = agent.thinking is True and engine.can_think
        self._pinned = self._count([Message("user")])
        reserved = options.max_tokens + (agent.thinking_budget if self.may_think else 0)
        self.room = max(engine.context - self._pinned - reserved, (engine.context - self._pinned) // 2)

    def thinks_about(self, text: str) -> bool:
        return self.may_think and (not callable(choice := self._agent.thinking) or bool(choice(text)))

    def request(self, messages: Sequence[Message], *, thinking: bool) -> Request:
        options, budget = self.options, self._agent.thinking_budget if thinking else 0
        # A call that was required has been made once its result is there. Requiring more would never end.
        called = options.calls == "required" and bool(messages) and messages[-1].role == "tool"
        if options.instructions:
            messages = (*messages, state_message({"instructions for this reply": options.instructions}))
        return Request(
            self._prompt(messages, thinking),
            max_tokens=options.max_tokens + budget,
            thinking_budget=budget,
            calls="auto" if called else options.calls,
            only_tool=None if called else options.only_tool,
            # If the model starts to read the application's messages aloud, its reply ends there.
            stop=(CURRENT_STATE, TOOL_UPDATE),
            owner=self._owner,
        )

    def check(self, messages: Sequence[Message]) -> None:
        """Raise `ContextOverflowError` if these would not fit even with no history."""
        room_left(self._count(messages), self.engine.context)

    def checked(self) -> "Window":
        """Return itself. Raises `ContextOverflowError` if the instructions and tools alone do not fit."""
        self.check([Message("user")])
        return self

    def fits(self, messages: Sequence[Message]) -> bool:
        return self.share(messages) <= 1

    def fit(self, result: Any) -> Any:
        """Return a call's result, or if it leaves no room for the recent turns, the start of it as text."""
        whole = result if isinstance(result, str) else compact(result)
        text = cut(whole, limits().tool_result_bytes)
        while (size := len(text.encode())) > max(_SHORTEST_RESULT, self.room * _LONGEST_RESULT):
            if (excess := self.share([Message("user", text)]) / _LONGEST_RESULT) <= 1:
                break
            text = cut(text, max(_SHORTEST_RESULT, int(0.95 * size / excess)))
        return result if text == whole else text

    def make_room(self, visit: Visit, reply: Item) -> None:
        """Trim the turns before that of `reply`, and then cut that turn's results, until the reply fits."""
        history = visit.history
        if self.fits(history.messages(before=reply)):
            return
        self._trim(visit, reply.turn)
        results = [item for item in history.items if item.call or item.text.startswith(TOOL_UPDATE)]
        while not self.fits(history.messages(before=reply)):
            longest = max(results, key=lambda item: (item.turn == reply.turn) * len(item.text), default=None)
            if longest is None or longest.turn != reply.turn or len(longest.text) <= _SHORTEST_RESULT:
                if history.first_turn < reply.turn:
                    visit.trim(reply.turn, summarise=self._agent.summarise)
                return
            history.rewrite(longest, cut(longest.text, len(longest.text.encode()) * 2 // 3))

    def trim_early(self, visit: Visit) -> None:
        """Make room while nobody is waiting."""
        if self.share((*visit.history.messages(), Message("user"))) > _TRIM_WHEN_IDLE:
            self._trim(visit, visit.history.last_turn)

    def _trim(self, visit: Visit, keep: int) -> None:
        """Drop whole turns from the front, though never the turn `keep`."""
        history = visit.history
        latest = self.share((*history.messages(first_turn=keep), Message("user")))
        most = max(_TRIM_TO, latest + _RECENT_TURNS)
        count = bisect.bisect_left(
            range(history.first_turn, keep),
            True,
            key=lambda turn: self.share((*history.messages(first_turn=turn), Message("user"))) <= most,
        )
        if count:
            visit.trim(history.first_turn + count, summarise=self._agent.summarise)

    def share(self, messages: Sequence[Message]) -> float:
        """Return how much of the room for history these take."""
        return (self._count(messages) - self._pinned) / max(1, self.room)

    def _count(self, messages: Sequence[Message]) -> int:
        return self.engine.count(self._prompt(messages, self.may_think))

    def _prompt(self, messages: Sequence[Message], thinking: bool) -> Prompt:
        return Prompt((self.system, *messages), self.tools, thinking, self._agent.conversational)
