"""A LiveKit agent, with no room, on the server at argv[1]. It prints what happened, as JSON."""

import asyncio
import json
import logging
import sys
import time

import aiohttp
from livekit import rtc
from livekit.agents import Agent, AgentSession, function_tool
from livekit.agents.voice import io
from livekit.plugins.openai.realtime import RealtimeModel
from microphone import RATE, Microphone

report = {"calls": [], "said": "", "errors": []}


@function_tool
async def get_weather(city: str) -> str:
    """The weather in a city."""
    report["calls"].append(city)
    return "rain"


class Input(io.AudioInput):
    def __init__(self, microphone):
        super().__init__(label="microphone")
        self.microphone = microphone
        self.greeted = asyncio.Event()

    async def __anext__(self):
        await self.greeted.wait()
        block = await self.microphone.read()
        return rtc.AudioFrame(block, RATE, 1, len(block) // 2)


class Speaker(io.AudioOutput):
    def __init__(self, source):
        super().__init__(label="speaker", capabilities=io.AudioOutputCapabilities(pause=False))
        self.source = source
        self.began, self.seconds = None, 0.0

    async def capture_frame(self, frame):
        await super().capture_frame(frame)
        if self.began is None:
            self.began, self.seconds = time.monotonic(), 0.0
            self.on_playback_started(created_at=time.time())
        self.seconds += frame.duration
        if self.source.greeted.is_set():
            self.source.microphone.heard(frame.duration)

    def flush(self):
        super().flush()
        if self.began is not None:
            left = self.began + self.seconds - time.monotonic()
            asyncio.get_running_loop().call_later(max(left, 0.1), self.stop, self.began, False)

    def clear_buffer(self):
        self.stop(self.began, True)

    def stop(self, began, interrupted):
        if began is not None and began == self.began:
            self.began = None
            position = min(self.seconds, time.monotonic() - began)
            self.on_playback_finished(playback_position=position, interrupted=interrupted)


class Complaints(logging.Handler):
    """LiveKit logs an event that it cannot handle, and goes on."""

    def emit(self, record):
        report["errors"].append(record.getMessage())


async def main(url, folder):
    logging.getLogger("livekit").addHandler(Complaints(logging.ERROR))
    finished = asyncio.Event()
    source = Input(Microphone(folder))

    def note(event):
        if getattr(event.item, "role", None) == "assistant":
            report["said"] += event.item.text_content
            if "Goodbye" in report["said"]:
                finished.set()

    async with aiohttp.ClientSession() as http:
        model = RealtimeModel(api_key="secret", base_url=f"{url}/v1", http_session=http)
        session = AgentSession(llm=model, vad=None, aec_warmup_duration=None)
        session.input.audio, session.output.audio = source, Speaker(source)
        session.on("conversation_item_added", note)
        await session.start(
            Agent(instructions="You forecast the weather.", tools=[get_weather]), record=False
        )
        await session.generate_reply(user_input="Hi.")
        source.greeted.set()
        await finished.wait()
        await session.aclose()
    print(json.dumps(report | {"seconds_heard": source.microphone.seconds_heard}))


asyncio.run(main(*sys.argv[1:]))
