"""`/v1/realtime`: the life of one socket."""

import asyncio
import contextlib

from fastapi import APIRouter
from starlette.websockets import WebSocket, WebSocketDisconnect

from boltvoice.agent.definition import Agent
from boltvoice.agent.steered import SteeredConversation
from boltvoice.errors import BoltvoiceError
from boltvoice.server.realtime.formats import PCM_RATE
from boltvoice.server.realtime.outbox import Outbox
from boltvoice.server.realtime.session import Session
from boltvoice.server.realtime.settings import Settings
from boltvoice.server.refusals import as_refusal
from boltvoice.server.service import Served, Service
from boltvoice.voice.remote import RemoteVoice

router = APIRouter()

_SUBPROTOCOL = "realtime"


@router.websocket("/v1/realtime")
async def realtime(socket: WebSocket, service: Served, model: str = "") -> None:
    async with contextlib.AsyncExitStack() as stack:
        try:
            stack.enter_context(service.sockets.place())
            agent = _agent_called(model, service)
            steering = Settings().steering(agent, service.model.max_tokens)
            speech = await service.speech_for(agent)
            conversation = SteeredConversation(steering, service.model.engine)
        except BoltvoiceError as error:
            await socket.send_denial_response(as_refusal(error).response)
            return
        stack.push_async_callback(conversation.aclose)
        voice = await stack.enter_async_context(RemoteVoice(conversation, speech, rate=PCM_RATE))
        await socket.accept(_SUBPROTOCOL if _SUBPROTOCOL in socket.scope["subprotocols"] else None)
        outbox = Outbox()
        await _converse(socket, Session(service, agent, voice, outbox), voice, outbox)


def _agent_called(name: str, service: Service) -> Agent:
    """Frameworks send the name of one of OpenAI's models unless told otherwise. That is the first agent."""
    if service.names_the_model(name):
        return Agent("", language=service.default_agent.language, voice=service.default_agent.voice)
    return service.agents.get(name, service.default_agent)


async def _converse(socket: WebSocket, session: Session, voice: RemoteVoice, outbox: Outbox) -> None:
    """Until the client leaves, or stops reading."""

    async def read() -> None:
        while (message := await socket.receive())["type"] == "websocket.receive":
            await session.receive(message.get("text"))

    jobs = (session.narrator.follow(voice.events()), read(), outbox.deliver(socket), outbox.overflowed.wait())
    tasks = [asyncio.create_task(job) for job in jobs]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        with contextlib.suppress(WebSocketDisconnect):
            done.pop().result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
