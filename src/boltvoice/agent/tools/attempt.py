"""A tool or a hook at work: whatever it raises is caught, and it cannot refuse to end."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from boltvoice.agent.tools.context import Host, ToolContext
from boltvoice.scope import TaskScope

logger = logging.getLogger(__name__)

Work = Callable[[ToolContext], Awaitable[object]]

_CLEANUP_SECONDS = 3.0


class Attempt:
    """Until it is `committed`, nothing that the tool asks of its context takes effect."""

    def __init__(self, name: str, work: Work, host: Host, scope: TaskScope) -> None:
        self.committed: asyncio.Future[None] = asyncio.Future()
        self.context = ToolContext(host, self.committed)
        self._name = name
        self.task = scope.spawn(self._until_abandoned(work))
        """Its result is what the tool returned or raised."""

    def cancel(self) -> None:
        self.context.cancelled.set()
        if self.task.cancel():
            timer = self.task.get_loop().call_later(_CLEANUP_SECONDS, self._abandon)
            self.task.add_done_callback(lambda _: timer.cancel())

    async def _until_abandoned(self, work: Work) -> object:
        self._work = self._run(work)
        try:
            return await self._work
        except (GeneratorExit, RuntimeError) as error:
            # One from a tool's thread passes by the handler in `_run`, and the other follows `_abandon`.
            return error

    async def _run(self, work: Work) -> object:
        try:
            return await work(self.context)
        except BaseException as error:
            if isinstance(error, asyncio.CancelledError) and self.task.cancelling():
                raise
            return error

    def _abandon(self) -> None:
        """A task that swallows its cancellation would hold up the end of the event loop."""
        logger.warning(
            "%s went on after it was cancelled, and was abandoned. Let CancelledError pass.",
            self._name,
        )
        self._work.close()
        self.task.cancel()
