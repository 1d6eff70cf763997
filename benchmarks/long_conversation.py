"""Whether a conversation slows down or grows: the last hundred of 1,000 turns beside the second hundred.

python benchmarks/long_conversation.py [--model tiny] [--turns 1000] [--context 1024]
"""

import argparse
import asyncio
import itertools
import json
import sys
import time
from dataclasses import replace
from statistics import mean, median

from footprint import resident_megabytes

import boltvoice
from boltvoice.chat.dialect import spell
from boltvoice.examples import shop

QUESTIONS = ("Have you got a Pixel 9 battery?", "When are you open?", "What does a screen cost?", "Thanks.")


class Watched:
    """An engine that remembers its last prompt."""

    def __init__(self, engine):
        self.engine = engine
        self.prompt = None

    def __getattr__(self, name):
        return getattr(self.engine, name)

    def generate(self, request):
        self.prompt = request.prompt
        return self.engine.generate(request)


async def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default="tiny")
    parser.add_argument("--turns", type=int, default=1000)
    parser.add_argument("--context", type=int, default=1024)
    options = parser.parse_args()

    # A booking would only add its ten seconds of sleep.
    agent = replace(shop.agent, tools=[shop.check_stock, shop.get_price], reset_after=None)
    times, memory, lengths, intact = [], [], [], 0
    async with boltvoice.load(options.model, context=options.context, max_tokens=4) as model:
        model.engine = engine = Watched(model.engine)
        conversation = model.conversation(agent)
        await conversation.warm()
        for number, question in zip(range(options.turns), itertools.cycle(QUESTIONS)):
            conversation.set_state(queue=number // 250)
            started = time.perf_counter()
            await conversation.send(question)
            times.append(1000 * (time.perf_counter() - started))
            memory.append(resident_megabytes())
            if number % 100 == 99:
                print(f"{number + 1} turns in {sum(times) / 1000:.0f} s", file=sys.stderr)
            lengths.append(len(conversation.messages))
            shown = spell(engine.dialect.render(engine.prompt).segments)
            needed = (agent.instructions, *(tool.name for tool in agent.tools), f"queue: {number // 250}")
            intact += all(text in shown for text in needed)

    def stretch(turns):
        return {
            "median_ms": round(median(times[turns]), 1),
            "mean_ms": round(mean(times[turns]), 1),
            "resident_mb": max(memory[turns]),
        }

    tenth = options.turns // 10
    report = {
        "model": model.name,
        "second_tenth": stretch(slice(tenth, 2 * tenth)),
        "last_tenth": stretch(slice(-tenth, None)),
        "trims": sum(after < before for before, after in itertools.pairwise(lengths)),
        "turns_with_instructions_tools_and_state": intact,
    }
    print(json.dumps(report, indent=1))


if __name__ == "__main__":
    asyncio.run(main())
