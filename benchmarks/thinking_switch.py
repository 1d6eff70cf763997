"""What it costs to switch thinking on or off between two turns.

python benchmarks/thinking_switch.py TWIN.gguf
"""

import asyncio
import json
import sys
import time

from latency.forcing import Forced

import boltvoice
from boltvoice import Agent, Reasoning, ReplyText

AGENT = Agent("You work the counter of a phone repair shop.", thinking=lambda text: text.startswith("Why"))
QUESTIONS = [
    "Hello, I dropped my phone on the stairs this morning.",
    "The glass is cracked from one corner to the other.",
    "It still switches on, though the top half stays dark.",
    "Could you have a look at it today?",
    "Why does the top half stay dark?",
    "Could you have a look at it today?",
]


async def main():
    async with boltvoice.load(sys.argv[1], context=4096) as model:
        model.engine = Forced(model.engine)
        model.engine.outputs = ["I see."]
        conversation = model.conversation(AGENT)
        await conversation.warm()
        for question in QUESTIONS:
            await asyncio.sleep(1.5)  # A listener's pause, in which the last reply is read.
            events, started = conversation.events(), time.perf_counter()
            turn = conversation.send(question)
            await anext(event async for event in events if isinstance(event, Reasoning | ReplyText))
            waited, usage = round(1000 * (time.perf_counter() - started)), (await turn).usage
            row = {"thinking": AGENT.thinking(question), "cached": usage.cached, "read": usage.read}
            print(json.dumps(row | {"first_token_ms": waited}))


if __name__ == "__main__":
    asyncio.run(main())
