"""An agent whose tools a test controls."""

import asyncio
from dataclasses import dataclass, field

from boltvoice import Agent, ToolContext, tool


@dataclass
class World:
    ran: list = field(default_factory=list)
    calendar_answers: asyncio.Event = field(default_factory=asyncio.Event)


@tool
def stock(part: str, context: ToolContext):
    """Count a part."""
    context.data.ran.append(part)
    if part == "bomb":
        raise RuntimeError("the shelf fell")
    return {"count": 2}


async def _book(name: str, context: ToolContext):
    """Book a slot."""
    context.data.ran.append(name)
    await context.data.calendar_answers.wait()
    if name.startswith("Nobody"):
        raise LookupError("no slot")
    return "booked"


book = tool(name="book", background=True)(_book)
book_in_turn = tool(name="book_in_turn")(_book)
book_quickly = tool(name="book_quickly", background=True, timeout=0.01)(_book)


def _unlock(context: ToolContext):
    """Unlock the door."""
    context.data.ran.append("unlock")
    return "unlocked"


unlock = tool(name="unlock", confirm=True)(_unlock)
refund = tool(name="refund", confirm="application")(_unlock)

COUNTER = Agent(
    "Mind the shop.", tools=[stock, book, book_in_turn, book_quickly, unlock, refund], promote_after=60
)


def said(conversation):
    return [message.content for message in conversation.messages]
