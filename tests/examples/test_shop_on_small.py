import pytest

import boltvoice
from boltvoice import ToolResult, TurnFinished, TurnStarted
from boltvoice.examples import shop


@pytest.mark.slow
async def test_stock_question_is_answered_during_a_booking_that_is_then_announced():
    async with boltvoice.load("small") as model:
        conversation = model.conversation(shop.agent)
        events = conversation.events()
        await conversation.warm()
        booking = conversation.send("Please book a repair for Ada on Monday.")
        stock = conversation.send("Have you got a Pixel 9 battery?")
        await conversation.settled()
    booking, stock = await booking, await stock
    assert [(made.call.name, made.status) for made in booking.calls] == [("book_repair", "pending")]
    assert [made.call.name for made in stock.calls] == ["check_stock"]
    assert "7" in stock.reply or "seven" in stock.reply

    seen = [event async for event in events]
    assert [event.cause for event in seen if isinstance(event, TurnStarted)] == ["user", "user", "update"]
    assert (
        sum(isinstance(e, ToolResult) and (e.call.name, e.status) == ("book_repair", "ok") for e in seen) == 1
    )
    assert "Monday" in [event for event in seen if isinstance(event, TurnFinished)][-1].reply
