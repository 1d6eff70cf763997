import asyncio

import pytest

from boltvoice.scope import TaskScope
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
