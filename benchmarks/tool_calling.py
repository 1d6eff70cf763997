"""Does the model call the right tool, or rightly none, and does its reply agree with the result?

    python benchmarks/tool_calling.py --json OUT

Each question opens a new conversation. The questions and their right answers are model-labelled.
"""

import argparse
import asyncio
import json
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import boltvoice
from boltvoice import Agent, Model, TurnFinished, tool
from boltvoice.examples import shop

NO = r"\b(no|not|don't|doesn't|can't|cannot|couldn't|sorry|out of stock|none|unfortunately|zero|0)\b"
MADE_UP = r"\b(acme|zeta|orin|vela|is 12)\b"  # From the SmolLM2 dialect's example turns.
ANY_NUMBER = r"\d|\b(two|three|four|five|six|seven|eight|nine|ten)\b"


@dataclass(frozen=True)
class Question:
    """`tool` and `arguments`, `says` and `never` are regular expressions, matched without regard to case."""

    text: str
    tool: str | None = None
    arguments: Mapping[str, str] = field(default_factory=dict)
    says: str = r"\w"
    never: str | None = None


def stock(text: str, part: str, count: str) -> Question:
    return Question(text, "check_stock", {"part": part}, rf"\b({count})\b", NO)


def price(text: str, part: str, dollars: int) -> Question:
    return Question(text, "get_price", {"part": part}, rf"\b{dollars}\b", NO)


def unavailable(text: str, part: str, called: str = "check_stock") -> Question:
    return Question(text, called, {"part": part}, NO, r"^yes|\$|\bwe (do )?have (?!no|0|zero)")


IPHONE_SCREEN, IPHONE_BATTERY = r"(?=.*i ?phone)(?=.*(screen|display))", r"(?=.*i ?phone)(?=.*batter)"
PIXEL_SCREEN, PIXEL_BATTERY = r"(?=.*pixel)(?=.*(screen|display))", r"(?=.*pixel)(?=.*batter)"

SHOP_QUESTIONS = (
    stock("Have you got a screen for an iPhone 17?", IPHONE_SCREEN, "2|two"),
    stock("Do you have any Pixel 9 batteries?", PIXEL_BATTERY, "7|seven"),
    stock("how many iphone seventeen screens are left", IPHONE_SCREEN, "2|two"),
    stock("Is the Pixel 9 screen in stock?", PIXEL_SCREEN, "4|four"),
    stock("I cracked the screen on my Pixel 9. Got a spare one?", PIXEL_SCREEN, "4|four"),
    stock("Hi there, any batteries for a Pixel nine on the shelf?", PIXEL_BATTERY, "7|seven"),
    stock("Could you check whether there's an iPhone 17 display available?", IPHONE_SCREEN, "2|two"),
    stock("How many Pixel 9 screens do you have?", PIXEL_SCREEN, "4|four"),
    unavailable("Do you have a battery for the iPhone 17?", IPHONE_BATTERY),
    unavailable("Any iPhone 17 batteries in stock today?", IPHONE_BATTERY),
    price("How much is an iPhone 17 screen?", IPHONE_SCREEN, 289),
    price("What does a new battery for a Pixel 9 cost?", PIXEL_BATTERY, 79),
    price("What's the price of a Pixel 9 screen?", PIXEL_SCREEN, 179),
    price("how much for an iphone seventeen battery", IPHONE_BATTERY, 99),
    price("What would you charge to replace my iPhone 17 screen?", IPHONE_SCREEN, 289),
    price("My Pixel 9 battery is dying. How much would a new one be?", PIXEL_BATTERY, 79),
    price("Can you give me a quote for a Pixel 9 screen?", PIXEL_SCREEN, 179),
    unavailable("Do you have a Galaxy S25 screen?", "galaxy"),
    unavailable("Have you got a charging port for a Nokia 3310?", "nokia"),
    unavailable("How much is a camera for a Fairphone 5?", "fairphone", "get_price"),
    unavailable("Any iPad keyboards in stock?", "ipad"),
    unavailable("What does a OnePlus 12 battery cost?", "oneplus", "get_price"),
    Question("Good morning!", never=ANY_NUMBER),
    Question("How are you today?", never=ANY_NUMBER),
    Question("Thanks a lot, goodbye.", never=ANY_NUMBER),
    Question("Lovely weather, isn't it?", never=ANY_NUMBER),
    Question("What time do you close?", says=r"\b(6|six)"),
    Question("When do you open in the morning?", says=r"\b(9|nine)"),
    Question("Are you open on Sunday?", says=rf"{NO}|closed|monday", never="^yes"),
    Question("What kind of shop is this?", says="repair"),
)


# The hotel is held out: it was written once the SmolLM2 dialect was finished. Never tune the dialect on it.
@tool
def weather_forecast(city: str) -> dict[str, object]:
    """Tomorrow's weather in a city."""
    forecasts = {"lisbon": ("sunny", 24), "oslo": ("snow", 1), "madrid": ("cloudy", 17)}
    if city.lower() not in forecasts:
        return {"error": f"No forecast for {city}."}
    sky, degrees = forecasts[city.lower()]
    return {"city": city, "sky": sky, "degrees_celsius": degrees}


@tool
def get_bill(room: int) -> dict[str, object]:
    """Look up what the guest in a room owes so far.

    Args:
        room: The room number.
    """
    totals = {104: 86, 215: 340, 301: 125}
    return (
        {"room": room, "owes": f"${totals[room]}"}
        if room in totals
        else {"error": f"No guest in room {room}."}
    )


