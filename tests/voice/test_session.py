from dataclasses import replace

import numpy as np
import pytest

from boltvoice import Agent, InputError, Say, ToolContext, ToolStarted, TurnStarted, tool
from boltvoice.speech.audio import Audio
from boltvoice.speech.vad import RATE
from boltvoice.voice.endpointing import words_of
from boltvoice.voice.events import ReplyPlayed, SpeechFailed, Timeline
from boltvoice.voice.session import VoiceSession
from tests.agent.counter import said
from tests.scripted import call
from tests.voice.room import Room

LONG = "We open early in the morning, we close late in the evening, and the shop is shut on public holidays."


async def replying(room, scripted, seconds):
    """Have the agent start a long reply, and let some of it play."""
    scripted.say(LONG)
    room.session.send("When are you open?")
    await room.wait_until(lambda: room.sounding(0, room.now))
    await room.wait(seconds)


def hear(room, speech, start=0.0):
    return words_of(
        speech.recogniser.transcribe(Audio(np.concatenate(room.played[round(start * 50) :]), RATE))
    )


async def test_spoken_question_is_answered_aloud_from_one_generation(enter_room, scripted, speech):
    room = await enter_room()
    scripted.otherwise = lambda request: "We are open every morning."
    await room.say("When are you open?")
    await room.wait_until(lambda: room.of(ReplyPlayed))
    assert words_of(said(room.session.conversation)[0]) == ["when", "are", "you", "open"]
    assert hear(room, speech)[-2:] == ["every", "morning"]
    assert len({request.prompt.messages for request in scripted.requests}) == len(scripted.requests)
    [timeline] = room.of(Timeline)
    assert 0 < timeline.transcript_ms <= timeline.first_token_ms <= timeline.first_sound_ms


async def test_nothing_runs_or_sounds_until_the_turn_is_final(enter_room, scripted, world):
    room = await enter_room()
    scripted.otherwise = lambda request: "Sure." + call("stock", part="lid")
    await room.say("I would like to buy a new screen for my")
    await room.wait(0.6)
    assert scripted.requests and not world.ran and not room.sounding(0, room.now)
    await room.say("telephone.")
    await room.wait_until(lambda: room.of(ToolStarted))
    [turn] = room.of(TurnStarted)
    assert "screen" in turn.text and "phone" in turn.text.lower()


async def test_barge_in_stops_the_sound_and_the_history_holds_what_was_played(enter_room, scripted, speech):
    room = await enter_room()
    await replying(room, scripted, 2.4)
    spoke_at = room.now
    scripted.otherwise = lambda request: "Only on Saturday."
    await room.say("What about the weekend then?")
    assert not room.sounding(spoke_at + 0.26, room.now)
    kept, played = words_of(said(room.session.conversation)[1]), hear(room, speech)
    assert 3 < len(kept) < 15 and abs(len(kept) - len(played)) <= 1

    resumed_at = room.now
    await room.wait_until(lambda: len(room.of(ReplyPlayed)) == 2)
    assert "saturday" in (after := hear(room, speech, resumed_at)) and len(after) <= 4


