"""`/v1/realtime`: the life of one socket."""

import contextlib
from typing import Any

from fastapi import APIRouter
from pydantic import TypeAdapter, ValidationError
from starlette.websockets import WebSocket

from boltvoice.agent.definition import Agent
from boltvoice.chat.messages import new_id
from boltvoice.errors import BoltvoiceError, InputError
from boltvoice.server import logs
from boltvoice.server.http.refusals import as_refusal
from boltvoice.server.realtime.formats import PCM_RATE
from boltvoice.server.realtime.session import RealtimeSession
from boltvoice.server.realtime.settings import Settings
from boltvoice.server.service import Served, Service
from boltvoice.voice.session import VoiceSession

router = APIRouter()

_SUBPROTOCOL = "realtime"
_DATA_HEADER = "Boltvoice-Data"


@router.websocket("/v1/realtime")
async def realtime(
    socket: WebSocket, service: Served, model: str = "", conversation: str = "", caller: str | None = None
) -> None:
    session_id = new_id("sess")
    async with contextlib.AsyncExitStack() as stack:
        try:
            stack.enter_context(service.sockets.place())
            agent = _agent_called(model, service)
            logs.set_subject(agent.name, session_id)
            speech = await service.speech_for(agent)
            if conversation and not service.store:
                raise InputError("This server stores no conversations. Start it with --store.")
            name = conversation or session_id if service.store else None
            opened = service.model.conversation(agent, name=name, caller=caller, data=_data_of(socket))
            stack.push_async_callback(opened.aclose)
            voice = VoiceSession(opened, speech, rate=PCM_RATE, load_speech=service.speech_for)
            await stack.enter_async_context(voice)
            voice.core.configure(Settings().options(speaking := opened.agent, service.model.max_tokens))
        except BoltvoiceError as error:
            await socket.send_denial_response(as_refusal(error).response)
            return
        service.queue.govern(voice.core)
        await socket.accept(_SUBPROTOCOL if _SUBPROTOCOL in socket.scope["subprotocols"] else None)
        await RealtimeSession(session_id, socket, service, speaking, voice).serve()


def _data_of(socket: WebSocket) -> dict[str, Any] | None:
    """It is a header, since proxies log a URL."""
    if (text := socket.headers.get(_DATA_HEADER)) is None:
        return None
    try:
        return TypeAdapter(dict[str, Any]).validate_json(text.encode("latin-1"))
    except ValidationError:
        raise InputError(f"The header {_DATA_HEADER} must hold a JSON object.") from None


def _agent_called(name: str, service: Service) -> Agent:
    """Frameworks send the name of one of OpenAI's models unless told otherwise. That is the first agent."""
    if service.names_the_model(name):
        first = service.default_agent
        return Agent("", language=first.language, voice=first.voice, recogniser=first.recogniser)
    return service.agents.get(name, service.default_agent)
