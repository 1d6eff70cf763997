"""What a client may choose about a reply, and the window and the turn that follow those choices."""

import asyncio
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from boltvoice.agent.conventions import state_message
from boltvoice.agent.definition import Agent
from boltvoice.agent.draft import Draft
from boltvoice.agent.events import Event, ToolResult, TurnStarted
from boltvoice.agent.turn import Cue, Turn
from boltvoice.agent.visit import Visit
from boltvoice.agent.window import Window
from boltvoice.chat.messages import Message, new_id
from boltvoice.engine.protocol import Engine, Request


def new_message_id() -> str:
    return new_id("item")


@dataclass(frozen=True, slots=True)
class Steering:
    agent: Agent
    max_tokens: int
    calls: Literal["auto", "none", "required"] = "auto"
    only_tool: str | None = None
    spoken: bool = True
    direction: str = ""
    """Instructions for one reply. They follow the history, so that nothing has to be read again."""
    metadata: Any = None
    """The client's own, which comes back in `Responding`."""


@dataclass(frozen=True, slots=True)
class Responding(Event):
    """Comes just before `TurnStarted`. The turn's words enter the history under `reply_id`."""

    steering: Steering
    reply_id: str = field(default_factory=new_message_id)


class SteeredWindow(Window):
    def __init__(self, steering: Steering, engine: Engine, owner: Hashable) -> None:
        super().__init__(steering.agent, engine, steering.max_tokens, owner)
        self._steering = steering

    def request(self, messages: Sequence[Message], *, thinking: bool) -> Request:
        steering = self._steering
        # A call that was required has been made once its result is there. Requiring more would never end.
        satisfied = steering.calls == "required" and bool(messages) and messages[-1].role == "tool"
        if steering.direction:
            messages = (*messages, state_message({"instructions for this reply": steering.direction}))
        request = super().request(messages, thinking=thinking)
        return request if satisfied else replace(request, calls=steering.calls, only_tool=steering.only_tool)


class SteeredTurn(Turn):
    """It ends at a call that the client runs. The next, if it has no message or news, goes on from there."""

    def __init__(
        self,
        cue: Cue,
        responding: Responding,
        visit: Visit,
        window: Window,
        draft: Callable[[Request], Draft],
        emit: Callable[[Event], None],
        *,
        supplied: list[ToolResult],
    ) -> None:
        """`supplied` are the results that the client has given since the user last spoke."""
        self.responding = responding
        self._supplied = supplied
        agent = responding.steering.agent
        self._handed = {tool.name for tool in agent.tools if tool.run_by_application and not tool.background}
        # As background tools they get a pending result at once, and the turn does not wait for them.
        tools = [
            replace(tool, background=True) if tool.name in self._handed else tool for tool in agent.tools
        ]
        emit(responding)
        super().__init__(cue, replace(agent, tools=tools), visit, window, draft, emit)

    def _open(self) -> None:
        if self.cue.text is not None or self._visit.has_news:
            super()._open()
            return
        self._emit(TurnStarted("update", ""))
        self.in_history = True
        self._calls.announced = list(self._supplied)
        asked = [message.content for message in self._visit.history.messages() if message.role == "user"]
        self._thinking = self._window.thinks_about(asked[-1] if asked else "")

    async def _hands_over(self) -> bool:
        await asyncio.sleep(0)  # The calls start, so `ToolStarted` comes before the turn's end.
        results = self._calls.results.values()
        return any(result.status == "pending" and result.call.name in self._handed for result in results)

    def _record(self, message: Message) -> None:
        super()._record(replace(message, id=self.responding.reply_id))
