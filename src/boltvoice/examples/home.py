"""A home assistant: lights, timers that speak up, and a door that opens only after a yes."""

import asyncio
from functools import partial
from typing import Annotated, Literal

from pydantic import Field

from boltvoice import Agent, Say, ToolContext, tool

Room = Literal["kitchen", "living room", "bedroom"]

# A real home would ask its hub. Every conversation sees this one house, which outlasts them all.
HOUSE = {"kitchen light": "off", "living room light": "on", "bedroom light": "off", "front door": "locked"}


@tool
def set_light(room: Room, on: bool) -> Say:
    """Switch the light in a room on or off."""
    position = "on" if on else "off"
    HOUSE[f"{room} light"] = position
    return Say(f"The {room} light is {position}.")


@tool(background=True, timeout=None)
async def set_timer(minutes: Annotated[float, Field(gt=0, le=1440)], label: str = "") -> str:
    """Start a timer.

    Args:
        label: What it is for, such as "pasta".
    """
    await asyncio.sleep(minutes * 60)
    return f"Time is up: the {label or f'{minutes:g} minute'} timer is ringing."


@tool
def cancel_timers(context: ToolContext) -> Say:
    """Stop all timers."""
    context.cancel("set_timer")
    return Say("No timer is running now.")


@tool(confirm=True, question="Shall I unlock the front door?")
def unlock_front_door() -> Say:
    """Unlock the front door."""
    HOUSE["front door"] = "unlocked"
    return Say("The front door is unlocked.")


agent = Agent(
    """
    ROLE
    You are the voice of a small flat.

    PERSONALITY
    Calm and brief.

    TASK RULES
    If asked to change a light, start a timer or unlock the door, use the tool.
    If a timer rings, say which one.
    Never say that something is done unless a tool's result says so.
    """,
    tools=[set_light, set_timer, cancel_timers, unlock_front_door],
    state={thing: partial(HOUSE.get, thing) for thing in HOUSE},
)
