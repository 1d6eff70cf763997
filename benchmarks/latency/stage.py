"""Starting both sides, and putting clips to them in turn."""

import asyncio
import contextlib
import sys
import time
from dataclasses import replace

import psutil

from boltvoice.engine.loading import start_engine
from boltvoice.speech.loading import load_speech
from latency.forcing import Forced
from latency.ours import Ours
from latency.theirs import start_pipecat

CONTEXT = 4096


@contextlib.asynccontextmanager
async def our_side(model, agent):
    started = time.perf_counter()
    async with contextlib.aclosing(await start_engine(model, context=CONTEXT)) as engine:
        side = Ours(Forced(engine), load_speech())
        await side.begin(agent)
        side.ready_s = round(time.perf_counter() - started, 1)
        async with contextlib.aclosing(side):
            yield side


@contextlib.asynccontextmanager
async def their_side(model, agent, python, *, native):
    """Pipecat has a llama.cpp of its own, of the same build and with the same settings."""
    async with contextlib.aclosing(await start_engine(model, context=CONTEXT)) as engine:
        started = time.perf_counter()
        await restart(engine, chat_route=native)
        async with start_pipecat(Forced(engine), python, native=native) as side:
            await side.begin(agent)
            side.ready_s = round(time.perf_counter() - started, 1)
            yield side


async def restart(engine, **changes):
    async with engine.scheduler.lease():
        engine.server.options = replace(engine.server.options, **changes)
        await engine.server.start()
        engine.cache.forget()


async def put(sides, clips, outputs=None, *, whole=True):
    """One conversation a side. The sides take turns, and who goes first alternates."""
    turns = {side.name: [] for side in sides}
    for index, clip in enumerate(clips):
        for side in sides[:: -1 if index % 2 else 1]:
            await _machine_at_rest()
            result = await side.turn(clip, outputs[clip.text] if outputs else (), whole=whole)
            turns[side.name].append({"clip": clip.name, "said": clip.text, **result})
            times = " ".join(
                f"{key[:-3]} {value:.0f}" for key, value in result.items() if key.endswith("_ms")
            )
            cut = " CUT OFF" * result["cut_off"]
            print(f"{side.name:9} {clip.name}{cut}: {times} | {result['transcript']}", file=sys.stderr)
    return turns


async def _machine_at_rest():
    """What a side does while its reply plays must not fall into the other's turn."""
    psutil.cpu_percent()
    for _ in range(100):
        await asyncio.sleep(0.15)
        if psutil.cpu_percent() * psutil.cpu_count() < 50:
            return
