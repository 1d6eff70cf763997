from datetime import date, datetime, time
from uuid import UUID

import pytest

from boltvoice import tool
from boltvoice.chat.dialects.smollm.examples import examples
from boltvoice.chat.messages import Message, Prompt
from boltvoice.tasks import own_tools


@tool
def book_room(guest: str, arrival: date, alarm: time, leaving: datetime, card: UUID):
    """Book a room."""


@pytest.mark.parametrize("split", ["train", "held_out"])
def test_invented_calls_are_ones_that_the_tool_accepts(split):
    setting = Prompt((Message("system", "You keep a hotel."),), (book_room.spec,))
    messages = own_tools.task(setting, split, 3).prompt.messages
    [call] = [call for message in messages for call in message.tool_calls]
    assert isinstance(book_room.check(call.arguments)["arrival"], date)


def test_so_is_the_example_that_smollm_is_shown():
    [call] = [call for message in examples([book_room.spec]) for call in message.tool_calls]
    assert isinstance(book_room.check(call.arguments)["arrival"], date)
