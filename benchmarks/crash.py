"""Kill a stored conversation, or its engine, at seeded points, and count what was lost or done twice.

    python -m benchmarks.crash [--points 50] [--seed 0]

The agent runs in a process of its own, on the small twin in llama.cpp. A grammar makes the twin the worst
kind of model: it makes the booking whenever it is asked, whatever its history says. The user asks again
after every crash that came before the answer.
"""

import argparse
import asyncio
import contextlib
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import psutil

import boltvoice
from boltvoice.agent.storage.store import Store
from boltvoice.models.twin import write_twin
from tests.data import ROOT
from tests.scripted import Scripted, call

NAME = "crash"
# A turn has about this many events up to its tool's result and the first words after it.
EVENTS = 7


def always_book(request):
    last = request.prompt.messages[-1]
    if last.role != "user" or not last.content.startswith("Book "):
        return "That is in hand."
    ticket = int(last.content.removeprefix("Book "))
    return call("book_later" if ticket % 3 == 0 else "book", ticket=ticket)


async def serve(twin, ledger):
    """The process that is killed. It takes a message a line, and writes an event a line."""

    async def book(ticket: int) -> str:
        await asyncio.sleep(0.01)
        with ledger.open("a", encoding="utf-8") as file:
            file.write(f"{ticket}\n")
        await asyncio.sleep(0.01)
        return "Booked."

    async def report(events):
        async for event in events:
            print(json.dumps({"event": getattr(event, "status", type(event).__name__)}), flush=True)

    tools = [book, boltvoice.tool(name="book_later", background=True)(book)]
    async with boltvoice.load(twin) as loaded:
        engine = Scripted(loaded.engine)
        engine.otherwise = always_book
        agent = boltvoice.Agent("You take bookings.", tools=tools)
        conversation = boltvoice.Model(engine, 40).conversation(agent, name=NAME)
        reporting = asyncio.create_task(report(conversation.events()))
        await conversation.warm()
        print(json.dumps({"event": "ready"}), flush=True)
        while line := await asyncio.to_thread(sys.stdin.readline):
            finished = await conversation.send(line)
            print(json.dumps({"event": "acknowledged", "reply": finished.reply}), flush=True)
        await conversation.aclose()
        await reporting


class Run:
    def __init__(self, twin, home):
        self.counts = Counter()
        self.acknowledged = {}
        self.ledger = home / "ledger"
        self.ledger.touch()
        self.command = [sys.executable, "-m", "benchmarks.crash", "--serve", twin, self.ledger]
        self.engines = set()
        self.ticket = 1
        self.start()

    def start(self):
        self.process = subprocess.Popen(
            self.command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=ROOT, encoding="utf-8"
        )
        while (event := self.next_event()) != "ready":
            self.counts["calls of unknown outcome"] += event == "unknown"

    def next_event(self):
        return self.note(self.process.stdout.readline())

    def note(self, line):
        fields = json.loads(line)
        if fields["event"] == "acknowledged":
            self.acknowledged[f"Book {self.ticket}"] = fields["reply"]
            self.ticket += 1
        self.counts["repeats refused"] += fields["event"] == "repeated"
        return fields["event"]

    def turn(self, victim=None, events=0, delay=0.0):
        """Ask for the next ticket, and kill the victim `delay` seconds after that many events."""
        ticket = self.ticket
        engines = psutil.Process(self.process.pid).children(recursive=True)
        print(f"Book {ticket}", file=self.process.stdin, flush=True)
        for _ in range(events):
            if self.ticket == ticket:
                self.next_event()
        time.sleep(delay)
        self.engines.update(engines)
        if victim == "process":
            self.process.kill()
            self.finish()
            self.start()
            return
        for engine in engines if victim == "engine" else ():
            with contextlib.suppress(psutil.NoSuchProcess):
                engine.kill()
        while self.ticket == ticket:
            self.next_event()

    def finish(self):
        for line in self.process.communicate()[0].splitlines():
            self.note(line)


def still_running(processes):
    def alive(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    deadline = time.monotonic() + 5
    while any(map(alive, processes)) and time.monotonic() < deadline:
        time.sleep(0.05)
    return list(filter(alive, processes))


def stored_turns():
    """What was asked, and all that the agent then said until the next message."""
    with contextlib.closing(Store()) as store:
        [line] = store.export([NAME])
    turns = []
    for message in line["messages"]:
        if message["role"] == "user" and message["content"].startswith("Book "):
            turns.append([message["content"], ""])
        elif message["role"] == "assistant":
            turns[-1][1] += message["content"] or ""
    return turns


def crash(twin, home, points, seed):
    """BOLTVOICE_HOME must be `home`. Two of every three kills are of the process."""
    chance, run = random.Random(seed), Run(twin, home)
    try:
        for point in range(points):
            victim = "engine" if point % 3 == 1 else "process"
            run.counts[f"kills of the {victim}"] += 1
            run.turn(victim, chance.randint(1, EVENTS), chance.uniform(0, 0.02))
            if chance.random() < 0.5:
                run.turn()
        run.turn()
        run.engines.update(psutil.Process(run.process.pid).children(recursive=True))
        run.finish()
    finally:
        run.process.kill()
    turns, bookings = stored_turns(), run.ledger.read_text(encoding="utf-8").split()
    lost = [
        text
        for text, reply in run.acknowledged.items()
        if not any(asked == text and said.startswith(reply) for asked, said in turns)
    ]
    return {
        **run.counts,
        "acknowledged turns": len(run.acknowledged),
        "bookings": len(bookings),
        "turns lost": len(lost),
        "calls repeated": len(bookings) - len(set(bookings)),
        "engines left": len(still_running(run.engines)),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--points", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--serve", nargs=2, type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.serve:
        asyncio.run(serve(*arguments.serve))
        return
    with tempfile.TemporaryDirectory() as folder:
        os.environ["BOLTVOICE_HOME"] = folder
        write_twin(twin := Path(folder) / "twin.gguf", small=True)
        counts = crash(twin, Path(folder), arguments.points, arguments.seed)
    print(json.dumps(counts, indent=2))
    sys.exit(any(counts[fault] for fault in ("turns lost", "calls repeated", "engines left")))


if __name__ == "__main__":
    main()
