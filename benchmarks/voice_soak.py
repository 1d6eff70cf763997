"""A 30-minute spoken conversation from recordings, with interruptions: does memory grow, or a state stick?

    python benchmarks/voice_soak.py FOLDER [--minutes 30] [--model tiny] [--speed 1]

With --speed, sound passes that many times faster than real time whenever no model is working.
"""

import argparse
import asyncio
import json
import random
import time
from collections import Counter
from pathlib import Path

import numpy as np
import psutil
from footprint import resident_megabytes
from latency.card import BLOCK, RATE
from latency.clips import read_clips

import boltvoice
from boltvoice import Agent, TurnFinished
from boltvoice.speech.loading import load_speech
from boltvoice.voice.events import ReplyPlayed
from boltvoice.voice.session import VoiceSession
from boltvoice.voice.transports.duplex import Duplex

AGENT = Agent("You are the help desk of a conference.")
STUCK_SECONDS = 60


class Room:
    def __init__(self, session, speed):
        self.session = session
        self.seconds = 0.0
        self._duplex = Duplex(session, RATE)
        self._speed = speed

    async def sound(self, samples):
        for block in np.pad(samples, (0, -len(samples) % BLOCK)).reshape(-1, BLOCK):
            started = time.perf_counter()
            self._duplex.speaker(BLOCK)
            self._duplex.microphone(block)
            self.seconds += BLOCK / RATE
            recognition = self.session.recognition
            working = (recognition and not recognition.done()) or not self.session.core.idle
            await asyncio.sleep(
                started + BLOCK / RATE / (1 if working else self._speed) - time.perf_counter()
            )

    async def silence(self, seconds):
        await self.sound(np.zeros(round(seconds * RATE), dtype=np.float32))

    async def comes_to_rest(self):
        for _ in range(STUCK_SECONDS * 5):
            await self.silence(0.2)
            if self.session.quiet and self.session.core.idle:
                return True
        return False


async def count(events, counts):
    async for event in events:
        if isinstance(event, TurnFinished):
            counts["failed_turns" if event.error else "turns"] += 1
        elif isinstance(event, ReplyPlayed):
            counts["interrupted" if event.interrupted else "played_out"] += 1


async def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="recordings and their transcripts.jsonl")
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--model", default="tiny")
    parser.add_argument("--speed", type=float, default=1)
    options = parser.parse_args()

    clips, chance = read_clips(options.folder), random.Random(0)
    counts, memory = Counter(failed_turns=0, stuck=0), {}
    async with boltvoice.load(options.model, context=2048, max_tokens=32) as model:
        conversation = model.conversation(AGENT)
        await conversation.warm()
        async with VoiceSession(conversation, load_speech(), rate=RATE) as session:
            counting = asyncio.create_task(count(session.events(), counts))
            room = Room(session, options.speed)
            while room.seconds < options.minutes * 60:
                await room.sound(chance.choice(clips).samples)
                if chance.random() < 0.3:
                    await room.silence(chance.uniform(0.2, 3))  # The next clip goes on, or barges in.
                else:
                    counts["stuck"] += not await room.comes_to_rest()
                    await room.silence(chance.uniform(1, 8))
                minute = 5 * int(room.seconds // 300 + 1)
                memory[minute] = max(memory.get(minute, 0), resident_megabytes())
            counts["stuck"] += not await room.comes_to_rest()
            left = {"tasks_left": len(asyncio.all_tasks()), "threads": psutil.Process().num_threads()}
        await counting
    print(json.dumps({"model": model.name, **counts, **left, "peak_mb_up_to_minute": memory}, indent=1))


if __name__ == "__main__":
    asyncio.run(main())
