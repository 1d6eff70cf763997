"""Whether facts from the start of a long conversation are known at its end, with summaries and without.

python benchmarks/remembering.py [--model small] [--turns 200] [--context 1024]

The replies to the filler turns are put into the history without being generated. The summaries and the last
answers are the model's own. The user pauses for as long as each summary takes.
"""

import argparse
import asyncio
import itertools
import json
import sys

import boltvoice
from boltvoice.agent.conversation import core_of
from boltvoice.agent.history import Item
from boltvoice.agent.summary import summarise
from boltvoice.agent.window import Window
from boltvoice.chat.messages import Message
from boltvoice.engine.protocol import Priority, Ticket

FACTS = {
    2: ("My name is Ingrid Halvorsen.", "What is my name?", "halvorsen"),
    30: ("My dog is called Biscuit.", "What is my dog called?", "biscuit"),
    90: ("My booking number is 4821.", "What is my booking number?", "4821"),
}
OPENERS = ("Well,", "So,", "Hmm,", "Right,", "Oh,")
REMARKS = ("nice day.", "still there?", "hold on.", "thanks.", "it is windy.", "what a view.", "never mind.")
FILLER = [(f"{opener} {remark}", "Indeed.") for opener in OPENERS for remark in REMARKS]


async def converse(model, turns, summaries):
    conversation = model.conversation(boltvoice.Agent("You are a hotel's concierge.", summarise=summaries))
    core, trims = core_of(conversation), set()
    window, visit = Window(core.options, model.engine), core.visit
    for turn, (text, reply) in zip(range(1, turns), itertools.cycle(FILLER)):
        text, reply = (FACTS[turn][0], "Noted.") if turn in FACTS else (text, reply)
        visit.tell(core.history.add(Item(Message("user", text)), new_turn=True))
        core.history.add(Item(Message("assistant", reply)))
        window.trim_early(visit)
        trims.add(core.history.first_turn)
        if summaries and await summarise(window, visit, Ticket(Priority.BACKGROUND)):
            print(f"turn {turn}: {visit.notes.lines}", file=sys.stderr)
    answers = {wanted: (await conversation.send(question)).reply for _, question, wanted in FACTS.values()}
    await conversation.aclose()
    known = sum(wanted in answer.lower() for wanted, answer in answers.items())
    return {
        "known": known,
        "of": len(FACTS),
        "answers": answers,
        "trims": len(trims) - 1,
        "notes": visit.notes.lines,
    }


async def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default="small")
    parser.add_argument("--turns", type=int, default=200)
    parser.add_argument("--context", type=int, default=1024)
    options = parser.parse_args()
    async with boltvoice.load(options.model, context=options.context, max_tokens=32) as model:
        report = {
            "model": model.name,
            "trimming": await converse(model, options.turns, summaries=False),
            "summaries": await converse(model, options.turns, summaries=True),
        }
    print(json.dumps(report, indent=1))


if __name__ == "__main__":
    asyncio.run(main())
