"""The clients, against `boltvoice serve` and against a server on the `wyoming` library."""

import asyncio
import socket
import sys
from types import SimpleNamespace

import pytest
from wyoming.asr import Transcript
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.error import Error
from wyoming.server import AsyncEventHandler
from wyoming.tts import Synthesize

from boltvoice import Audio, BoltvoiceError, InputError
from boltvoice.speech.loading import load_recogniser, load_speech, load_voice
from tests.server.conftest import serve, speech_models  # noqa: F401
from tests.speech.sounds import words

QUESTION = "What time do you open on Saturday?"


@pytest.fixture
async def wyoming(speech):
    service = SimpleNamespace(requests=[], fault=None)

    class Handler(AsyncEventHandler):
        pcm = b""

        async def handle_event(self, event):
            replies = []
            if service.fault == "hangs up":
                return False
            if event.type in ("transcribe", "synthesize"):
                service.requests.append(event.data)
            if event.type == "audio-chunk":
                self.pcm += event.payload
            elif event.type == "audio-stop":
                audio = Audio.from_pcm16(self.pcm, 16_000)
                replies = [Transcript(await asyncio.to_thread(speech.recogniser.transcribe, audio))]
            elif event.type == "synthesize":
                audio = await asyncio.to_thread(speech.voice.synthesise, Synthesize.from_event(event).text)
                pcm, shape = bytes(20_000) + audio.to_pcm16(), (audio.rate, 2, 1)
                chunks = [AudioChunk(*shape, pcm[at : at + 2048]) for at in range(0, len(pcm), 2048)]
                replies = [AudioStart(*shape), *chunks, AudioStop()]
            for reply in [Error("No such voice")] if replies and service.fault else replies:
                await self.write_event(reply.event())
            return True

    async with await asyncio.start_server(lambda *ends: Handler(*ends).run(), "127.0.0.1", 0) as server:
        service.url = f"tcp://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        yield service


async def round_trip(**choices):
    speech = await asyncio.to_thread(load_speech, **choices)
    audio = await speech.voice.synthesise(QUESTION)
    assert abs(audio.samples[: audio.rate // 100]).max() > 0.01
    assert words(await speech.recogniser.transcribe(audio, vocabulary=["Saturday"])) == words(QUESTION)
    return audio


async def test_openai_server_speaks_and_listens_with_its_key(serve, monkeypatch):  # noqa: F811
    url = f"{(await serve(api_key='secret-of-the-server')).url}/v1"
    with pytest.raises(BoltvoiceError, match="BOLTVOICE_VOICE_API_KEY"):
        await asyncio.to_thread(load_voice, voice=url)
    monkeypatch.setenv("BOLTVOICE_VOICE_API_KEY", "secret-of-the-server")
    monkeypatch.setenv("BOLTVOICE_RECOGNISER_API_KEY", "secret-of-the-server")
    usual = await round_trip(recogniser=f"{url}?model=shop", voice=url)
    quick = await asyncio.to_thread(load_voice, voice=f"{url}?voice=shop&speed=2")
    assert (await quick.synthesise(QUESTION)).seconds < 0.7 * usual.seconds
    with pytest.raises(BoltvoiceError, match=r"404.*nobody"):
        await asyncio.to_thread(load_voice, voice=f"{url}?voice=nobody")


async def test_wyoming_service_speaks_and_listens(wyoming):
    await round_trip(recogniser=f"{wyoming.url}?model=base", voice=f"{wyoming.url}?voice=amy&speaker=2")
    assert wyoming.requests[-2:] == [
        {"text": QUESTION, "voice": {"name": "amy", "speaker": "2"}},
        {"name": "base", "language": "en", "transcript_names": ["Saturday"]},
    ]


@pytest.mark.parametrize(("fault", "message"), [("error", "No such voice"), ("hangs up", "hung up")])
async def test_wyoming_fault_is_reported_and_the_next_request_works(wyoming, fault, message):
    voice = await asyncio.to_thread(load_voice, voice=wyoming.url)
    wyoming.fault = fault
    with pytest.raises(BoltvoiceError, match=message):
        await voice.synthesise("Hello.")
    wyoming.fault = None
    assert (await voice.synthesise("Hello.")).seconds > 0.3


@pytest.mark.parametrize("scheme", ["http", "tcp"])
def test_server_that_is_not_there_is_named_at_the_start(scheme):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"{scheme}://127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(BoltvoiceError, match=f"The recogniser at {url} does not answer"):
            load_recogniser(recogniser=url)


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ("ftp://127.0.0.1", "no speech server's address"),
        ("tcp://127.0.0.1", "no speech server's address"),
        ("http://127.0.0.1:port/v1", "no speech server's address"),
        ("http://me:word@127.0.0.1/v1", "cannot hold a password"),
        ("http://127.0.0.1/v1?pitch=2", "no option 'pitch'"),
        ("?speed=fast", "from 0.25 to 4"),
        ("?speaker=3", "no speaker '3'"),
    ],
)
def test_wrong_choice_is_refused_before_any_request(choice, message):
    with pytest.raises(InputError, match=message):
        load_voice(voice=choice)


def test_missing_extra_is_named(monkeypatch):
    monkeypatch.delitem(sys.modules, "boltvoice.speech.services.wyoming", raising=False)
    monkeypatch.setitem(sys.modules, "wyoming.asr", None)
    with pytest.raises(InputError, match=r"boltvoice\[home\]"):
        load_voice(voice="tcp://127.0.0.1:10200")
