"""Playing a scenario's turns through a real conversation, as the application around it would."""

import asyncio
import contextlib
import functools
from dataclasses import dataclass, replace

from boltvoice.agent.conversation import core_of
from boltvoice.agent.definition import Agent
from boltvoice.agent.events import ApprovalNeeded, Event, ToolResult, ToolStarted, TurnFinished, TurnStarted
from boltvoice.chat.messages import ToolCall
from boltvoice.errors import InputError
from boltvoice.evals.scenarios.format import Turn
from boltvoice.evals.scenarios.loader import Scenario
from boltvoice.evals.scenarios.mocks import MockTool, canned_for
from boltvoice.evals.trial import Exchange, Trial
from boltvoice.speech.audio_files import read_audio
from boltvoice.speech.loading import load_recogniser

_recogniser = functools.cache(load_recogniser)


class ToolError(Exception):
    """A canned failure. The model sees this name."""


@dataclass(slots=True)
class _Open:
    """A call whose outcome the model has yet to be told."""

    call: ToolCall
    turn: Turn
    held: bool = False
    due: bool = False
    done: bool = False


class Player:
    def __init__(self, scenario: Scenario, agent: Agent, trial: Trial) -> None:
        """`agent` is the scenario's, `with_mock_tools`."""
        self._scenario = scenario
        self._trial = trial
        self._tools = {tool.name: tool for tool in agent.tools}
        self.conversation = trial.model().conversation(trial.agent(agent))
        self._core = core_of(self.conversation)
        self._events = self.conversation.events()
        self._open: dict[str, _Open] = {}
        # So the agent speaks first only where the script has an update or a notice.
        self._core.set_busy(True)

    async def aclose(self) -> None:
        await self.conversation.aclose()

    async def play(self, turn: Turn) -> list[Exchange]:
        """Return the turn's generations. There are none if it is the update of a call that was never made."""
        before = len(self._trial.exchanges)
        self.conversation.set_state(turn.state)
        if turn.update:
            if not await self._finish_pending(turn):
                return []
        elif turn.notice:
            self.conversation.notify(turn.notice)
        else:
            self.conversation.send(turn.user or await asyncio.to_thread(self._transcript, turn))
        self._core.set_busy(bool(turn.user or turn.audio))
        while not isinstance(event := await self._next(turn), TurnFinished):
            pass
        if event.error:
            raise event.error
        *earlier, last = self._trial.exchanges[before:]
        # The question about a held call is not generated, but it is a part of the reply.
        text = f"{last.reply.text} {self._core.responses[-1].question}".strip()
        return [*earlier, replace(last, reply=replace(last.reply, text=text))]

    def _transcript(self, turn: Turn) -> str:
        agent, path = self._scenario.agent, self._scenario.recording(turn)
        text = _recogniser(agent.language, gpu=False).transcribe(
            read_audio(path), vocabulary=agent.vocabulary
        )
        if not text.strip():
            raise InputError(f"No words were heard in {path}. Record it again.")
        return text

    async def _finish_pending(self, turn: Turn) -> bool:
        """End the oldest open call of each tool named, and say whether the agent now has news."""
        ending = []
        for name in turn.update:
            if one := next((o for o in self._open.values() if o.call.name == name and not o.due), None):
                one.due = True
                ending.append(one)
                if one.held:
                    with contextlib.suppress(InputError):  # Its time for approval has just run out.
                        self.conversation.approve(one.call.id)
                elif not one.done:
                    self._supply(one, turn)
        while not all(one.done for one in ending):
            await self._next(turn)
        return bool(ending) and self._core.visit.has_news

    async def _next(self, turn: Turn) -> Event:
        event = await anext(self._events)
        match event:
            case TurnStarted(cause=cause) if cause != "user":
                self._core.set_busy(True)
                self._open = {key: one for key, one in self._open.items() if not one.done}
            case ApprovalNeeded(call):
                self._open[call.id] = _Open(call, turn, held=True)
            case ToolStarted(call):
                one = self._open.setdefault(call.id, _Open(call, turn))
                one.held = False
                if one.due or not self._tools[call.name].background:
                    self._supply(one, turn)
            case ToolResult(call, "pending"):
                self._open.setdefault(call.id, _Open(call, turn))
            case ToolResult(call, status) if status != "held" and call.id in self._open:
                self._open[call.id].done = True
                if status in ("cancelled", "denied") or not self._tools[call.name].background:
                    del self._open[call.id]
        return event

    def _supply(self, one: _Open, turn: Turn) -> None:
        if not isinstance(self._tools[one.call.name], MockTool):
            return
        canned = canned_for(one.call, self._scenario, turn, one.turn)
        self.conversation.set_state(canned.state)
        # Another call of the same message may have cancelled either of them.
        for other in self._open.values():
            if other is not one and other.call.name in canned.cancels:
                with contextlib.suppress(InputError):
                    self.conversation.cancel(other.call.id)
        with contextlib.suppress(InputError):
            self.conversation.tool_result(
                one.call.id, ToolError(canned.fails) if canned.fails else canned.returns
            )
