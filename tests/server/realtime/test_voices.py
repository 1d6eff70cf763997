"""The choice of voice and recogniser, and the silence that ends a turn."""

import numpy as np
import pytest

from boltvoice import Agent, Audio
from tests.server.realtime.caller import silence, sound_of


class Hum:
    """Its sound lasts a known time."""

    def __init__(self, seconds):
        self.seconds = seconds

    def synthesise(self, text):
        return Audio(np.full(round(8000 * self.seconds), 0.1), 8000)


class Deaf:
    def transcribe(self, audio, *, vocabulary):
        raise OSError("/private/path")


async def reply_seconds(caller):
    await caller.write("Hello")
    await caller.send("response.create")
    return sound_of(await caller.until("response.done")).seconds


async def test_voice_is_chosen_among_the_operators(serve, connect):
    server = await serve(Agent("A.", name="a", voice=Hum(0.1)), Agent("B.", name="b", voice=Hum(0.2)))
    server.service.voices = {"echo": "en_US-ljspeech-medium?speed=0.5"}
    caller = await connect(server=server)
    for voice, seconds in [("b", 0.2), ("alloy", 0.1), ({"id": "b"}, 0.2), ("en_US-john-medium", 0.1)]:
        await caller.update(audio={"output": {"voice": voice}})
        assert await reply_seconds(caller) == pytest.approx(seconds, abs=0.01)
    assert (await caller.update(voice="echo"))["audio"]["output"]["voice"] == "echo"
    assert await reply_seconds(caller) > 0.5
    for voice, long in [("echo", True), ("b", False)]:
        request = {"input": "Fine.", "voice": voice, "response_format": "pcm"}
        assert (len((await server.http.post("/v1/audio/speech", json=request)).content) > 24_000) == long
    assert (await server.http.get("/health")).json()["status"] == "ready"


async def test_broken_recogniser_is_reported_to_its_own_caller_alone(serve, connect, spoken):
    server = await serve(Agent("A.", name="a", recogniser=Deaf(), apology="Pardon?"), Agent("B.", name="b"))
    unlucky = await connect(server=server, include=["boltvoice.events"])
    other = await connect(server=server, model="b")
    for caller in (unlucky, other):
        await caller.stream(spoken("What time is it?"), silence(2.2))
    message = (await unlucky.next("boltvoice.speech_failed"))["error"]["message"]
    assert "recogniser Deaf failed with OSError" in message and "private" not in message
    replies = [
        (await caller.response())["output"][0]["content"][0]["transcript"] for caller in (unlucky, other)
    ]
    assert replies == ["Pardon?", "Fine."]


@pytest.mark.parametrize(("patience", "detection"), [(3.5, {}), (0, {"silence_duration_ms": 3500})])
async def test_pause_within_the_patience_does_not_end_the_turn(connect, spoken, patience, detection):
    audio = {"input": {"turn_detection": {"type": "server_vad", **detection}}}
    caller = await connect(Agent("Help.", patience=patience), audio=audio, include=["boltvoice.events"])
    await caller.stream(spoken("Are you open?"), silence(2.5))
    while "open" not in (await caller.next("boltvoice.transcript"))["text"]:
        pass
    await caller.stream(silence(0.1), spoken("I mean on Sunday."), silence(4))
    heard = (await caller.next("conversation.item.input_audio_transcription.completed"))["transcript"]
    assert "open" in heard and "Sunday" in heard
