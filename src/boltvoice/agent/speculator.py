"""The work that nobody is waiting for yet: prefill, a speculative response, and the summary.

Each piece replaces the last, and a turn cancels it. What it had prefilled stays in the KV cache.
"""

import asyncio
from collections.abc import Coroutine
from dataclasses import replace
from typing import Any

from boltvoice.agent.causes import UserMessage
from boltvoice.agent.conventions import user_message
from boltvoice.agent.history import Item
from boltvoice.agent.response import Response
from boltvoice.agent.summary import summarise
from boltvoice.agent.visit import Visit
from boltvoice.agent.window import Window
from boltvoice.engine.protocol import Priority, Request, Ticket
from boltvoice.scope import TaskScope


class Speculator:
    def __init__(self, scope: TaskScope) -> None:
        self.response: Response | None = None
        self.task: asyncio.Task[None] | None = None
        self._scope = scope

    def prefill(self, window: Window, visit: Visit, text: str) -> None:
        visit.refresh_state()
        ticket = Ticket(Priority.SPECULATION)
        request = _request_for(text, window, visit, window.thinks_about(text))
        self._start(window.engine.prefill(replace(request, ticket=ticket)), ticket)

    def speculate(self, response: Response, visit: Visit, text: str) -> None:
        self.cancel()
        visit.refresh_state()
        self.response = response
        response.speculate(_request_for(text, response.window, visit, response.window.thinks_about(text)))

    def use_pause(self, window: Window, visit: Visit) -> None:
        """Prefill for the next turn, and then summarise if that is due."""
        ticket = Ticket(Priority.BACKGROUND)

        def next_turn() -> Request:
            return replace(_request_for("", window, visit, window.always_thinks), ticket=ticket)

        async def work() -> None:
            await window.engine.prefill(next_turn())
            if window.options.agent.summarise and await summarise(window, visit, ticket):
                await window.engine.prefill(next_turn())

        self._start(work(), ticket)

    def take(self, message: UserMessage, window: Window, visit: Visit) -> Response | None:
        """Return the speculation if it is alive, and made the very request that this message calls for."""
        if not ((response := self.response) and response.alive and (request := response.speculated)):
            return None
        right = (
            (window.options.spoken, window.options.as_type) == (response.window.options.spoken, None)
            and not visit.history.following(message.item)
            and request == _request_for(message.text, window, visit, request.prompt.thinking, message.item)
            and window.fits(request.prompt.messages[1:])
        )
        if right:
            self.response, response.window = None, window
        return response if right else None

    def cancel(self) -> None:
        for work in (self.task, self.response):
            if work:
                work.cancel()
        self.task = self.response = None

    def _start(self, work: Coroutine[Any, Any, None], ticket: Ticket) -> None:
        self.cancel()
        self.task = self._scope.spawn(work)
        ticket.preempt = self.task.cancel


def _request_for(
    text: str, window: Window, visit: Visit, thinking: bool, before: Item | None = None
) -> Request:
    """Return the request that a user's message would lead to."""
    messages = (*visit.history.messages(before=before), *visit.context(), user_message(text.strip()))
    return window.request(messages, thinking=thinking)
