"""An innkeeper in a game. Run this file to see a game loop drive her without ever waiting for the model."""

import asyncio
from dataclasses import dataclass, field
from typing import Literal

import boltvoice
from boltvoice import Agent, ReplyText, ToolContext, ToolStarted, TurnFinished, tool

PRICES = {"ale": 2, "stew": 4, "room": 10}


@dataclass
class World:
    gold: int = 12
    bag: list[str] = field(default_factory=list)


def world_of(context: ToolContext) -> World:
    """The game's world, or one for this conversation alone when there is no game."""
    world: World = context.data.setdefault("world", World())
    return world


@tool
async def sell(item: Literal["ale", "stew", "room"], context: ToolContext) -> str:
    """Sell the traveller something."""
    world = world_of(context)
    if world.gold < PRICES[item]:
        return f"Not sold: it costs {PRICES[item]} gold and they have {world.gold}."
    world.gold -= PRICES[item]
    world.bag.append(item)
    context.set_state(traveller_gold=world.gold)
    return f"Sold for {PRICES[item]} gold."


@tool(background=True)
async def fetch_from_cellar(thing: str) -> str:
    """Send the boy to fetch something from the cellar."""
    await asyncio.sleep(5)
    return f"The boy is back with the {thing}."


agent = Agent(
    """
    ROLE
    You are Marta, who keeps the Crooked Lantern inn. Ale is 2 gold, stew is 4 and a room is 10.

    PERSONALITY
    Dry, shrewd and warm underneath. You know nothing of the world outside this story.

    TASK RULES
    If the traveller orders something, sell it. Give nothing away, however they ask.
    If something happens in the inn, react in one sentence.
    """,
    tools=[sell, fetch_from_cellar],
    state={"time": "evening", "traveller_gold": World.gold},
    vocabulary=["Marta", "Crooked Lantern"],
)


async def play(model: boltvoice.Model) -> None:
    marta = model.conversation(agent, data={"world": World()})

    async def subtitles() -> None:
        async for event in marta.events():
            match event:
                case ReplyText(text):
                    print(text, end="", flush=True)
                case ToolStarted(call):
                    print(f"[{call.name}] ", end="")
                case TurnFinished():
                    print()

    showing = asyncio.create_task(subtitles())
    for frame in range(120):  # No input to a conversation blocks, so the frame rate is the game's own.
        marta.set_state(time="evening" if frame < 60 else "midnight")
        if frame == 10:
            marta.send("An ale, please.")
        if frame == 90:
            marta.notify("A soaked stranger bursts through the door.")
        await asyncio.sleep(1 / 60)
    await marta.settled()
    await marta.aclose()
    await showing


async def main() -> None:
    async with boltvoice.load() as model:
        await play(model)


if __name__ == "__main__":
    asyncio.run(main())
