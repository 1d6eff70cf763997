"""The `openai` package's Realtime client, with the strictness that it lacks."""

import asyncio
import base64
import json

import numpy as np
from openai.types.realtime import RealtimeServerEvent
from pydantic import TypeAdapter

from boltvoice.speech.audio import Audio

RATE = 24_000
TEXT = {"output_modalities": ["text"]}
MANUAL = {"audio": {"input": {"turn_detection": None}}}
WEATHER = {
    "type": "function",
    "name": "get_weather",
    "description": "The weather in a city.",
    "parameters": {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
}
STORY = (
    "Once upon a time there was a small shop, and it stood at the end of a long road. "
    "Every morning the keeper opened the door, swept the floor and counted the parts. "
    "Nobody ever came before noon."
)

_SERVER_EVENT = TypeAdapter(RealtimeServerEvent)


def silence(seconds):
    return Audio(np.zeros(int(seconds * RATE)), RATE)


def sound_of(events):
    deltas = [event["delta"] for event in events if event["type"] == "response.output_audio.delta"]
    return Audio.from_pcm16(b"".join(map(base64.b64decode, deltas)), RATE)


async def hear_for(caller, seconds):
    """Listen to a reply that is under way, and return its item's id."""
    events = []
    while sound_of(events).seconds < seconds:
        events += await caller.until("response.output_audio.delta")
    return events[-1]["item_id"]


def kinds(events):
    """Their types, with each run of one type given once."""
    types = [event["type"] for event in events]
    return [kind for kind, before in zip(types, [None, *types], strict=False) if kind != before]


def history(request):
    """What the model was shown, after its instructions."""
    return [(message.role, message.content) for message in request.prompt.messages[1:]]


class Caller:
    def __init__(self, connection):
        self.connection = connection
        self.seen = []

    async def send(self, kind, **fields):
        await self.connection.send({"type": kind, **fields})

    async def until(self, kind):
        """The events up to the next of this type. Each is checked against OpenAI's own schema."""
        start = len(self.seen)
        while True:
            event = json.loads(await asyncio.wait_for(self.connection.recv_bytes(), 60))
            self.seen.append(event)
            if not (event["type"].startswith("boltvoice.") or event.get("session", {}).get("include")):
                _SERVER_EVENT.validate_python(event)
            if event["type"] == kind:
                return self.seen[start:]
            assert event["type"] != "error", event

    async def next(self, kind):
        return (await self.until(kind))[-1]

    async def error(self):
        return (await self.next("error"))["error"]

    async def update(self, **session):
        await self.connection.session.update(session={"type": "realtime", **session})
        return (await self.next("session.updated"))["session"]

    async def add(self, item, **fields):
        await self.connection.conversation.item.create(item=item, **fields)
        return await self.next("conversation.item.done")

    async def write(self, text, role="user", id=None, **fields):
        part = {"type": "output_text" if role == "assistant" else "input_text", "text": text}
        return await self.add({"type": "message", "role": role, "content": [part], "id": id}, **fields)

    async def output(self, call_id, output):
        return await self.add({"type": "function_call_output", "call_id": call_id, "output": output})

    async def respond(self, **response):
        await self.connection.response.create(response=response)
        return await self.response()

    async def response(self):
        return (await self.next("response.done"))["response"]

    async def ask(self, text):
        await self.write(text)
        return await self.respond()

    async def stream(self, *clips):
        for clip in clips:
            data = clip.resampled(RATE).to_pcm16()
            await self.connection.input_audio_buffer.append(audio=base64.b64encode(data).decode())
