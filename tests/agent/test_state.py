import itertools

import pytest

from boltvoice import InputError
from tests.agent.counter import said
from tests.scripted import call


def states(conversation):
    return [text.partition("\n")[2] for text in said(conversation) if text.startswith("CURRENT STATE")]


async def test_computed_fact_is_told_only_when_it_changes(counter):
    days = ["Monday"]
    conversation = counter(state={"today": lambda: days[-1]})
    for day in ("Monday", "Monday", "Tuesday"):
        days.append(day)
        await conversation.send("Hello")
    conversation.set_state(today="never")
    await conversation.send("Hello")
    assert states(conversation) == ["today: Monday", "today: Tuesday", "today: never"]


async def test_fact_that_never_rests_is_told_once_a_turn(scripted, counter):
    conversation = counter(state={"tick": itertools.count().__next__})
    scripted.say(call("stock", part="screen"))
    await conversation.send("Any screens?")
    assert len(states(conversation)) == 1


async def test_fact_that_fails_is_logged_and_left_out(counter, caplog):
    conversation = counter(state={"speed": lambda: 1 / 0, "gear": 2})
    await conversation.send("Hello")
    assert states(conversation) == ["gear: 2"] and "'speed' could not be computed" in caplog.text
    with pytest.raises(InputError, match="async"):
        conversation.set_state(speed=conversation.settled)
