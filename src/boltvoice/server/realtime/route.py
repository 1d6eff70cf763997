"""`/v1/realtime`: the life of one socket."""

import contextlib

from fastapi import APIRouter
from starlette.websockets import WebSocket

from boltvoice.agent.definition import Agent
from boltvoice.chat.messages import new_id
from boltvoice.errors import BoltvoiceError
from boltvoice.server import logs
from boltvoice.server.http.refusals import as_refusal
from boltvoice.server.realtime.formats import PCM_RATE
from boltvoice.server.realtime.session import RealtimeSession
from boltvoice.server.realtime.settings import Settings
from boltvoice.server.service import Served, Service
from boltvoice.voice.session import VoiceSession

router = APIRouter()

_SUBPROTOCOL = "realtime"


@router.websocket("/v1/realtime")
async def realtime(socket: WebSocket, service: Served, model: str = "") -> None:
    session_id = new_id("sess")
    async with contextlib.AsyncExitStack() as stack:
        try:
            stack.enter_context(service.sockets.place())
            agent = _agent_called(model, service)
            logs.set_subject(agent.name, session_id)
            options = Settings().options(agent, service.model.max_tokens)
            speech = await service.speech_for(agent)
            conversation = service.model.conversation(agent)
            stack.push_async_callback(conversation.aclose)
            voice = await stack.enter_async_context(VoiceSession(conversation, speech, rate=PCM_RATE))
            voice.core.configure(options)
        except BoltvoiceError as error:
            await socket.send_denial_response(as_refusal(error).response)
            return
        service.queue.govern(voice.core)
        await socket.accept(_SUBPROTOCOL if _SUBPROTOCOL in socket.scope["subprotocols"] else None)
        await voice.run(RealtimeSession(session_id, socket, service, agent, voice))


def _agent_called(name: str, service: Service) -> Agent:
    """Frameworks send the name of one of OpenAI's models unless told otherwise. That is the first agent."""
    if service.names_the_model(name):
        return Agent("", language=service.default_agent.language, voice=service.default_agent.voice)
    return service.agents.get(name, service.default_agent)
