"""Going on past a speculation's calls of read-only tools: running them, and generating from their results.

None of it shows. A committed response makes its calls and its request as usual, and finds them under way.
"""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Iterator, Sequence
from dataclasses import replace

from boltvoice.agent.conventions import result_text
from boltvoice.agent.definition import Agent
from boltvoice.agent.events import ToolResult
from boltvoice.agent.tools.attempt import Attempt
from boltvoice.agent.tools.runner import ToolRunner
from boltvoice.agent.tools.say import Say
from boltvoice.agent.window import Window
from boltvoice.chat.messages import Message
from boltvoice.chat.output import Output
from boltvoice.engine.protocol import Request

# An iterator can be read only once, which is for the committed call to do.
_NOT_GONE_ON_FROM = (BaseException, Say, Agent, Iterator)


class Lookahead:
    def __init__(self, window: Window, tools: ToolRunner, speculated: Request, reply: Message) -> None:
        """`reply` is what the request `speculated` gave, with its calls."""
        self.attempts: dict[str, Attempt] = {}
        """By call id. Whoever takes one out owns it."""
        for call in reply.tool_calls:
            if attempt := tools.start_early(call, window.options.agent.tools):
                self.attempts[call.id] = attempt
        self._tools = tools
        self._request: Request | None = None
        self._outputs: asyncio.Queue[Output | Exception | None] = asyncio.Queue()
        self._work = tools.scope.spawn(self._go_on(window, speculated, reply, list(self.attempts.values())))

    def outputs_for(self, request: Request) -> AsyncGenerator[Output, None] | None:
        """Return the generation if it is that of this request. Otherwise it is cancelled."""
        under_way, self._request = self._request, None
        if request == under_way:
            return self._replay()
        self._work.cancel()
        return None

    def cancel(self) -> None:
        self._work.cancel()
        for attempt in self.attempts.values():
            attempt.cancel()

    async def _go_on(self, window: Window, first: Request, reply: Message, runs: Sequence[Attempt]) -> None:
        if len(runs) < len(reply.tool_calls):
            return
        messages = [*first.prompt.messages[1:], reply]
        for call, attempt in zip(reply.tool_calls, runs, strict=True):
            await asyncio.wait([attempt.task])
            if attempt.task.cancelled() or isinstance(value := attempt.task.result(), _NOT_GONE_ON_FROM):
                return
            with contextlib.suppress(Exception):  # The committed call will report it.
                text = result_text(ToolResult(call, "ok", self._tools.result_of(value)))
                messages.append(Message("tool", text, tool_call_id=call.id))
        self._request = request = window.request(messages, thinking=first.prompt.thinking)
        try:
            async with contextlib.aclosing(
                window.engine.generate(replace(request, ticket=first.ticket))
            ) as outputs:
                async for output in outputs:
                    self._outputs.put_nowait(output)
        except Exception as error:
            self._outputs.put_nowait(error)
        self._outputs.put_nowait(None)

    async def _replay(self) -> AsyncGenerator[Output, None]:
        while output := await self._outputs.get():
            if isinstance(output, Exception):
                raise output
            yield output
