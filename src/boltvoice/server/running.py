"""A server's life: open the port, load, answer, stop."""

import asyncio
import contextlib
import logging
import signal
from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager

from boltvoice.agent.model import Model
from boltvoice.errors import BoltvoiceError, ContextOverflowError, InputError
from boltvoice.server.app import create_app
from boltvoice.server.http.guard import Access
from boltvoice.server.http.listener import listen
from boltvoice.server.service import RECIPE_NAME, Service

logger = logging.getLogger(__name__)

_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGBREAK") if hasattr(signal, name)]


async def run(
    service: Service,
    loading: AbstractAsyncContextManager[Model],
    access: Access,
    host: str,
    port: int,
    *,
    lazy_speech: bool,
) -> None:
    """Serve until a signal says to stop. The port closes before the model does."""
    access.check_address(host)
    with contextlib.suppress(asyncio.CancelledError), _cancelled_by_signal():
        async with (
            contextlib.AsyncExitStack() as loaded,
            listen(create_app(service, access), host, port) as url,
        ):
            logger.info("loading  %s", url)
            try:
                model = await loaded.enter_async_context(loading)
                await _warm(service, model)
                if not lazy_speech:
                    await _load_speech(service)
                service.start(model)
                names = ", ".join([RECIPE_NAME, *service.agents])
                logger.info("ready  %s  %s on %s", url, names, model.name)
                await asyncio.Event().wait()
            finally:
                await service.stop()


async def _warm(service: Service, model: Model) -> None:
    """The default agent comes last, so that it is the one still in a slot."""
    for name, agent in reversed(service.agents.items()):
        try:
            async with contextlib.aclosing(model.conversation(agent)) as conversation:
                await conversation.warm()
        except ContextOverflowError as error:
            logger.warning("The agent %s cannot answer. %s", name, error)


async def _load_speech(service: Service) -> None:
    for name, agent in service.agents.items():
        try:
            await service.speech_for(agent)
        except InputError:
            raise
        except BoltvoiceError as error:
            logger.warning("The agent %s has no speech, so no page and no Realtime for now. %s", name, error)


@contextlib.contextmanager
def _cancelled_by_signal() -> Iterator[None]:
    """The first signal cancels the current task. A second ends the process at once."""
    task = asyncio.current_task()
    assert task is not None

    def stop(*_: object) -> None:
        for number in _STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        task.get_loop().call_soon_threadsafe(task.cancel)

    earlier = {number: signal.signal(number, stop) for number in _STOP_SIGNALS}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
