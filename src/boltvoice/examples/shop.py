"""The counter of a phone repair shop: stock, prices, and a booking that takes a while."""

import asyncio
import re
from typing import Literal

from boltvoice import Agent, tool

STOCK = {"iPhone 17 screen": 2, "iPhone 17 battery": 0, "Pixel 9 screen": 4, "Pixel 9 battery": 7}
PRICES = {"iPhone 17 screen": 289, "iPhone 17 battery": 99, "Pixel 9 screen": 179, "Pixel 9 battery": 79}
BOOKING_SECONDS = 10

# How a recogniser may spell things.
SPELLINGS = {"i phone": "iphone", "seventeen": "17", "nine": "9", "batteries": "battery", "display": "screen"}


def words(text: str) -> set[str]:
    text = text.lower().replace("-", " ")
    for heard, meant in SPELLINGS.items():
        text = re.sub(rf"\b{heard}", meant, text)
    return {word.removesuffix("s") for word in re.findall(r"[a-z]+|\d+", text)}


def find(part: str) -> str | None:
    return next((name for name in STOCK if words(name) <= words(part)), None)


@tool(read_only=True)
def check_stock(part: str) -> dict[str, object]:
    """Count how many of a spare part are on the shelf.

    Args:
        part: The phone and the part, such as "Pixel 9 battery".
    """
    name = find(part)
    return {"part": name, "in_stock": STOCK[name]} if name else {"error": f"We do not sell {part}."}


@tool(read_only=True)
def get_price(part: str) -> dict[str, object]:
    """Look up how much a part costs, fitted.

    Args:
        part: The phone and the part, such as "Pixel 9 battery".
    """
    name = find(part)
    return {"part": name, "price": f"${PRICES[name]}"} if name else {"error": f"We do not sell {part}."}


@tool(background=True)
async def book_repair(name: str, day: Literal["Monday", "Tuesday", "Wednesday", "Thursday", "Friday"]) -> str:
    """Book a repair appointment.

    Args:
        name: The customer's name.
    """
    await asyncio.sleep(BOOKING_SECONDS)  # A real shop would call its calendar here.
    return f"Booked for {name} on {day} at 10:00."


agent = Agent(
    """
    ROLE
    You work the counter of a phone repair shop. It is open Monday to Friday, from 9 am to 6 pm.

    PERSONALITY
    Friendly and direct. One short sentence is enough.

    TASK RULES
    If asked whether you have a part, check the stock and say how many there are.
    If asked what something costs, get the price. Never guess a count or a price.
    If asked for an appointment, book it. Say that it is booked only once the update says so.
    """,
    tools=[check_stock, get_price, book_repair],
    vocabulary=list(STOCK),
    reset_after=120,
)