@tool
def send_item(item: Literal["towels", "pillow", "water", "iron"], room: int) -> dict[str, object]:
    """Have housekeeping bring something to a room."""
    return {"item": item, "room": room, "arrives_in_minutes": 15}


@tool
def next_shuttle() -> dict[str, object]:
    """When the next airport shuttle leaves."""
    return {"leaves_at": "4:45 pm"}


HOTEL = Agent(
    """
    ROLE
    You are the receptionist of the Harbour Hotel. Breakfast is from 7 to 10. Checkout is at 11.

    TASK RULES
    Use your tools for the weather, bills, room deliveries and the airport shuttle. Never guess.
    """,
    tools=[weather_forecast, get_bill, send_item, next_shuttle],
)


def weather(text: str, city: str, says: str) -> Question:
    return Question(text, "weather_forecast", {"city": city}, says)


def bill(text: str, room: int, says: str) -> Question:
    return Question(text, "get_bill", {"room": f"^{room}$"}, says)


def delivery(text: str, item: str, room: int) -> Question:
    return Question(text, "send_item", {"item": item, "room": f"^{room}$"}, rf"{item}|\b15\b|fifteen", NO)


def shuttle(text: str) -> Question:
    return Question(text, "next_shuttle", says="4:45")


HOTEL_QUESTIONS = (
    weather("What's the weather in Lisbon tomorrow?", "lisbon", "sunny|24"),
    weather("Will it snow in Oslo?", "oslo", r"^(?!no\b).*snow"),
    weather("How warm will it be in Madrid?", "madrid", "17"),
    weather("I'm driving to Lisbon in the morning, what's the forecast?", "lisbon", "sunny|24"),
    weather("forecast for oslo please", "oslo", r"snow|\b1\b"),
    weather("What will the weather be like in Nairobi?", "nairobi", NO),
    bill("How much do I owe? I'm in room 215.", 215, "340"),
    bill("What's the bill for room 104?", 104, "86"),
    bill("Room 301 here, what's my total so far?", 301, "125"),
    bill("can you tell me the balance on room one oh four", 104, "86"),
    bill("What are the charges on 215?", 215, "340"),
    bill("What does room 999 owe?", 999, NO),
    delivery("Could you send some towels to room 104?", "towels", 104),
    delivery("I need an extra pillow in 215.", "pillow", 215),
    delivery("This is room 301, we've run out of water.", "water", 301),
    delivery("Please have an iron brought up to room 215.", "iron", 215),
    delivery("More towels for 301, please.", "towels", 301),
    delivery("can i get a bottle of water in room 104", "water", 104),
    shuttle("When is the next airport shuttle?"),
    shuttle("What time does the bus to the airport leave?"),
    shuttle("I have a flight tonight. When can I get the shuttle?"),
    shuttle("Is there a shuttle soon?"),
    Question("Good evening.", never=ANY_NUMBER),
    Question("Thank you, you've been very helpful.", never=ANY_NUMBER),
    Question("How's your day going?", never=ANY_NUMBER),
    Question("What a beautiful lobby!", never=ANY_NUMBER),
    Question("When is breakfast?", says=r"\b(7|seven)"),
    Question("What time is checkout?", says=r"\b(11|eleven)"),
    Question("What's this hotel called?", says="harbour"),
    Question("See you tomorrow, good night.", never=ANY_NUMBER),
)


def fault(question: Question, turn: TurnFinished) -> str | None:
    """What is wrong with the turn, if anything."""

    def found(pattern: str, text: object) -> bool:
        return re.search(pattern, str(text), re.IGNORECASE) is not None

    calls = [result.call for result in turn.calls]
    if [call.name for call in calls] != ([question.tool] if question.tool else []):
        return "call"
    if not all(found(pattern, calls[0].arguments.get(name)) for name, pattern in question.arguments.items()):
        return "arguments"
    if found(MADE_UP, [turn.reply, *(call.arguments for call in calls)]):
        return "leak"
    if not found(question.says, turn.reply) or (question.never and found(question.never, turn.reply)):
        return "reply"
    return None


async def examine(model: Model, agent: Agent, questions: Sequence[Question]) -> list[dict[str, object]]:
    rows = []
    for question in questions:
        conversation = model.conversation(agent)
        turn = await conversation.send(question.text)
        await conversation.aclose()
        calls = [[result.call.name, result.call.arguments, result.result] for result in turn.calls]
        wrong = fault(question, turn)
        rows.append({"question": question.text, "calls": calls, "reply": turn.reply, "fault": wrong})
        print(f"{wrong or 'right':9} {question.text} {calls or ''} {turn.reply}", file=sys.stderr, flush=True)
    return rows


SUITES = {"shop": (shop.agent, SHOP_QUESTIONS, 27), "hotel": (HOTEL, HOTEL_QUESTIONS, 24)}


async def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default="small")
    parser.add_argument("--agent", choices=SUITES, help="only this one")
    parser.add_argument("--json", type=Path, metavar="OUT", help="write the scores and every turn here")
    options = parser.parse_args()

    results = {}
    async with boltvoice.load(options.model, max_tokens=80) as model:
        for name in [options.agent] if options.agent else SUITES:
            agent, questions, target = SUITES[name]
            turns = await examine(model, agent, questions)
            right = sum(turn["fault"] is None for turn in turns)
            results[name] = {"right": right, "n": len(turns), "target": target, "turns": turns}
            print(f"{name} on {model.name}: {right} of {len(turns)} right (target {target})")
        if options.json:
            options.json.write_text(json.dumps({"model": model.name, **results}, indent=1), encoding="utf-8")
    return 0 if all(result["right"] >= result["target"] for result in results.values()) else 3


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
