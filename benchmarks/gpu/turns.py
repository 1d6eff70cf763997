"""The time to the first token of a typed turn with the shop agent, through the whole of `boltvoice.load`.

    python -m benchmarks.gpu.turns TWIN.gguf [--drafter auto]

The engine is started twice. The first time it has never seen the agent's prefix; the second time it finds
the prefix on disk. Neither is warmed, so the first turn of each pays for the prefix.
"""

import argparse
import asyncio
import json
import os
import statistics
import tempfile
import time

import boltvoice
from benchmarks.latency.forcing import Forced
from boltvoice import ReplyText
from boltvoice.agent.loader import load_agent

QUESTIONS = (
    "Hello, I dropped my phone on the stairs this morning.",
    "The glass is cracked from one corner to the other.",
    "It still switches on, though the top half stays dark.",
    "Could you have a look at it today?",
    "I can leave it with you until the evening.",
    "Will my photographs still be there afterwards?",
    "Thank you, I will bring it in after lunch.",
    "One more thing: do you sell cases as well?",
)
PAUSE_SECONDS = 0.2


async def turn(conversation, question):
    await asyncio.sleep(PAUSE_SECONDS)
    events, started = conversation.events(), time.perf_counter()
    finishing = conversation.send(question)
    await anext(event async for event in events if isinstance(event, ReplyText))
    first = time.perf_counter()
    usage = (await finishing).usage
    return {
        "first_token_ms": round(1000 * (first - started), 1),
        "cached": usage.cached,
        "read": usage.read,
        "generating": round((usage.generated - 1) / (time.perf_counter() - first), 1),
    }


async def talk(twin, drafter, prefix):
    started = time.perf_counter()
    async with boltvoice.load(twin, drafter=drafter, max_tokens=128) as model:
        loading = time.perf_counter() - started
        model.engine = Forced(model.engine)
        model.engine.outputs = ["I see. Let me make a note of that."]
        conversation = model.conversation(load_agent("shop"))
        first, *later = [await turn(conversation, question) for question in QUESTIONS]
        # A grammar slows sampling, so the speed is that of the twin's own babble.
        model.engine.outputs = ()
        free = await turn(conversation, QUESTIONS[0])
    waits = [each["first_token_ms"] for each in later]
    return {
        "prefix": prefix,
        "loading_s": round(loading, 1),
        "first_turn": {key: first[key] for key in ("first_token_ms", "cached", "read")},
        "later_first_token_ms": [min(waits), statistics.median(waits), max(waits)],
        "later_read": statistics.median(each["read"] for each in later),
        "unforced_turn": free,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("twin")
    parser.add_argument("--drafter", default="off")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        os.environ["BOLTVOICE_HOME"] = home
        for prefix in ("unseen", "on disk"):
            print(json.dumps(asyncio.run(talk(options.twin, options.drafter, prefix))), flush=True)


if __name__ == "__main__":
    main()
