"""The public face of a conversation. The work is done in `core.py`."""

import asyncio
import itertools
from collections.abc import AsyncIterator, Awaitable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import pydantic

from boltvoice.agent.conventions import checked_notice
from boltvoice.agent.core import Core
from boltvoice.agent.definition import Agent
from boltvoice.agent.events import Event, TurnFinished
from boltvoice.agent.response import Response
from boltvoice.agent.tools.runner import ToolRun
from boltvoice.chat.messages import Message
from boltvoice.errors import InputError


class Conversation:
    """Made by `Model.conversation`. No input blocks, and all belong on the event loop's thread."""

    def __init__(self, core: Core) -> None:
        self._core = core

    @property
    def agent(self) -> Agent:
        """The `Agent` that it was begun with, or the one that it was last handed over to."""
        return self._core.options.agent

    @property
    def messages(self) -> tuple[Message, ...]:
        """The history as the model sees it, without the instructions."""
        return self._core.history.messages()

    def events(self) -> AsyncIterator[Event]:
        """Return everything that happens from this call on, until the conversation is closed.

        Before a stored conversation's first new turn, they begin with the calls whose outcome is unknown.
        """
        self._core.begin()
        return self._core.events()

    def send(self, text: str, *, as_type: Any = None) -> Awaitable[TurnFinished]:
        """Give the agent a user's message. It answers after any turn that is under way.

        Await the result to wait for the answer, or leave it and read `events`. With `as_type`, a pydantic
        model or any type that pydantic knows, the answer is an instance in `TurnFinished.value`.
        """
        finished: asyncio.Future[TurnFinished] = asyncio.Future()
        shape = None if as_type is None else pydantic.TypeAdapter(as_type)
        options = shape and replace(self._core.options, as_type=shape)
        self._core.respond(options, to=text, on_written=partial(_resolve, finished))
        return finished

    def say(self, text: str) -> Awaitable[TurnFinished]:
        """Have the agent say exactly these words at the next pause. They enter the history like any reply."""
        finished: asyncio.Future[TurnFinished] = asyncio.Future()
        self._core.say(text, partial(_resolve, finished))
        return finished

    def set_state(self, facts: Mapping[str, object] | None = None, /, **more: object) -> None:
        """Set changing facts. The model is told before it next speaks, if they changed. None removes one."""
        self._core.visit.set_state({**(facts or {}), **more})

    def notify(self, text: str) -> None:
        """Tell the agent that something happened. It speaks about that at the next pause."""
        self._core.visit.notify(checked_notice(text))

    def approve(self, call_id: str, approved: bool = True) -> None:
        """Let a held call run, or refuse it."""
        if not (run := self._unfinished(call_id)).held:
            raise InputError(f"The call {call_id} is not waiting for approval.")
        run.approve(approved)

    def tool_result(self, call_id: str, result: object) -> None:
        """Finish a call of a `Tool` that the application runs. An exception as `result` reports a failure."""
        run = self._unfinished(call_id)
        if run.held or not run.tool.run_by_application or run.supplied.done():
            raise InputError(f"The call {call_id} is not waiting for a result.")
        run.supplied.set_result(result)

    def cancel(self, call_id: str) -> None:
        """Stop a call that is held or running."""
        self._unfinished(call_id).cancel()

    def interrupt(self, heard: str | None = None) -> None:
        """Stop the agent's reply. Calls that have begun go on, and stay in the history.

        `heard` is the start of the reply, as far as it reached the user; the history keeps only that much.
        A reply that is complete but still being played can be cut too, and any after it were not heard.
        """
        self._core.interrupt()
        if heard is not None and (latest := self._core.responses[::-1]):
            latest[1:] = itertools.takewhile(lambda earlier: earlier.followed, latest[1:])
            playing = next((one for one in latest if one.text.startswith(heard)), latest[0])
            for response in latest[: latest.index(playing) + 1]:
                response.cut(len(heard) if response is playing else 0)

    def reset(self) -> None:
        """Start afresh for the next person. Work under way finishes, but they are not told of it.

        The application's state and `data` stay. Calls that still wait for approval are refused.
        """
        self._core.reset()

    async def warm(self) -> None:
        """Prefill the instructions and tools now, so that the first answer is as quick as any."""
        await self._core.warm()

    async def settled(self) -> None:
        """Wait until every message is answered and every running call is finished and announced."""
        self._core.begin()
        await self._core.settled()

    async def aclose(self) -> None:
        """End the events, and cancel whatever still runs."""
        await self._core.aclose()

    def _unfinished(self, call_id: str) -> ToolRun:
        for run in self._core.unfinished:
            if run.call.id == call_id:
                return run
        raise InputError(f"There is no unfinished call with the id {call_id!r}.")


def _resolve(finished: "asyncio.Future[TurnFinished]", response: Response) -> None:
    if finished.done() or not (turn := response.result):
        return
    if turn.error is None:
        finished.set_result(turn)
    else:
        finished.set_exception(turn.error)
        finished.exception()  # The event reports it too, so nobody has to await this.


def core_of(conversation: Conversation) -> Core:
    """Return the core, for the rest of boltvoice."""
    return conversation._core
