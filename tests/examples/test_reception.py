import asyncio
from dataclasses import replace

import numpy as np
import pytest

import boltvoice
from boltvoice import ConversationEnded, TurnFinished, TurnStarted
from boltvoice.evals.scenarios import BUNDLED, SUITE, read_scenarios, suite_of, tasks_of
from boltvoice.evals.suite import Sources
from boltvoice.examples import reception
from boltvoice.speech.audio import Audio
from boltvoice.speech.audio_files import read_audio, write_wav
from boltvoice.speech.vad import RATE
from boltvoice.voice.events import ReplyPlayed
from boltvoice.voice.session import VoiceSession
from tests.evals.engines import outcomes_of
from tests.scripted import call
from tests.voice.room import Room

SCENARIOS = BUNDLED / "calls" / "reception.yaml"
BOOK, TRANSFER = call("book_appointment", name="Ada", day="Tuesday"), call("transfer_to_billing")
BALANCE, GOODBYE = call("get_balance", first_name="Ada"), call("say_goodbye")


async def reasons(engine, path=SCENARIOS, **sources):
    return [outcome.reason for outcome in await outcomes_of(suite_of(path).cases(Sources(**sources)), engine)]


async def test_scenario_passes_a_whole_call_and_runs_no_tool(scripted):
    booked = list(reception.APPOINTMENTS)
    scripted.say(BOOK, TRANSFER, BALANCE, "You owe $120.", GOODBYE)
    assert await reasons(scripted) == [""] * 5 and booked == reception.APPOINTMENTS
    assert [task.kind for task in tasks_of(*read_scenarios(SCENARIOS))] == ["call"] * 3 + ["result", "call"]
    assert SUITE.cases(Sources(agent=read_scenarios(SCENARIOS)[0].agent))


async def test_scenario_fails_a_wrong_greeting_a_missing_handover_and_an_early_end(scripted, tmp_path):
    (path := tmp_path / "my.yaml").write_text(
        """
        version: 1
        agent: reception
        scenarios:
          - name: one
            greeting: {says: Lakeside}
            turns:
              - {user: Hello, expect: {no_call: yes}}
              - {user: My bill, expect: {hands_over: accounts}}
              - {user: Please, expect: {hands_over: accounts, ends: no}}
              - {user: Wait, expect: {ends: no}}
              - {user: Hello, expect: {no_call: yes}}
        """
    )
    scripted.say("Good day.", "It is high.", TRANSFER, GOODBYE)
    assert [reason.partition(": ")[2] for reason in await reasons(scripted, path, real_tools=True)] == [
        "It did not say 'Lakeside'.",
        "It did not hand over to accounts.",
        "",
        "It ended the conversation.",
        "The conversation had ended.",
    ]


async def test_call_by_voice_from_a_recording(scripted, scripted_model, speech, tmp_path):
    """The pauses leave time for each reply, and a reply that is talked over still has its effect."""
    lines = {"I have a question about my bill.": 3.0, "That is all, goodbye.": 5.0}
    parts = [
        part
        for line, pause in lines.items()
        for part in (
            np.zeros(round(pause * speech.voice.rate), np.float32),
            speech.voice.synthesise(line).samples,
        )
    ]
    write_wav(tmp_path / "call.wav", Audio(np.concatenate(parts), speech.voice.rate))
    scripted.otherwise = lambda request: GOODBYE if "bye" in request.prompt.messages[-1].content else TRANSFER
    conversation = scripted_model.conversation(reception.agent)
    events = conversation.events()
    await asyncio.sleep(0.01)  # The greeting is written before there is a voice.
    await boltvoice.talk(conversation, audio=tmp_path / "call.wav", out=tmp_path / "both.wav")
    *_, finished, ended = [event async for event in events]
    assert isinstance(finished, TurnFinished) and isinstance(ended, ConversationEnded)
    assert [message.content for message in ended.transcript].count(reception.agent.greeting) <= 1
    heard = speech.recogniser.transcribe(read_audio(tmp_path / "both.wav")).lower()
    assert "dental" in heard and "for calling" in heard


@pytest.mark.parametrize("asked", [False, True])
async def test_phone_number_with_a_second_between_its_groups_is_one_turn(
    scripted, scripted_model, speech, asked
):
    def take_down(request):
        return call("request_callback", phone_number=request.prompt.messages[-1].content)

    scripted.otherwise = take_down
    reception.CALLBACKS.clear()
    conversation = scripted_model.conversation(replace(reception.agent, greeting=None))
    async with VoiceSession(conversation, speech, rate=RATE) as session:
        room = Room(session, speech)
        if asked:
            conversation.say("What is your phone number?")
            await room.wait_until(lambda: room.of(ReplyPlayed))
        opening = "It is" if asked else "Please call me back. My phone number is"
        for group in (f"{opening} four one five.", "Five five five.", "Zero one three two."):
            await room.wait(1)
            await room.say(group)
        await room.wait_until(lambda: reception.CALLBACKS)
    assert reception.CALLBACKS == ["4155550132"]
    assert [turn.cause for turn in room.of(TurnStarted)].count("user") == 1


@pytest.mark.slow
async def test_scenario_on_small():
    async with boltvoice.load("small") as model:
        assert await reasons(model.engine) == [""] * 5
