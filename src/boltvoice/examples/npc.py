"""An innkeeper in a game. Run this file to see a game loop drive her and mix her voice into its sound."""

import asyncio
import time
import wave
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import boltvoice
from boltvoice import Agent, Audio, AudioQueue, ToolContext, tool

RATE = 48_000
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


async def play(model: boltvoice.Model, mix: Callable[[Audio], object] = lambda sound: None) -> None:
    """`mix` is the game's own audio output. A microphone's sound would go to `voice.write`."""
    marta, voice = model.conversation(agent, data={"world": World()}), AudioQueue(rate=RATE)
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(boltvoice.talk(marta, transport=voice))
        await voice.ready()
        marta.send("An ale, please.")
        frame, mixed, began, scene = 0, 0, time.monotonic(), None
        # Nothing here blocks, so the frame rate is the game's own.
        while not (scene and scene.done()) or voice.speaking:
            frame += 1
            marta.set_state(time="evening" if frame < 60 else "midnight")
            if frame == 90:
                marta.notify("A soaked stranger bursts through the door.")
                scene = tasks.create_task(marta.settled())
            sound = voice.read(round((time.monotonic() - began) * RATE) - mixed)
            mixed += len(sound.samples)
            mix(sound)
            for word, _start, _end in sound.words:  # Subtitles. `sound.phonemes` would move her lips.
                print(word, end=" ", flush=True)
            await asyncio.sleep(1 / 60)
        await marta.aclose()


async def main() -> None:
    with wave.open("marta.wav", "wb") as mixer:  # It stands in for the game's.
        mixer.setparams((1, 2, RATE, 0, "NONE", ""))
        async with boltvoice.load(whisper="base") as model:
            await play(model, lambda sound: mixer.writeframes(sound.to_pcm16()))
    print("\nThe game's sound is in marta.wav.")


if __name__ == "__main__":
    asyncio.run(main())
