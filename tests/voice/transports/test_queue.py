"""`talk` with a program's own sound, recogniser and voice."""

import asyncio
import contextlib
import threading

import numpy as np
import pytest

import boltvoice
from boltvoice import Agent, Audio, AudioQueue, InputError, TurnFinished, TurnStarted
from boltvoice.speech.audio_files import read_audio
from boltvoice.speech.whisper.recogniser import Whisper
from tests.scripted import until

AGENT = Agent("Keep an inn.")


@pytest.fixture
async def character(scripted_model, speech, timed_voice):
    async with contextlib.AsyncExitStack() as stack:

        async def start(agent=AGENT, **options):
            conversation, queue = scripted_model.conversation(agent), AudioQueue(rate=16_000)
            talking = asyncio.create_task(boltvoice.talk(conversation, transport=queue, **options))
            ready = asyncio.create_task(queue.ready())
            stack.callback(ready.cancel)
            await asyncio.wait([talking, ready], return_when=asyncio.FIRST_COMPLETED)
            if talking.done():
                talking.result()
            stack.push_async_callback(asyncio.wait_for, talking, None)
            stack.push_async_callback(conversation.aclose)
            return conversation, queue

        yield start


async def played(conversation, queue):
    """The blocks that are not silent, until the agent has finished."""
    settled, blocks = asyncio.create_task(conversation.settled()), []
    while not settled.done() or queue.speaking:
        blocks.append(await asyncio.to_thread(queue.read, 1600))
        await asyncio.sleep(0.005)
    return [block for block in blocks if block.samples.any() or block.words]


def joined(blocks):
    return Audio(np.concatenate([block.samples for block in blocks]), 16_000)


def say(queue, speech, text, silence=3.0):
    queue.write(speech.voice.synthesise(text))
    queue.write(bytes(round(2 * silence * queue.rate)))


class Beeper:
    def __init__(self):
        self.texts = []

    async def synthesise(self, text):
        self.texts.append(text)
        return Audio(np.sin(np.arange(4000) / 3) / 2, 8000)


async def test_typed_message_is_answered_aloud_with_times(character, scripted, speech, tmp_path):
    conversation, queue = await character(out=tmp_path / "both.wav")
    scripted.say("A room is $10, with breakfast.")
    conversation.send("How much?")
    blocks = await played(conversation, queue)
    assert " ".join(word for block in blocks for word, *_ in block.words) == "A room is $10, with breakfast."
    assert "ɹuːm" in "".join(phoneme for block in blocks for phoneme, *_ in block.phonemes)
    assert all(0 <= start < 0.1 and end > start for block in blocks for _, start, end in block.words)
    await conversation.aclose()
    await asyncio.sleep(0.2)
    assert "breakfast" in speech.recogniser.transcribe(read_audio(tmp_path / "both.wav"))


async def test_two_characters_have_two_voices_and_one_recogniser(character, scripted, speech, monkeypatch):
    def load_again(*_, **__):
        raise AssertionError("a second Whisper")

    monkeypatch.setattr(Whisper, "__init__", load_again)
    scripted.otherwise = lambda request: "Good evening to you."
    pitches = []
    for conversation, queue in [
        await character(),
        await character(Agent("Guard.", voice="en_US-john-medium")),
    ]:
        events = conversation.events()
        say(queue, speech, "Hello, is anybody there?")
        assert "anybody" in (await until(events, TurnStarted))[-1].text
        sound = joined(await played(conversation, queue))
        assert "evening" in speech.recogniser.transcribe(sound)
        power = np.abs(np.fft.rfft(sound.samples)) ** 2
        pitches.append(power[: round(150 * sound.seconds)].sum() / power.sum())
    assert pitches[1] > 3 * pitches[0]  # His share below 150 Hz, and hers.


