import asyncio

import pytest

from boltvoice.scope import TaskScope
from boltvoice.voice.pace import Pace, Rate
from boltvoice.voice.playback import Playback


async def stream(speech, seconds_a_word, rate=16_000):
    now = 0.0
    reply = Playback(speech, rate, TaskScope(), lambda: None, clock=lambda: now)
    for word in ("There", " are", " seven", " different", " tracks"):
        reply.add(word)
        now += seconds_a_word
    while reply.synthesising:
        await asyncio.sleep(0.01)
    return reply


@pytest.mark.parametrize(("seconds_a_word", "starts"), [(0.005, False), (0.08, True), (0.5, False)])
async def test_unfinished_clause_is_spoken_only_if_waiting_costs_and_the_model_can_keep_ahead(
    speech, seconds_a_word, starts
):
    assert (await stream(speech, seconds_a_word)).has_sound == starts


async def test_sound_lasts_as_long_at_any_rate(speech):
    lengths = [len((await stream(speech, 0.08, rate)).play(10**9)) / rate for rate in (8_000, 48_000)]
    assert lengths[0] == pytest.approx(lengths[1], rel=0.5)


async def test_slow_model_pauses_between_sentences_and_never_inside_one(speech):
    now, starts = 0.0, []
    reply = Playback(speech, 16_000, TaskScope(), lambda: None, clock=lambda: now)
    text = "Well then, we have two, and both are new. One is red, I think"
    for word in text.split():
        reply.add(f"{word} ")
        now += 1
        while reply.synthesising:
            await asyncio.sleep(0.01)
        starts += [reply.heard()] if len(reply.play(10**9)) else []
    reply.flush()
    while reply.synthesising:
        await asyncio.sleep(0.01)
    assert starts == ["Well then, we have two, and both are new."]
    assert len(reply.play(10**9)) and reply.drained and reply.heard().endswith("I think")


async def test_pace_of_earlier_replies_decides_on_the_first_clause(speech):
    slow = Pace(writing=Rate(seconds=10, characters=50))
    reply = Playback(speech, 16_000, TaskScope(), lambda: None, pace=slow, clock=lambda: 0)
    reply.add("Yes, we")
    while reply.synthesising:
        await asyncio.sleep(0.01)
    assert not reply.has_sound and not reply.drained