@pytest.mark.parametrize("sound", ["Okay.", "cough"])
async def test_backchannel_or_cough_does_not_end_the_reply(enter_room, scripted, sound):
    room = await enter_room()
    await replying(room, scripted, 1)
    if sound == "cough":
        burst = np.random.default_rng(0).normal(0, 0.3, RATE // 3) * np.exp(-np.arange(RATE // 3) / 1500)
        await room.make_sound(burst.astype(np.float32))
    else:
        await room.say(sound)
    await room.wait_until(lambda: room.of(ReplyPlayed))
    assert room.of(ReplyPlayed) == [ReplyPlayed(LONG, interrupted=False)]
    assert len(room.of(TurnStarted)) == 1


async def test_on_open_speakers_it_does_not_answer_itself(enter_room, scripted):
    room = await enter_room(echo=0.3)
    await replying(room, scripted, 0)
    await room.wait_until(lambda: room.of(ReplyPlayed))
    await room.wait(2.5)
    assert said(room.session.conversation) == ["When are you open?", LONG]


async def test_noise_makes_no_turn_and_a_real_thanks_does(enter_room):
    room = await enter_room()
    await room.make_sound(np.random.default_rng(1).normal(0, 0.1, 2 * RATE).astype(np.float32))
    await room.wait(2.5)
    assert not room.of(TurnStarted)
    await room.say("Thank you very much.")
    await room.wait_until(lambda: room.of(TurnStarted))
    assert "thank" in room.of(TurnStarted)[0].text.lower()


async def test_speaking_during_a_slow_tool_breaks_nothing_and_books_once(enter_room, scripted, world):
    room = await enter_room()
    scripted.say(call("book_in_turn", name="Ada"))
    room.session.send("Book Ada.")
    await room.wait_until(lambda: world.ran)
    await room.say("Hello, are you still there?")
    await room.wait_until(lambda: room.of(TurnStarted)[1:])
    world.calendar_answers.set()
    await room.wait_until(lambda: len(room.of(ReplyPlayed)) == 3)
    assert world.ran == ["Ada"] and [turn.cause for turn in room.of(TurnStarted)] == [
        "user",
        "user",
        "update",
    ]
    assert "pending" in said(room.session.conversation)[2]


async def test_many_queued_replies_are_all_played_in_order(enter_room, scripted):
    room = await enter_room()
    replies = [f"Number {number}." for number in range(12)]
    scripted.say(*replies)
    for _ in replies:
        await room.session.conversation.send("Next")
    await room.wait_until(lambda: room.session.quiet)
    assert [played.text for played in room.of(ReplyPlayed)] == replies


async def test_barge_in_on_two_queued_replies_keeps_what_was_played_of_each(enter_room, scripted):
    room = await enter_room()
    await replying(room, scripted, 1.5)
    scripted.say("We also sell batteries.")
    room.session.conversation.send("Anything else?")
    await room.wait(0.2)
    room.session.core.interrupt()
    _, kept, *rest = said(room.session.conversation)
    assert LONG.startswith(kept) and 0 < len(kept) < len(LONG) and rest == ["Anything else?"]


async def enter_with(agent, scripted_model, speech, **options):
    session = VoiceSession(scripted_model.conversation(agent), speech, rate=RATE, **options)
    return Room(await session.__aenter__(), speech)


async def test_speaking_over_the_goodbye_keeps_the_line_open(scripted, scripted_model, speech):
    def hang_up(context: ToolContext):
        context.end()
        return Say("Thank you so very much for calling us today, and do have a lovely evening.")

    room = await enter_with(Agent("Help.", tools=[hang_up]), scripted_model, speech)
    scripted.say(call("hang_up"))
    room.session.send("Bye")
    await room.wait(0.7)
    await room.say("Excuse me, I have one more question.")
    await room.wait_until(lambda: len(room.of(ReplyPlayed)) == 2)
    assert room.of(ReplyPlayed)[-1].text == "Fine." and not room.session.core.closed


@pytest.mark.parametrize("loads", [True, False])
async def test_next_agent_has_its_own_voice_or_else_the_first(scripted, scripted_model, speech, loads):
    spoken = []

    class Other:
        def synthesise(self, text):
            spoken.append(text)
            return speech.voice.synthesise(text)

    async def load(agent):
        if not loads:
            raise InputError(f"There is no {agent.voice}.")
        return replace(speech, voice=Other())

    accounts = Agent("Reckon.", voice="other", greeting="Accounts here.")
    desk = Agent("Pass.", tools=[tool(name="billing")(lambda: accounts)])
    room = await enter_with(desk, scripted_model, speech, load_speech=load)
    scripted.say("One moment." + call("billing"))
    room.session.send("My bill")
    await room.wait_until(lambda: len(room.of(ReplyPlayed)) == 2)
    assert [played.text for played in room.of(ReplyPlayed)] == ["One moment.", "Accounts here."]
    assert (spoken, len(room.of(SpeechFailed))) == ((["Accounts here."], 0) if loads else ([], 1))
