"""Spoken turns. Piper speaks for the user, and Whisper listens to the replies."""

import base64

import numpy as np
import pytest

from boltvoice.server.realtime.formats import Format
from boltvoice.speech.audio import Audio
from boltvoice.voice.endpointing import words_of
from tests.scripted import call
from tests.server.realtime.caller import (
    MANUAL,
    STORY,
    TEXT,
    WEATHER,
    hear_for,
    history,
    kinds,
    silence,
    sound_of,
)

TRANSCRIBED = "conversation.item.input_audio_transcription.completed"


async def test_spoken_question_gets_a_spoken_answer(connect, scripted, spoken, recogniser):
    caller = await connect()
    scripted.otherwise = lambda request: "We open in the morning."
    await caller.stream(spoken("When does the shop open?"), silence(1))
    events = await caller.until("response.done")

    assert kinds(events)[:7] == [
        "input_audio_buffer.speech_started",
        "input_audio_buffer.speech_stopped",
        "input_audio_buffer.committed",
        "conversation.item.added",
        "conversation.item.done",
        TRANSCRIBED,
        "response.created",
    ]
    assert len({event["item_id"] for event in events[:6] if "item_id" in event}) == 1
    assert "shop open" in events[5]["transcript"].lower()
    assert {"open", "morning"} <= set(words_of(recogniser.transcribe(sound_of(events))))
    transcript = [e["delta"] for e in events if e["type"] == "response.output_audio_transcript.delta"]
    assert "".join(transcript) == "We open in the morning."
    assert len(scripted.requests) == 1, (
        "The reply that was speculated during the pause is the one that is used."
    )


async def test_manual_turn_waits_for_commit_and_for_response_create(connect, scripted, spoken):
    caller = await connect(**MANUAL, **TEXT)
    await caller.stream(spoken("Forget about this."))
    await caller.send("input_audio_buffer.clear")
    await caller.next("input_audio_buffer.cleared")
    await caller.stream(spoken("Good morning."), silence(2.5), spoken("Are you open?"))
    await caller.send("input_audio_buffer.commit")
    await caller.send("response.create")
    events = await caller.until("response.done")
    await caller.send("input_audio_buffer.commit")

    assert kinds(events)[0] == "input_audio_buffer.committed"
    [(_, said)] = history(scripted.requests[-1])
    assert "morning" in said and "open" in said and "orget" not in said
    assert (await caller.error())["code"] == "input_audio_buffer_commit_empty"


async def test_open_microphone_does_not_interrupt_in_manual_mode(connect, scripted, spoken):
    caller = await connect(**MANUAL)
    scripted.say("We open in the morning.")
    await caller.write("When do you open?")
    await caller.send("response.create")
    await hear_for(caller, 0.05)
    await caller.stream(spoken("Stop talking."))

    assert (await caller.response())["status"] == "completed"


async def test_detected_turn_can_be_left_unanswered(connect, scripted, spoken):
    detection = {"type": "semantic_vad", "create_response": False}
    caller = await connect(audio={"input": {"turn_detection": detection}}, **TEXT)
    await caller.stream(spoken("Are you open?"), silence(2.2))
    await caller.next(TRANSCRIBED)
    await caller.ask("And tomorrow?")

    assert kinds(caller.seen).count("response.created") == 1
    assert [role for role, _ in history(scripted.requests[-1])] == ["user", "user"]


async def test_barge_in_cancels_the_reply_and_keeps_what_was_played(connect, scripted, spoken):
    caller = await connect()
    scripted.say(STORY)
    await caller.write("Tell me a story.")
    await caller.send("response.create")
    await hear_for(caller, 1.2)
    await caller.stream(spoken("Excuse me, what time is it?"), silence(2.2))
    cancelled = await caller.response()
    await caller.next("response.output_audio.delta")

    assert cancelled["status_details"] == {"type": "cancelled", "reason": "turn_detected"}
    played = cancelled["output"][0]["content"][0]["transcript"]
    assert STORY.startswith(played) and 0 < len(played) < len(STORY) / 2
    _, kept, (_, question) = history(scripted.requests[-1])
    assert kept == ("assistant", played)
    assert "time" in question


