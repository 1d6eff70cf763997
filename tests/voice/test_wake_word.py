import json
import sys
from pathlib import Path

import pymicro_wakeword
import pytest

from boltvoice import Agent, InputError, TurnStarted
from boltvoice.speech.vad import RATE
from boltvoice.speech.wake_word import WakeWord
from boltvoice.voice.endpointing import words_of
from boltvoice.voice.session import VoiceSession
from tests.voice.room import Room


async def test_nothing_is_recognised_until_the_wake_word_or_long_after(scripted_model, speech):
    conversation = scripted_model.conversation(Agent("Help."))
    async with VoiceSession(conversation, speech, rate=RATE, wake_word=WakeWord("hey_jarvis")) as session:
        room = Room(session, speech)
        await room.say("Please pass me the salt.")
        await room.wait(1)
        assert session.recognition is None
        await room.say("Hey Jarvis, what time is it?")
        await room.wait(3)
        await room.say("And what day is it?")
        await room.wait(19)
        last = session.recognition
        await room.say("This is not meant for you.")
        assert session.recognition is last
    assert [" ".join(words_of(turn.text)) for turn in room.of(TurnStarted)] == [
        "what time is it",
        "and what day is it",
    ]


def test_own_model_loads_and_a_wrong_one_is_refused(tmp_path):
    bundled = Path(pymicro_wakeword.__file__).with_name("models") / "alexa.json"
    assert WakeWord(bundled).phrase == "Alexa"
    (tmp_path / "lost.json").write_bytes(bundled.read_bytes())
    (tmp_path / "text.json").write_text(
        json.dumps(json.loads(bundled.read_bytes()) | {"model": "lost.json"}), "utf-8"
    )
    for name in ("hey bolt", tmp_path, tmp_path / "lost.json", tmp_path / "text.json"):
        with pytest.raises(InputError, match="hey_jarvis"):
            WakeWord(name)


def test_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pymicro_wakeword", None)
    with pytest.raises(InputError, match=r"boltvoice\[home\]"):
        WakeWord("alexa")
