"""A yes runs a held call only as the answer to the product's own question, heard to its end."""

import datetime
from dataclasses import replace
from types import SimpleNamespace

import pytest

from boltvoice import Agent, InputError, Message, Tool, ToolResult, tool
from boltvoice.agent.conversation import core_of
from boltvoice.agent.history import Item
from boltvoice.speech.vad import RATE
from boltvoice.voice.events import ReplyPlayed
from boltvoice.voice.session import TurnPolicy, VoiceSession
from tests.agent.counter import said
from tests.scripted import call, until
from tests.voice.room import Room

QUESTION = "Book Monday at 23:30?"


@pytest.fixture
def booked():
    return []


@pytest.fixture
async def asking(scripted, scripted_model, booked):
    """A conversation whose latest reply asked about a booking."""

    @tool(confirm=True, question="Book {day} at {time:%H:%M}?")
    def book(time: datetime.time, day: str = "Monday"):
        booked.append(day)

    conversation = scripted_model.conversation(Agent("Take bookings.", tools=[book]))
    scripted.say(call("book", time="23:30"), "Sorry, I couldn't book that.")
    assert (await conversation.send("Half past eleven")).reply == QUESTION
    scripted.outputs.clear()
    return conversation


@pytest.mark.parametrize(
    "answer",
    [
        "Yes",
        "Yes, that's it",
        "Yes, no problem",
        "Sure, why not",
        "Sure, why not?",
        "OK go ahead, thanks",
        "That’s right.",
    ],
)
async def test_yes_approves(asking, booked, answer):
    await asking.send(answer)
    assert booked == ["Monday"]


@pytest.mark.parametrize(
    "answer", ["No.", "No, don't book it", "No thanks", "Do not do it", "That's not correct", "Cancel that"]
)
async def test_no_refuses(asking, booked, answer):
    events = asking.events()
    await asking.send(answer)
    assert (await until(events, ToolResult))[-1].status == "denied" and not booked


@pytest.mark.parametrize(
    "answer",
    [
        "Is that correct",
        "Do I",
        "Okay?",
        "Correct, right?",
        "No, go ahead",
        "No idea",
        "Yes, but on Tuesday",
        "Yes. No.",
        "I'm not sure",
        "Wait, what time",
        "Why not",
        "Thanks",
    ],
)
async def test_anything_unclear_approves_nothing_and_cancels_nothing(asking, scripted, booked, answer):
    assert (await asking.send(answer)).reply == "Fine."
    assert (await asking.send("Yes")).reply == f"Fine. {QUESTION}" and not booked
    assert "did not count" in str(scripted.requests[-1].prompt.messages)
    await asking.send("Yes")
    assert booked == ["Monday"]


@pytest.mark.parametrize("heard", ["", "Book Monday at"])
@pytest.mark.parametrize("answer", ["Yes", "No", "Pardon?"])
async def test_question_that_was_cut_is_asked_again(asking, booked, heard, answer):
    asking.interrupt(heard)
    assert (await asking.send(answer)).reply == f"Fine. {QUESTION}" and not booked
    asking.interrupt(f"Fine. {QUESTION}")
    await asking.send("Yes")
    assert booked == ["Monday"]


async def test_announcement_ends_with_the_question_that_is_still_open(asking, booked):
    asking.notify("The bell rang.")
    await asking.settled()
    assert said(asking)[-1] == f"Fine. {QUESTION}"
    await asking.send("Yes")
    assert booked == ["Monday"]


async def test_yes_that_was_sent_before_the_question_does_not_count(scripted, counter, world):
    conversation = counter()
    scripted.say(call("unlock"))
    conversation.send("Open up")
    await conversation.send("Yes")
    assert not world.ran


@pytest.mark.parametrize(
    ("language", "question"),
    [
        ("en", "Book room, guest name Ada, nights 2. Shall I go ahead?"),
        ("de", "Book room, guest name Ada, nights 2. Soll ich fortfahren?"),
    ],
)
async def test_default_question_has_the_calls_arguments(scripted, scripted_model, language, question):
    book = Tool(name="book_room", description="", parameters={}, confirm=True)
    scripted.say(call("book_room", guest_name="Ada", nights=2))
    conversation = scripted_model.conversation(Agent("", tools=[book], language=language))
    assert (await conversation.send("A room")).reply == question


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"confirm": True, "question": "Book {date}?"}, "no parameter 'date'"),
        ({"confirm": True, "question": "Book {day?"}, "braces"),
        ({"confirm": True, "question": " "}, "empty"),
        ({"question": "Book {day}?"}, "confirm=True"),
    ],
)
def test_bad_question_is_refused_when_the_tool_is_defined(options, complaint):
    def book(day: str): ...

    with pytest.raises(InputError, match=complaint):
        tool(**options)(book)


async def test_one_yes_does_not_approve_both_a_call_and_its_correction(asking, scripted, booked):
    asking.interrupt("Book Monday")
    scripted.say(call("book", day="Friday", time="20:00"))
    assert (await asking.send("No, Friday at eight")).reply == "Book Friday at 20:00?"
    await asking.send("Yes")
    assert booked == ["Friday"]
    assert (await asking.send("Okay, thanks")).reply == "Fine."
    await asking.send("Okay")
    assert booked == ["Friday"]


async def test_yes_to_a_message_that_a_client_added_does_not_count(asking, booked):
    core_of(asking).add(Item(Message("assistant", "Are you still there?")))
    assert (await asking.send("Yes")).reply == f"Fine. {QUESTION}" and not booked


async def test_question_that_failed_to_sound_cannot_be_answered(scripted, counter, world, speech):
    def fail(text):
        raise RuntimeError("The voice broke.")

    conversation, mute = counter(), replace(speech, voice=SimpleNamespace(rate=RATE, synthesise=fail))
    async with VoiceSession(conversation, mute) as session:
        scripted.say(call("unlock"))
        events = session.events()
        conversation.send("Open up")
        await until(events, ReplyPlayed)
        await conversation.send("Yes")
    assert not world.ran


async def test_yes_spoken_before_the_question_and_committed_after_it(scripted, counter, world, speech):
    conversation, manual = counter(), TurnPolicy(vad=False, barge_in=False, responds=False)
    async with VoiceSession(conversation, speech, manual, rate=RATE) as session:
        room = Room(session, speech)
        session.press()
        await room.say("Yes, please go ahead.")
        await room.wait(0.3)
        scripted.say(call("unlock"))
        await conversation.send("Open up")
        await room.wait_until(lambda: room.of(ReplyPlayed))
        await session.commit()
        session.core.respond()
        await room.wait(0.1)
    assert "did not count" in str(conversation.messages) and not world.ran