async def test_truncation_cuts_the_history_at_the_last_word_heard(connect, scripted):
    caller = await connect()
    scripted.say(STORY)
    await caller.write("Tell me a story.")
    await caller.send("response.create")
    item_id = await hear_for(caller, 2)
    await caller.send("response.cancel")
    sent = (await caller.response())["output"][0]["content"][0]["transcript"]
    await caller.send("conversation.item.truncate", item_id=item_id, content_index=0, audio_end_ms=800)
    await caller.next("conversation.item.truncated")
    await caller.write("Go on.")
    await caller.respond(**TEXT)

    _, kept = history(scripted.requests[-1])[1]
    assert kept.startswith("Once") and sent.startswith(kept) and len(kept) < len(sent.strip())


async def test_speech_during_an_unanswered_call_leaves_it_pending(connect, scripted, spoken):
    caller = await connect(tools=[WEATHER], **TEXT)
    scripted.say(call("get_weather", city="Oslo"))
    [asked] = (await caller.ask("Weather in Oslo?"))["output"]
    await caller.stream(spoken("Are you still there?"), silence(2.2))
    await caller.response()
    await caller.output(asked["call_id"], "rain")
    await caller.respond()

    shown = history(scripted.requests[-1])
    assert [role for role, _ in shown] == ["user", "assistant", "tool", "user", "assistant", "user"]
    assert "pending" in shown[2][1]
    assert shown[-1][1].startswith("TOOL UPDATE:") and "rain" in shown[-1][1]


async def test_response_asked_for_while_one_is_only_being_played_comes_after_it(connect, scripted):
    caller = await connect(tools=[WEATHER])
    scripted.say("Let me look that up for you." + call("get_weather", city="Oslo"), "Rain.")
    await caller.write("Weather in Oslo?")
    await caller.send("response.create")
    asked = await caller.next("response.function_call_arguments.done")
    await caller.output(asked["call_id"], "rain")
    first, second = await caller.respond(), await caller.response()

    said = [response["output"][0]["content"][0]["transcript"] for response in (first, second)]
    assert said == ["Let me look that up for you.", "Rain."]
    assert history(scripted.requests[-1])[-1] == ("tool", "rain")


async def test_telephone_audio_goes_both_ways(connect, scripted, spoken, recogniser):
    telephone, both = Format(type="audio/pcmu"), {"format": {"type": "audio/pcmu"}}
    caller = await connect(audio={"input": both, "output": both})
    scripted.say("Good morning to you.")
    part = {"type": "input_audio", "audio": telephone.encode(spoken("Are you open today?"))}
    await caller.add({"type": "message", "role": "user", "content": [part]})
    await caller.respond()

    deltas = [telephone.decode(e["delta"]) for e in caller.seen if e["type"] == "response.output_audio.delta"]
    reply = Audio(np.concatenate([delta.samples for delta in deltas]), 8000)
    assert "open today" in history(scripted.requests[0])[0][1]
    assert "good morning" in recogniser.transcribe(reply).lower()


@pytest.mark.parametrize(("kind", "codec"), [("audio/pcmu", "pcm_mulaw"), ("audio/pcma", "pcm_alaw")])
def test_g711_agrees_with_ffmpeg(kind, codec):
    import av

    decoder = av.CodecContext.create(codec, "r")
    decoder.sample_rate, decoder.layout = 8000, "mono"
    [expected] = decoder.decode(av.Packet(bytes(range(256))))
    audio_format = Format(type=kind)
    levels = audio_format.decode(base64.b64encode(bytes(range(256))).decode())

    assert levels.to_pcm16() == expected.to_ndarray().astype("<i2").tobytes()
    assert audio_format.decode(audio_format.encode(levels)).to_pcm16() == levels.to_pcm16()


async def test_turn_ends_when_the_client_stops_sending(connect, scripted, spoken):
    caller = await connect(**TEXT)
    question = spoken("Are you open today?")
    await caller.stream(Audio(np.trim_zeros(question.samples), question.rate))

    assert (await caller.response())["status"] == "completed"
    assert "open today" in history(scripted.requests[-1])[0][1]


async def test_announcement_of_which_nothing_was_heard_is_made_again(connect, scripted):
    caller = await connect()
    scripted.otherwise = lambda request: "The bell has just rung."
    await caller.send("boltvoice.notice", text="The bell rang.")
    item_id = await hear_for(caller, 0.05)
    await caller.send("conversation.item.truncate", item_id=item_id, content_index=0, audio_end_ms=0)
    cut, again = await caller.response(), await caller.response()
    await caller.write("Thanks.")
    await caller.respond(**TEXT)

    assert (cut["status"], again["status"]) == ("cancelled", "completed")
    assert [text for role, text in history(scripted.requests[-1]) if role == "assistant"] == [
        "The bell has just rung."
    ]
