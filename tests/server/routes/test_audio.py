import numpy as np
import openai
import pytest

from boltvoice import Agent
from boltvoice.server.routes.audio_encoding import RATE, at_speed
from boltvoice.speech.audio import Audio
from boltvoice.speech.audio_files import read_audio, wav_bytes
from tests.server.clients import openai_client

WORDS = "Good morning, traveller."


@pytest.fixture
async def server(serve, tmp_path):
    mute = Agent("You are mute.", name="mute", voice=str(tmp_path / "absent.onnx"))
    return await serve(Agent("You keep a shop.", name="shop"), Agent("You guard.", name="guard"), mute)


@pytest.fixture
async def audio(server):
    async with openai_client(server) as client:
        yield client.audio


async def test_what_it_says_it_can_hear(audio):
    spoken = await audio.speech.create(model="tts-1", voice="alloy", input="Please open the *door*.")
    file = ("speech.mp3", spoken.content)
    heard = await audio.transcriptions.create(model="whisper-1", file=file, language="en")
    assert heard.text.lower().strip(".") == "please open the door"
    assert await audio.transcriptions.create(model="shop", file=file, response_format="text") == heard.text


@pytest.mark.parametrize("form", ["opus", "aac", "flac", "wav", "pcm"])
async def test_each_format_holds_the_speech(audio, form):
    data = (await audio.speech.create(model="", voice="guard", input=WORDS, response_format=form)).content
    sound = Audio.from_pcm16(data, 24_000) if form == "pcm" else read_audio(data)
    assert 0.8 < sound.seconds < 3 and np.abs(sound.samples).max() > 0.1


@pytest.mark.parametrize("speed", [0.25, 1.5, 4])
def test_speed_changes_the_length_and_not_the_pitch(speed):
    tone = Audio(0.5 * np.sin(2 * np.pi * 440 * np.arange(2 * RATE) / RATE), RATE)
    changed = Audio.from_pcm16(at_speed(tone.to_pcm16(), speed), RATE)
    assert changed.seconds == pytest.approx(2 / speed, rel=0.1)
    assert np.abs(np.fft.rfft(changed.samples)).argmax() / changed.seconds == pytest.approx(440, abs=5)


async def test_agents_share_a_recogniser_and_have_their_own_voices(server, audio):
    shop, guard = [await server.service.speech_for(server.service.agent(name)) for name in ("shop", "guard")]
    assert shop.recogniser is guard.recogniser
    with pytest.raises(openai.BadRequestError, match=r"absent\.onnx"):
        await audio.speech.create(model="tts-1", voice="mute", input=WORDS)


async def test_a_client_cannot_have_a_voice_fetched_or_a_file_read(audio):
    with pytest.raises(openai.NotFoundError, match="shop, guard"):
        await audio.speech.create(model="tts-1", voice="voices/other.onnx", input=WORDS)


async def test_silence_has_no_words_and_bad_input_is_a_400(audio):
    silence = ("a.wav", wav_bytes(Audio(np.zeros(8000), 8000)))
    assert (await audio.transcriptions.create(model="", file=silence)).text == ""
    with pytest.raises(openai.BadRequestError, match="not audio"):
        await audio.transcriptions.create(model="", file=("a.wav", b"plain text" * 100))
    with pytest.raises(openai.BadRequestError, match="No agent here speaks"):
        await audio.transcriptions.create(model="", file=silence, language="fr")
    with pytest.raises(openai.BadRequestError, match="nothing that can be said"):
        await audio.speech.create(model="", voice="shop", input=" ", response_format="pcm")
