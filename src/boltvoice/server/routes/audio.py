"""`/v1/audio/transcriptions` and `/v1/audio/speech`"""

import asyncio
from collections.abc import AsyncGenerator
from typing import Annotated, Literal

from fastapi import APIRouter, Form, Request, UploadFile
from pydantic import BaseModel, Field
from starlette.responses import JSONResponse, PlainTextResponse, Response

from boltvoice.agent.definition import Agent
from boltvoice.errors import InputError
from boltvoice.server.http.bodies import JsonRoute
from boltvoice.server.http.streams import Stream, ahead_of_reader
from boltvoice.server.routes.audio_encoding import MEDIA_TYPES, RATE, Format, at_speed, encode
from boltvoice.server.service import Served, Service
from boltvoice.speech.audio import Audio
from boltvoice.speech.audio_files import read_audio
from boltvoice.speech.loading import synthesise, transcribe
from boltvoice.speech.text.chunker import chunks
from boltvoice.speech.text.lexicons import primary_language

router = APIRouter(prefix="/v1/audio", tags=["audio"])

_OPENAI_VOICES = frozenset(
    {"alloy", "ash", "ballad", "cedar", "coral", "echo", "fable", "marin", "nova", "onyx", "sage"}
    | {"shimmer", "verse"}
)


class TranscriptionRequest(BaseModel):
    file: UploadFile
    model: str = Field("", description="An agent's name picks its language and vocabulary.")
    language: str = Field("", description="That of any agent that is served.")
    prompt: str = Field("", max_length=4096, description="Names to expect, with commas between them.")
    response_format: Literal["json", "text", "verbose_json"] = "json"
    stream: Literal["false", "False"] = "false"


class SpeechRequest(BaseModel):
    input: str = Field(max_length=4096)
    voice: str | None = Field(None, description="An agent's name, or one from --named-voice.")
    model: str = Field("", description="An agent's name here makes its voice the default.")
    response_format: Format = "mp3"
    speed: float = Field(1, ge=0.25, le=4)
    stream_format: Literal["audio"] = "audio"
    sample_rate: Literal[24_000] | None = Field(None, description="There is only one.")


@router.post("/transcriptions")
async def create_transcription(form: Annotated[TranscriptionRequest, Form()], service: Served) -> Response:
    """The words in a recording, or none if it holds only silence or noise."""
    agent = _listener(service, form)
    names = [*form.prompt.split(","), *agent.vocabulary]
    with service.queue.place():
        audio = await asyncio.to_thread(read_audio, await form.file.read())
        recogniser = await service.speech.recogniser(agent.language, agent.recogniser)
        text = await transcribe(recogniser, audio, vocabulary=names)
    if form.response_format == "text":
        return PlainTextResponse(text)
    if form.response_format == "json":
        return JSONResponse({"text": text})
    return JSONResponse({"text": text, "language": agent.language, "duration": audio.seconds})


async def create_speech(body: SpeechRequest, request: Request, service: Served) -> Response:
    """Text in an agent's voice, 24 kHz mono. `pcm` (16-bit) is streamed clause by clause."""
    media_type = MEDIA_TYPES[body.response_format]
    clauses = _spoken(service, body)
    if body.response_format == "pcm":
        return Stream(ahead_of_reader(clauses), media_type, service.callers)
    async with service.callers.attend(request.receive):
        pcm = b"".join([clause async for clause in clauses])
    return Response(await asyncio.to_thread(encode, pcm, body.response_format), media_type=media_type)


router.add_api_route(
    "/speech",
    create_speech,
    methods=["POST"],
    route_class_override=JsonRoute,
    response_class=Response,
    responses={200: {"content": {media_type: {} for media_type in MEDIA_TYPES.values()}}},
)


def _listener(service: Service, form: TranscriptionRequest) -> Agent:
    """Only the agents' languages are offered, because each takes a recogniser's memory."""
    agents = [service.agents.get(form.model, service.default_agent), *service.agents.values()]
    for agent in agents:
        if not form.language or primary_language(form.language) == primary_language(agent.language):
            return agent
    raise InputError(f"No agent here speaks {form.language!r:.20}. Serve one that does, or give --language.")


async def _spoken(service: Service, body: SpeechRequest) -> AsyncGenerator[bytes, None]:
    agent = service.agents.get(body.model, service.default_agent)
    if chosen := service.voiced_as(agent, body.voice):
        agent = chosen
    elif body.voice is not None and body.voice not in _OPENAI_VOICES:
        agent = service.agent(body.voice)
    with service.queue.place():
        voice = await service.speech.voice(agent.language, agent.voice)
        silent = True
        for chunk in await asyncio.to_thread(chunks, body.input, agent.language, agent.pronunciations):
            if pcm := await asyncio.to_thread(_pcm, await synthesise(voice, chunk.text), body.speed):
                silent = False
                yield pcm
    if silent:
        raise InputError("input has nothing that can be said. Send some words.")


def _pcm(audio: Audio, speed: float) -> bytes:
    return at_speed(audio.resampled(RATE).to_pcm16(), speed)