async def test_own_recogniser_and_voice_with_a_pronunciation(character, scripted, speech):
    class Listener:
        def transcribe(self, audio, *, vocabulary):
            return f"Is {vocabulary[0]} at {audio.rate}?"

    agent = Agent("Help.", vocabulary=["Siobhan"], pronunciations={"Siobhan": "shiv-awn"})
    conversation, queue = await character(agent, recogniser=Listener(), voice=(voice := Beeper()))
    events = conversation.events()
    scripted.otherwise = lambda request: "Siobhan's here."
    say(queue, speech, "Hello there.", silence=0)  # And then the microphone is muted.
    assert (await until(events, TurnStarted))[-1].text == "Is Siobhan at 16000?"
    words = [word for block in await played(conversation, queue) for word, *_ in block.words]
    assert (words, set(voice.texts)) == (["Siobhan's", "here."], {"shiv-awn's here."})


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("once", ""),
        ("raises", "failed with KeyError"),
        ("hangs", "no answer in 1 s"),
        ("None", "must return str"),
    ],
)
async def test_broken_recogniser_is_tried_again_or_else_the_user_is_told(
    character, speech, monkeypatch, caplog, fault, message
):
    calls, release = [], threading.Event()

    class Broken:
        def transcribe(self, audio, *, vocabulary):
            calls.append(audio)
            if fault == "raises" or (fault == "once" and len(calls) == 1):
                raise KeyError
            return release.wait() if fault == "hangs" else "Hello." if fault == "once" else None

    if fault == "hangs":
        monkeypatch.setenv("BOLTVOICE_MAX_SPEECH_SECONDS", "1")
    conversation, queue = await character(Agent("Help.", apology="Pardon?"), recogniser=Broken())
    events = conversation.events()
    say(queue, speech, "Hello there.")
    reply = (await until(events, TurnFinished))[-1].reply
    release.set()
    assert reply == ("Fine." if fault == "once" else "Pardon?") and message in caplog.text


@pytest.mark.parametrize(
    ("result", "message"), [(b"pcm", "must return Audio"), (Audio(np.full(9, 3000), 8000), "outside -1 to 1")]
)
async def test_broken_voice_keeps_the_turn_and_spares_other_conversations(character, caplog, result, message):
    class Broken:
        def synthesise(self, text):
            return result

    (mute, silent), (other, heard) = await character(voice=Broken()), await character(voice=Beeper())
    mute.send("Hello")
    other.send("Hello")
    assert not await played(mute, silent) and await played(other, heard)
    assert [one.content for one in mute.messages] == ["Hello", "Fine."] and message in caplog.text


async def test_own_transport_is_greeted_and_ends_the_talk_by_returning(scripted_model, speech):
    class Doorbell:
        rate = 8000

        async def run(self, hear, play):
            while not play(160).words:
                await asyncio.sleep(0.01)
            with pytest.raises(InputError, match="from_pcm16"):
                hear(b"\0\0")

    conversation = scripted_model.conversation(Agent("Help.", greeting="Who is there?"))
    assert await boltvoice.talk(conversation, transport=Doorbell(), voice=Beeper()) is None


async def test_mistakes_are_refused(character, scripted_model):
    _, queue = await character(voice=Beeper())
    for options, message in [
        ({"transport": queue, "voice": Beeper()}, "in use"),
        ({"transport": object()}, "AudioQueue is one"),
        ({"transport": queue, "audio": "x.wav"}, "Leave those out"),
        ({"transport": queue, "voice": object()}, "synthesise"),
        ({"transport": queue, "wake": "hi", "wake_word": "alexa"}, "not both"),
    ]:
        with pytest.raises(InputError, match=message):
            await boltvoice.talk(scripted_model.conversation(AGENT), **options)
    for mistake in (
        lambda: queue.read(-1),
        lambda: queue.read(1.5),
        lambda: queue.write(b"x"),
        lambda: AudioQueue(rate=48),
    ):
        with pytest.raises(InputError):
            mistake()
