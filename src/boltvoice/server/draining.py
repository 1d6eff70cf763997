"""Letting the work that has begun come to its end, before the server stops."""

import asyncio
import contextlib
import logging
from collections.abc import Callable

from boltvoice.agent.tools.runner import ToolRun
from boltvoice.server import logs
from boltvoice.server.admission import Admission
from boltvoice.server.model import ServedModel

logger = logging.getLogger(__name__)

_REPLY_SECONDS = 3
_POLL_SECONDS = 0.05


async def drain(model: ServedModel, queue: Admission, call_seconds: float) -> None:
    """Wait up to `call_seconds` for calls and the replies that tell of them. Other replies get 3 s."""

    def running() -> list[ToolRun]:
        return [run for core in model.cores for run in core.unfinished if not run.held]

    def quiet() -> bool:
        return not queue.taken and all(core.idle and not core.replying for core in model.cores)

    loop = asyncio.get_running_loop()
    deadline = loop.time() + call_seconds
    await _until(lambda: quiet() or running(), _REPLY_SECONDS)
    if not (calls := running()):
        return
    logger.info("Stopping. Waiting up to %g s for the calls that are running: %d.", call_seconds, len(calls))
    await _until(quiet, deadline - loop.time())
    give_up_calls(model)
    await _until(quiet, _REPLY_SECONDS)


def give_up_calls(model: ServedModel) -> None:
    """Refuse each held call and cancel each running one, with a warning that names it."""
    before = logs.subject()
    for core, name in list(model.cores.items()):
        logs.set_subject(core.options.agent.name, name)
        for run in core.unfinished:
            outcome = "It was never approved, so it was not done" if run.held else "It may be half done"
            logger.warning("Stopping. Gave up the call %s of %s. %s.", run.call.id, run.call.name, outcome)
            run.approve(False)
            run.cancel()
    logs.set_subject(*before)


async def _until(condition: Callable[[], object], seconds: float) -> None:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            while not condition():
                await asyncio.sleep(_POLL_SECONDS)
